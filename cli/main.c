/* The gengine command: picks the subcommand, and makes sure that its results were written. */
#include "commands/commands.h"

#include <errno.h>
#include <signal.h>

static const command *const commands[] = {
    &run_command,  &bench_command,   &check_command,   &convert_command,    &inspect_command,
    &diff_command, &plugins_command, &devices_command, &new_plugin_command, NULL};

static void print_overview(FILE *stream) {
    fputs("gengine runs dataflow graphs, and ONNX, TFLite and MindSpore Lite models.\n\n"
          "Usage:\n  gengine COMMAND [ARGUMENTS] [FLAGS]\n  gengine --version\n\nCommands:\n",
          stream);
    for (const command *const *known = commands; *known; known++) {
        fprintf(stream, "  %-12s%s\n", (*known)->name, (*known)->summary);
    }
    fputs("\n'gengine COMMAND --help' gives a command's flags, with examples.\n", stream);
}

static const command *find_command(const char *name) {
    ge_suggestion nearest = {.word = name, .is_from_menu = true};
    for (const command *const *known = commands; *known; known++) {
        if (strcmp(name, (*known)->name) == 0) {
            return *known;
        }
        ge_suggestion_consider(&nearest, (*known)->name);
    }
    ge_suggestion_consider(&nearest, "--version");
    ge_suggestion_consider(&nearest, "--help");
    usage_error(NULL, "unknown command '%s'%s", name, hint_text(&nearest).text);
    return NULL;
}

static int dispatch(char *const *words) {
    if (!words[0]) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("gengine %s\n", ge_version());
        return EXIT_SUCCESS;
    }
    bool wants_help = strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 ||
                      strcmp(words[0], "-h") == 0;
    if (wants_help && !words[1]) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const command *subcommand = find_command(words[wants_help]);
    options parsed = {0};
    int status = EXIT_SUCCESS;
    if (!subcommand || (!wants_help && !options_parse(&parsed, subcommand, words + 1))) {
        status = EXIT_USAGE;
    } else if (wants_help || parsed.help) {
        options_print_help(subcommand);
    } else {
        status = subcommand->main(&parsed);
    }
    options_clear(&parsed);
    return status;
}

/* Otherwise the next file to be opened would take the number of a closed standard stream. Opened
 * the wrong way round, the stand-in still fails when it is used. */
static void fill_standard_descriptors(void) {
    for (int number = STDIN_FILENO; number <= STDERR_FILENO; number++) {
        if (fcntl(number, F_GETFD) < 0) {
            open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
        }
    }
}

int main(int argc, char **argv) {
    fill_standard_descriptors();
    /* Past a limit on file size a write should fail, so that its temporary file is removed. */
    signal(SIGXFSZ, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    int status = dispatch(argv + (argc > 0));
    errno = 0;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        print_error("cannot write to standard output%s%s", errno ? ": " : "",
                    errno ? strerror(errno) : "");
        status = EXIT_FAILURE;
    }
    interrupt_finish();
    return status;
}
