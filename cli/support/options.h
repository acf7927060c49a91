/* The subcommands and flags of gengine, and the parsed command line. */
#ifndef CLI_SUPPORT_OPTIONS_H
#define CLI_SUPPORT_OPTIONS_H

#include "support.h"

enum { EXIT_USAGE = 2 };

/* A NULL follows the last item, as gengine.h's options want it. An empty list may have none. */
typedef struct string_list {
    const char **items;
    size_t count;
} string_list;

/* The strings are those of argv. A flag that was not given is zero, or NaN for a tolerance. */
typedef struct options {
    const struct command *command;
    string_list operands;
    uint64_t given; /* a bit for each row of the table of flags */
    string_list inputs, expected, dumps, delegates, settings, shapes, plugin_dirs;
    string_list input_files; /* those of `inputs` that --input-file gave */
    string_list allow_dirs, sample_rates, sources, sinks, outputs, only, states;
    const char *output, *output_dir, *labels, *each, *trace, *weights, *bind, *signature;
    const char *cache_dir, *quantize;
    char *signature_setting, *quantize_setting; /* among `settings` */
    uint64_t seed;
    int64_t top, runs, threads, queue;
    size_t max_memory;
    double timeout, rtol, atol;
    bool json, profile, nodes, dot, ops, live;
    bool no_optimize, reference, strict_delegate, map_weights, verbose, help;
} options;

typedef enum command_bit {
    FOR_RUN = 1 << 0,
    FOR_BENCH = 1 << 1,
    FOR_CHECK = 1 << 2,
    FOR_CONVERT = 1 << 3,
    FOR_INSPECT = 1 << 4,
    FOR_DIFF = 1 << 5,
    FOR_PLUGINS = 1 << 6,
    FOR_DEVICES = 1 << 7,
    FOR_NEW_PLUGIN = 1 << 8,
    FOR_SHARED = FOR_NEW_PLUGIN - 1,
    FOR_ALL = FOR_SHARED | FOR_NEW_PLUGIN
} command_bit;

typedef struct command {
    const char *name;
    command_bit bit;
    const char *operands;
    size_t least_operands, most_operands;
    const char *summary;
    const char *examples;                  /* whole lines */
    int (*main)(const options *arguments); /* returns the exit status */
} command;

void string_list_add(string_list *list, const char *item);
/* Frees the items too. */
void string_list_free_all(string_list *list);

/* Parses what follows the subcommand. On wrong usage it says why and returns false. */
bool options_parse(options *parsed, const command *subcommand, char *const *words);
void options_clear(options *parsed);
void options_print_help(const command *subcommand);
/* Reads a finite number that is not negative. */
bool parse_number(const char *text, double *number);

/* Reports wrong usage, points to the help, and returns EXIT_USAGE. `subcommand` may be NULL. */
GE_PRINTF(2, 3) int usage_error(const command *subcommand, const char *format, ...);

#endif
