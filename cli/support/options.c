/* The one table of flags, and the parsing, help and suggestions that come from it. */
#include "options.h"

#include <errno.h>
#include <math.h>
#include <strings.h>

typedef enum flag_kind {
    SWITCH,
    TEXT,
    LIST,
    INPUT_FILE,
    COUNT,
    SEED,
    NUMBER,
    SIZE,
    CPUS
} flag_kind;

typedef struct flag {
    const char *name, *short_name;
    const char *value; /* what the help calls it */
    flag_kind kind;
    unsigned commands;
    size_t field;
    const char *help;
} flag;

#define FIELD(name) offsetof(options, name)
#define FOR_COMPARING (FOR_RUN | FOR_CHECK | FOR_DIFF)
#define FOR_RUNNING (FOR_COMPARING | FOR_BENCH)
#define MAX_COUNT 100000000

static const flag flags[] = {
    {"--input", "-i", "[NAME=]VALUE", LIST, FOR_RUN | FOR_BENCH | FOR_DIFF, FIELD(inputs),
     "a file, a literal such as 3 or [1, 2], or text"},
    {"--input-file", NULL, "[NAME=]FILE", INPUT_FILE, FOR_RUN | FOR_BENCH | FOR_DIFF,
     FIELD(input_files), "a file or -, for text too: a string on each line"},
    {"--only", NULL, "NAME", LIST, FOR_RUNNING | FOR_INSPECT | FOR_CONVERT, FIELD(only),
     "compute this output or value, and not the rest"},
    {"--seed", NULL, "N", SEED, FOR_RUNNING, FIELD(seed), "the seed of random ops, in place of 0"},
    {"--each", NULL, "[NAME=]DIR", TEXT, FOR_RUN, FIELD(each),
     "run on each file in DIR; - reads a list of paths"},
    {"--output", "-o", "[NAME=]FILE", LIST, FOR_RUN, FIELD(outputs),
     "write an output as .png, .jpg, .npy, text or raw"},
    {"--output-dir", NULL, "DIR", TEXT, FOR_RUN, FIELD(output_dir),
     "write output_0.npy, output_1.npy, ..."},
    {"--stream", NULL, "[NAME=]SOURCE", LIST, FOR_RUN | FOR_BENCH, FIELD(sources),
     "run on each frame of a file, a FIFO or -"},
    {"--stream-out", NULL, "[NAME=]FILE", LIST, FOR_RUN, FIELD(sinks),
     "write an output's frames as WAV, Y4M, text or raw"},
    {"--live", NULL, NULL, SWITCH, FOR_RUN | FOR_BENCH, FIELD(live),
     "drop waiting frames rather than fall behind"},
    {"--queue", NULL, "N", COUNT, FOR_RUN | FOR_BENCH, FIELD(queue), "let up to N frames wait"},
    {"--top", NULL, "K", COUNT, FOR_RUN, FIELD(top), "show the K highest scores"},
    {"--labels", NULL, "FILE", TEXT, FOR_RUN, FIELD(labels),
     "names of the classes: one a line, or JSON"},
    {"--expect", NULL, "[NAME=]FILE", LIST, FOR_RUN, FIELD(expected),
     "compare an output with this file"},
    {"--rtol", NULL, "X", NUMBER, FOR_COMPARING, FIELD(rtol), "the relative tolerance"},
    {"--atol", NULL, "X", NUMBER, FOR_COMPARING, FIELD(atol), "the absolute tolerance"},
    {"--dump", NULL, "VALUE", LIST, FOR_RUN, FIELD(dumps), "save an inner value as dump_N.npy"},
    {"--trace", NULL, "FILE", TEXT, FOR_RUN | FOR_BENCH, FIELD(trace),
     "write a Chrome trace, for Perfetto"},
    {"--runs", NULL, "N", COUNT, FOR_BENCH, FIELD(runs), "time N runs or frames"},
    {"--profile", NULL, NULL, SWITCH, FOR_BENCH, FIELD(profile),
     "list each node's time, kernel and GFLOP/s"},
    {"--output", "-o", "FILE", TEXT, FOR_CONVERT, FIELD(output), "the graph file to write"},
    {"--quantize", NULL, "TYPE", TEXT, FOR_CONVERT, FIELD(quantize),
     "int8 or int4 weights, with rounded activations"},
    {"--nodes", NULL, NULL, SWITCH, FOR_INSPECT, FIELD(nodes), "list each node's shape and kernel"},
    {"--dot", NULL, NULL, SWITCH, FOR_INSPECT, FIELD(dot), "draw the graph, for Graphviz"},
    {"--ops", NULL, NULL, SWITCH, FOR_PLUGINS, FIELD(ops), "describe every op"},
    {"--json", NULL, NULL, SWITCH, FOR_RUN | FOR_BENCH | FOR_INSPECT | FOR_PLUGINS | FOR_DEVICES,
     FIELD(json), "print JSON, for scripts"},
    {"--help", "-h", NULL, SWITCH, FOR_ALL, FIELD(help), "show this help"},

    {"--threads", NULL, "N", COUNT, FOR_SHARED, FIELD(threads), "use N threads, not every CPU"},
    {"--bind", NULL, "CPUS", CPUS, FOR_SHARED, FIELD(bind),
     "pin threads: none, higher, mid, or such as 0,2-3"},
    {"--weights", NULL, "FILE", TEXT, FOR_SHARED, FIELD(weights),
     "a .safetensors file, in place of the graph's own"},
    {"--allow-dir", NULL, "DIR", LIST, FOR_SHARED, FIELD(allow_dirs),
     "let the model read files under DIR too"},
    {"--map-weights", NULL, NULL, SWITCH, FOR_SHARED, FIELD(map_weights),
     "keep weights mapped; their files must not change"},
    {"--cache-dir", NULL, "DIR", TEXT, FOR_SHARED, FIELD(cache_dir),
     "keep packed weights and compiled shaders there"},
    {"--sample-rate", NULL, "[NAME=]HZ", LIST, FOR_SHARED, FIELD(sample_rates),
     "the model's rate, to resample sound files to"},
    {"--shape", NULL, "NAME=1x3x8", LIST, FOR_SHARED, FIELD(shapes), "fix an input's shape"},
    {"--state", NULL, "IN=OUT", LIST, FOR_SHARED, FIELD(states),
     "feed an output back to an input, as state"},
    {"--signature", NULL, "NAME", TEXT, FOR_SHARED, FIELD(signature),
     "which of a TFLite model's signatures to use"},
    {"--delegate", NULL, "NAME", LIST, FOR_SHARED, FIELD(delegates),
     "offer nodes to NAME or NAME:key=value,..."},
    {"--strict-delegate", NULL, NULL, SWITCH, FOR_SHARED, FIELD(strict_delegate),
     "fail if the delegates leave a node"},
    {"--set", NULL, "KEY=VALUE", LIST, FOR_SHARED, FIELD(settings),
     "a plugin's setting, such as cpu.winograd=0"},
    {"--plugin-dir", NULL, "DIR", LIST, FOR_SHARED, FIELD(plugin_dirs),
     "also load the plugins in DIR"},
    {"--timeout", NULL, "SECONDS", NUMBER, FOR_SHARED, FIELD(timeout),
     "fail a run or a frame that takes longer"},
    {"--max-memory", NULL, "SIZE", SIZE, FOR_SHARED, FIELD(max_memory),
     "fail rather than use more, such as 512M or 2G"},
    {"--no-optimize", NULL, NULL, SWITCH, FOR_SHARED, FIELD(no_optimize),
     "no rewrites and no folding"},
    {"--reference", NULL, NULL, SWITCH, FOR_SHARED, FIELD(reference),
     "plain kernels, on one thread"},
    {"--verbose", NULL, NULL, SWITCH, FOR_SHARED, FIELD(verbose), "say more about what happens"},
};
static const flag *const flags_end = flags + GE_COUNT_OF(flags);
_Static_assert(GE_COUNT_OF(flags) <= 64, "options.given has a bit for each flag");

void string_list_add(string_list *list, const char *item) {
    list->items = reallocate(list->items, list->count + 2, sizeof *list->items);
    list->items[list->count++] = item;
    list->items[list->count] = NULL;
}

void string_list_free_all(string_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        free((char *)list->items[i]);
    }
    free(list->items);
}

int usage_error(const command *subcommand, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *message = vformat_text(format, arguments);
    va_end(arguments);
    print_error("%s", message);
    free(message);
    fprintf(stderr, "See 'gengine %s%s--help'.\n", subcommand ? subcommand->name : "",
            subcommand ? " " : "");
    return EXIT_USAGE;
}

bool parse_number(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number) && *number >= 0;
}

static bool parse_count(const char *text, int64_t *count) {
    char *end = NULL;
    *count = strtoll(text, &end, 10);
    return !*end && *count >= 1 && *count <= MAX_COUNT;
}

static bool parse_seed(const char *text, uint64_t *seed) {
    errno = 0;
    *seed = strtoull(text, NULL, 10);
    return !text[strspn(text, "0123456789")] && errno == 0;
}

static bool parse_size(const char *text, size_t *size) {
    char *unit = NULL;
    double bytes = strtod(text, &unit);
    for (int power = 1; power <= 4; power++) {
        if (strncasecmp(unit, &"KMGT"[power - 1], 1) == 0) {
            bytes = ldexp(bytes, 10 * power);
            unit += unit[1] == 'i' ? 2 : 1;
            break;
        }
    }
    if ((*unit && strcasecmp(unit, "B") != 0) || !(bytes >= 1 && bytes < (double)SIZE_MAX)) {
        return false;
    }
    *size = (size_t)bytes;
    return true;
}

/* Whether the CPUs exist is for the engine to say. */
static bool looks_like_cpus(const char *text) {
    return strcmp(text, "none") == 0 || strcmp(text, "higher") == 0 || strcmp(text, "mid") == 0 ||
           !text[strspn(text, "0123456789,-")];
}

/* Returns NULL, or else what the value should have been. */
static const char *store(options *parsed, const flag *known, const char *value) {
    void *field = (char *)parsed + known->field;
    switch (known->kind) {
    case SWITCH:
        *(bool *)field = true;
        return value ? "no value" : NULL;
    case TEXT:
        *(const char **)field = value;
        return NULL;
    case LIST:
        string_list_add(field, value);
        return known->value[0] != '[' && strchr(known->value, '=') && !strchr(value, '=')
                   ? known->value
                   : NULL;
    case INPUT_FILE:
        string_list_add(field, value);
        string_list_add(&parsed->inputs, value);
        return NULL;
    case SEED:
        return parse_seed(value, field) ? NULL : "a whole number from 0 to 18446744073709551615";
    case COUNT:
        return parse_count(value, field) ? NULL : "a whole number from 1 to 100000000";
    case NUMBER:
        return parse_number(value, field) ? NULL : "a number that is not negative";
    case SIZE:
        return parse_size(value, field) ? NULL : "a size such as 512M or 2G";
    case CPUS:
        *(const char **)field = value;
        return looks_like_cpus(value) ? NULL : "none, higher, mid or a list such as 0,2-3";
    }
    return NULL;
}

static const flag *find_flag(const command *subcommand, const char *name) {
    ge_suggestion nearest = {.word = name, .is_from_menu = true};
    bool is_of_another = false;
    for (const flag *known = flags; known < flags_end; known++) {
        bool matches = strcmp(name, known->name) == 0 ||
                       (known->short_name && strcmp(name, known->short_name) == 0);
        if (!(known->commands & subcommand->bit)) {
            is_of_another |= matches;
        } else if (matches) {
            return known;
        } else {
            ge_suggestion_consider(&nearest, known->name);
        }
    }
    if (is_of_another) {
        usage_error(subcommand, "%s is not a flag of '%s'", name, subcommand->name);
    } else {
        usage_error(subcommand, "unknown flag '%s'%s", name, hint_text(&nearest).text);
    }
    return NULL;
}

/* Parses the flag at `**words`, and moves on to its value if that is a word of its own. */
static bool parse_flag(options *parsed, char *const **words) {
    const char *word = **words;
    size_t length = word[1] == '-' ? strcspn(word, "=") : strlen(word);
    char *name = format_text("%.*s", (int)length, word);
    const flag *known = find_flag(parsed->command, name);
    free(name);
    if (!known) {
        return false;
    }
    const char *value = word[length] ? word + length + 1 : NULL;
    if (known->kind != SWITCH) {
        if (!value && (*words)[1] && strncmp((*words)[1], "--", 2) != 0) {
            value = *++*words;
        }
        if (!value || (!*value && known->field != FIELD(inputs))) { /* text may be empty */
            usage_error(parsed->command, "%s needs a value: %s", known->name, known->value);
            return false;
        }
    }
    parsed->given |= UINT64_C(1) << (known - flags);
    const char *wanted = store(parsed, known, value);
    if (wanted) {
        usage_error(parsed->command, "%s takes %s, not '%s'", known->name, wanted, value);
    }
    return !wanted;
}

static bool is_given(const options *parsed, const char *name) {
    size_t index = 0;
    while (strcmp(flags[index].name, name) != 0) {
        index++;
    }
    return parsed->given >> index & 1;
}

static bool check_combinations(const options *parsed) {
    static const char *const needs_stream[] = {"--stream-out", "--live", "--queue"};
    static const char *const conflicts[][2] = {
        {"--each", "--output-dir"}, {"--each", "--expect"},    {"--each", "--dump"},
        {"--each", "--trace"},      {"--stream", "--each"},    {"--stream", "--output-dir"},
        {"--stream", "--expect"},   {"--stream", "--rtol"},    {"--stream", "--atol"},
        {"--stream", "--dump"},     {"--stream", "--profile"},
    };
    for (size_t i = 0; !parsed->sources.count && i < GE_COUNT_OF(needs_stream); i++) {
        if (is_given(parsed, needs_stream[i])) {
            usage_error(parsed->command, "%s needs --stream", needs_stream[i]);
            return false;
        }
    }
    if (parsed->sources.count && parsed->outputs.count) {
        usage_error(parsed->command, "--stream writes with --stream-out, not with --output");
        return false;
    }
    for (size_t i = 0; i < GE_COUNT_OF(conflicts); i++) {
        if (is_given(parsed, conflicts[i][0]) && is_given(parsed, conflicts[i][1])) {
            usage_error(parsed->command, "%s cannot go with %s", conflicts[i][0], conflicts[i][1]);
            return false;
        }
    }
    return true;
}

bool options_parse(options *parsed, const command *subcommand, char *const *words) {
    *parsed = (options){.command = subcommand, .rtol = NAN, .atol = NAN};
    for (bool flags_ended = false; *words && !parsed->help; words++) {
        if (flags_ended || (*words)[0] != '-' || !(*words)[1]) {
            string_list_add(&parsed->operands, *words);
        } else if (strcmp(*words, "--") == 0) {
            flags_ended = true;
        } else if (!parse_flag(parsed, &words)) {
            return false;
        }
    }
    if (parsed->help) {
        return true;
    }
    if (parsed->operands.count < subcommand->least_operands) {
        usage_error(subcommand, "'%s' needs %s", subcommand->name, subcommand->operands);
        return false;
    }
    if (parsed->operands.count > subcommand->most_operands) {
        usage_error(subcommand, "unexpected argument '%s'%s",
                    parsed->operands.items[subcommand->most_operands],
                    subcommand->bit & flags[0].commands ? "; an input goes after -i" : "");
        return false;
    }
    if (parsed->signature) {
        parsed->signature_setting = format_text("tflite.signature=%s", parsed->signature);
        string_list_add(&parsed->settings, parsed->signature_setting);
    }
    if (parsed->quantize) {
        if (strcmp(parsed->quantize, "int8") != 0 && strcmp(parsed->quantize, "int4") != 0) {
            usage_error(subcommand, "--quantize takes int8 or int4, not '%s'", parsed->quantize);
            return false;
        }
        parsed->quantize_setting = format_text("quantize.weights=%s", parsed->quantize);
        string_list_add(&parsed->settings, parsed->quantize_setting);
    }
    return check_combinations(parsed);
}

void options_clear(options *parsed) {
    free(parsed->operands.items);
    free(parsed->signature_setting);
    free(parsed->quantize_setting);
    for (const flag *known = flags; known < flags_end; known++) {
        if (known->kind == LIST || known->kind == INPUT_FILE) {
            free(((string_list *)(void *)((char *)parsed + known->field))->items);
        }
    }
}

static void print_flags(const command *subcommand, bool shared) {
    for (const flag *known = flags; known < flags_end; known++) {
        if ((known->commands & subcommand->bit) && (known->commands == FOR_SHARED) == shared) {
            int width = printf("  %s%s%s %s", known->short_name ? known->short_name : "",
                               known->short_name ? ", " : "", known->name,
                               known->value ? known->value : "");
            printf("%*s%s\n", 28 - width, "", known->help);
        }
    }
}

void options_print_help(const command *subcommand) {
    printf("%s.\n", subcommand->summary);
    print_heading("Usage");
    printf("  gengine %s %s%s[FLAGS]\n", subcommand->name, subcommand->operands,
           *subcommand->operands ? " " : "");
    print_heading("Examples");
    fputs(subcommand->examples, stdout);
    print_heading("Flags");
    print_flags(subcommand, false);
    if (subcommand->bit & FOR_SHARED) {
        print_heading("Shared flags");
        print_flags(subcommand, true);
    }
}
