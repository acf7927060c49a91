/* gengine new-plugin: writes a plugin to start from, with its Makefile, graph and test case. */
#include "commands.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

#define MAX_NAME_LENGTH 64

/* The sources are the examples that the tests build, so the two cannot drift apart. */
#define EMBED(symbol, path)                                                                        \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" CLI_EXAMPLES_DIR path "\"\n"          \
            ".byte 0\n.popsection")

EMBED(op_source, "/op/op.c");
EMBED(delegate_source, "/delegate/delegate.c");
__attribute__((visibility("hidden"))) extern const char op_source[], delegate_source[];

typedef struct plugin_kind {
    const char *name;
    const char *source;
    const char *placeholder; /* stands for the plugin's name in the source */
    const char *op;          /* of the graph's one node; @ stands for the plugin's name */
    const char *check_flags; /* likewise */
    ge_tensor expected;
} plugin_kind;

static const ge_tensor test_input = {(float[]){1, -2, 4, -8, 16, 32}, GE_FLOAT32, 2, {2, 3}};

static const plugin_kind kinds[] = {
    {.name = "op",
     .source = op_source,
     .placeholder = "example",
     .op = "@.Difference",
     .check_flags = "",
     .expected = {(float[]){-3, 6, 24, 16}, GE_FLOAT32, 2, {2, 2}}},
    {.name = "delegate",
     .source = delegate_source,
     .placeholder = "example_delegate",
     .op = "Relu",
     .check_flags = " --delegate @ --strict-delegate",
     .expected = {(float[]){1, 0, 4, 0, 16, 32}, GE_FLOAT32, 2, {2, 3}}},
};

#define MAKEFILE                                                                                   \
    "CFLAGS ?= -O2 -Wall -Wextra\n"                                                                \
    "GENGINE ?= gengine\n\n"                                                                       \
    "@.so: @.c\n"                                                                                  \
    "\t$(CC) -shared -fPIC $(CFLAGS) $$(pkg-config --cflags gengine) @.c -o @.so -lm\n\n"          \
    "check: @.so\n"                                                                                \
    "\t$(GENGINE) check . --plugin-dir .%s\n\n"                                                    \
    "install: @.so\n"                                                                              \
    "\tinstall -m 755 @.so \"$$(pkg-config --variable=plugindir gengine)\"\n\n"                    \
    "clean:\n"                                                                                     \
    "\trm -f @.so\n\n"                                                                             \
    ".PHONY: check install clean\n"

#define GRAPH                                                                                      \
    "gengine: 1\n"                                                                                 \
    "inputs:\n"                                                                                    \
    "  x: {type: float32, shape: [2, 3]}\n"                                                        \
    "nodes:\n"                                                                                     \
    "  - {op: %s, in: x, out: y}\n"                                                                \
    "outputs: [y]\n"

/* Writes `text` with `name` for each `placeholder`, and frees `path`. */
static bool write_template(char *path, const char *text, const char *placeholder, const char *name,
                           ge_error *error) {
    ge_output output;
    ge_output_open(&output, path);
    for (const char *found = NULL; (found = strstr(text, placeholder));) {
        ge_output_write(&output, text, found - text);
        ge_output_text(&output, name);
        text = found + strlen(placeholder);
    }
    ge_output_text(&output, text);
    bool written = finish_file(&output, error);
    free(path);
    return written;
}

static bool write_texts(const plugin_kind *kind, const char *folder, const char *name,
                        ge_error *error) {
    char *makefile = format_text(MAKEFILE, kind->check_flags);
    char *graph = format_text(GRAPH, kind->op);
    bool written = write_template(format_text("%s/%s.c", folder, name), kind->source,
                                  kind->placeholder, name, error) &&
                   write_template(format_text("%s/Makefile", folder), makefile, "@", name, error) &&
                   write_template(format_text("%s/model.yaml", folder), graph, "@", name, error);
    free(makefile);
    free(graph);
    return written;
}

static bool write_test_data(const plugin_kind *kind, const char *folder, ge_error *error) {
    char *data_set = format_text("%s/test_data_set_0", folder);
    char *input = format_text("%s/input_0.npy", data_set);
    char *output = format_text("%s/output_0.npy", data_set);
    bool written = make_folder(data_set, error) &&
                   ge_tensor_save(&test_input, input, error) == GE_OK &&
                   ge_tensor_save(&kind->expected, output, error) == GE_OK;
    free(data_set);
    free(input);
    free(output);
    return written;
}

/* The last part of the path as a C identifier, to free, or NULL if it cannot be one. */
static char *name_of_folder(const char *folder) {
    const char *end = folder + strlen(folder);
    while (end > folder && end[-1] == '/') {
        end--;
    }
    const char *slash = memrchr(folder, '/', end - folder);
    const char *start = slash ? slash + 1 : folder;
    char *name = format_text("%.*s", (int)(end - start), start);
    bool is_valid = isalpha((unsigned char)name[0]) && end - start <= MAX_NAME_LENGTH &&
                    strcmp(name, "entry") != 0; /* ge_plugin_entry is taken */
    for (char *letter = name; *letter; letter++) {
        *letter = *letter == '-' ? '_' : *letter;
        is_valid &= *letter == '_' || isalnum((unsigned char)*letter);
    }
    if (!is_valid) {
        free(name);
    }
    return is_valid ? name : NULL;
}

static int new_plugin_main(const options *arguments) {
    const char *wanted = arguments->operands.items[0];
    const char *folder = arguments->operands.items[1];
    const plugin_kind *kind = &kinds[strcmp(wanted, kinds[0].name) != 0];
    if (strcmp(wanted, kind->name) != 0) {
        return usage_error(arguments->command, "the kind is op or delegate, not '%s'", wanted);
    }
    char *name = name_of_folder(folder);
    if (!name) {
        return usage_error(arguments->command,
                           "'%s' cannot name a plugin: use a letter, then letters, digits or _",
                           folder);
    }
    ge_error error;
    bool written = (mkdir(folder, 0777) == 0 ||
                    fail(&error, "%s: cannot make the folder: %s", folder, strerror(errno))) &&
                   write_texts(kind, folder, name, &error) && write_test_data(kind, folder, &error);
    if (written) {
        print_note("wrote", "%s; build and test it with 'make -C %s check'", folder, folder);
    }
    free(name);
    return exit_status(written, &error);
}

const command new_plugin_command = {
    .name = "new-plugin",
    .bit = FOR_NEW_PLUGIN,
    .operands = "op|delegate NAME",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Write a plugin to start from, in the new folder NAME",
    .examples = "  gengine new-plugin op filters && make -C filters check\n"
                "  gengine new-plugin delegate my_npu\n",
    .main = new_plugin_main,
};
