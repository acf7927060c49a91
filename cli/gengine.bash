# Bash completion for gengine. Commands and flags come from its own help, so they stay current.

_gengine_words() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$current")
}

_gengine_paths() {
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

_gengine() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 command=${COMP_WORDS[1]}
    # Bash splits --flag=value and NAME=FILE at the sign.
    if [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    elif [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        current=
    fi
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        _gengine_words "--help --version $("$program" --help |
            sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p')"
    elif [[ $current == -* ]]; then
        _gengine_words "$("$program" help "$command" 2>/dev/null |
            sed -n 's/^  \(-., \)\{0,1\}\(--[a-z-]*\).*/\2/p')"
    else
        case $previous in
        new-plugin) _gengine_words "op delegate" ;;
        --quantize) _gengine_words "int8 int4" ;;
        --bind) _gengine_words "none higher mid" ;;
        --delegate)
            _gengine_words "$("$program" plugins | sed -n 's/^  delegates://p' | tr -d ,)"
            ;;
        --each | --output-dir | --plugin-dir | --allow-dir | --cache-dir) _gengine_paths -d ;;
        --threads | --top | --runs | --seed | --queue | --rtol | --atol | --timeout | --max-memory) ;;
        --shape | --sample-rate | --set | --dump | --only | --signature | --state) ;;
        *) _gengine_paths -f ;;
        esac
    fi
}

complete -F _gengine gengine
