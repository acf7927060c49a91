/* A run's tensors on their way in and out: arguments, files, printing and comparison. */
#ifndef CLI_IO_IO_H
#define CLI_IO_IO_H

#include "labels/labels.h"
#include "support/runner.h"

#include <dirent.h>
#include <gengine/kit/container.h>
#include <gengine/kit/element.h>
#include <gengine/kit/output.h>

/* -- element.c: elements and shapes of any type -- */

/* Whether it is an integer of 8 bits or fewer. */
bool is_quantized(ge_type type);
/* A long double, because a double cannot hold every 64-bit integer. */
long double element_value(const ge_tensor *tensor, int64_t index);
/* With data of its own, to free, in which the text of its strings lies too. */
ge_tensor copy_tensor(const ge_tensor *tensor);
/* The coordinates of an element, such as "[0, 2]". */
ge_text position_text(const ge_tensor *tensor, int64_t index);

/* -- number.c -- */

/* The fewest digits that read back as the same value of that type. */
ge_text number_text(ge_type type, long double value);
/* Prints `before`, and then the number. */
void print_integer(FILE *stream, const char *before, int64_t number);

/* -- ports.c: matches "[NAME=]VALUE" arguments with inputs or outputs -- */

/* ge_model_input or ge_model_output. */
typedef const ge_port *(*port_getter)(const ge_model *model, size_t index);

/* Whether an input can do without a value: it has a default, or is of an optional type. */
bool may_be_left_out(const ge_port *input);
/* Sets `values[port]` to each argument's VALUE; the array starts zeroed. Those without a name fill
 * the other ports in order, passing over inputs with a default if the rest need the values. */
bool assign_ports(const ge_model *model, port_getter port_at, const string_list *arguments,
                  const char **values, ge_error *error);

/* -- text.c: strings from and to files of text -- */

/* Whether a file of that name holds text for a tensor of that type, and not an array. */
bool is_text_file(ge_type type, const char *path);
/* Gives UTF-8 to free, with a newline between lines and a NUL after the last. Returns the number of
 * lines, or -1. */
int64_t text_read_lines(const char *path, char **text, size_t *size, ge_error *error);
/* Gives each line as a string, or all of the text if the port takes one string. Free its data. */
bool text_load(const char *path, const ge_port *port, ge_tensor *tensor, ge_error *error);

/* -- inputs.c: tensors from files and literals -- */

/* Starts zeroed. */
typedef struct input_value {
    ge_tensor tensor;  /* of no type while there is none */
    ge_tensor *loaded; /* owns the data, unless the command allocated it */
} input_value;

/* Reads what ge_tensor_load does, text for strings, and a sequence from its items' files. */
bool input_read_file(input_value *value, ge_engine *engine, const char *path, const ge_port *port,
                     ge_error *error);
void input_clear(input_value *value);

/* Each array has an entry for each of the model's inputs. Starts zeroed. */
typedef struct input_set {
    size_t count;
    const char **values; /* as the user wrote them, or NULL */
    bool *is_fed;        /* frame by frame, so that the value is neither read nor bound here */
    bool *is_typed;      /* the value is a literal or text, and names no file */
    input_value *items;
} input_set;

/* Decides which input each -i and --input-file is for. */
bool inputs_assign(input_set *inputs, const ge_model *model, const options *arguments,
                   ge_error *error);
/* The same, with arguments for inputs that are fed. Those without a name are placed first. */
bool inputs_assign_fed(input_set *inputs, const ge_model *model, const string_list *fed,
                       const options *arguments, ge_error *error);
/* Reads the assigned values. */
bool inputs_load(input_set *inputs, const model_runner *runner, ge_error *error);
/* Sets every input of the session. Fails if one needs a value and has none. */
bool inputs_bind(const input_set *inputs, const model_runner *runner, ge_error *error);
void inputs_clear(input_set *inputs);

/* -- random.c -- */

/* Gives seeded random values to the inputs that need a value and have none. */
bool inputs_randomize(input_set *inputs, const ge_model *model, ge_error *error);

/* -- outputs.c: the files of -o -- */

/* Starts zeroed. Clear it even if assigning failed. */
typedef struct output_files {
    const options *arguments;
    const model_runner *runner;
    const input_set *inputs;
    const char **paths; /* for each output, as the user wrote it, or NULL */
    void *written;      /* with --each, a tsearch tree of the paths so far */
} output_files;

/* Decides which output each file is for, makes its folder, and checks that it can be written. */
bool outputs_assign(output_files *self, const options *arguments, const model_runner *runner,
                    const input_set *inputs, ge_error *error);
/* `file` is the input of --each, whose name goes into the paths, or else NULL. */
bool outputs_write(output_files *self, const ge_tensor *outputs, const char *file, ge_error *error);
/* Writes one value in the format of the path's suffix. A sequence's items go to their item_path,
 * and an empty optional nowhere. `port` may be NULL for a .npy file. */
bool output_write(const output_files *self, const ge_port *port, const ge_tensor *tensor,
                  const char *path, ge_error *error);
void outputs_clear(output_files *self);

/* -- paths.c: the files of --each, in memory that does not grow with their number -- */

/* Starts zeroed. */
typedef struct path_source {
    const char *folder;
    DIR *listing; /* NULL for standard input */
    FILE *lines;  /* of standard input */
    int cancel;   /* an eventfd that ends a wait for those */
    size_t total; /* 0 if it is not known */
    char **batch; /* the next names of the folder, sorted */
    size_t batch_count, next;
    bool is_last_batch;
    int failure; /* an errno, if the list could not be read to its end */
} path_source;

/* A folder gives its files sorted by name, without hidden ones. "-" gives the lines of standard
 * input. */
bool paths_open(path_source *source, const char *folder, ge_error *error);
/* A path to free, or NULL at the end. */
char *paths_next(path_source *source);
/* Ends a wait for standard input, from any thread. */
void paths_cancel(const path_source *source);
void paths_close(path_source *source);

/* -- ranking.c -- */

typedef struct score {
    double value; /* the real number, if the port is quantised */
    int64_t index;
} score;

/* Fills `best` with the `count` highest scores of a vector that has at least as many. */
void rank_scores(const ge_port *port, const ge_tensor *row, int64_t count, score *best);

/* -- values.c: prints the elements of a tensor, or the items of a container -- */

/* For people: all of a small one, and a summary of a large one. */
void print_values(const ge_tensor *tensor, int indent);
/* The JSON members "type" and, unless it is a container, "shape". */
void print_json_form(FILE *stream, const ge_tensor *tensor);
/* After a comma, the member "values", or a container's "items". */
void print_json_values(FILE *stream, const ge_tensor *tensor);
/* What JSON has no number for becomes a string. */
void print_json_number(FILE *stream, ge_type type, long double value);

/* -- results.c: prints outputs, for people or as JSON. Once warm, it allocates nothing. -- */

/* Starts zeroed. */
typedef struct result_style {
    int64_t top; /* 0 shows the values */
    label_list labels;
    const char *const *files; /* if not NULL, an output that has a file here is not printed */
    const bool *is_shown;     /* the same, for one whose text the run has shown already */
    score *best;
    int64_t best_count;
} result_style;

/* Prints what a run hands out. Pieces of text join up, and other values get lines of their own. */
typedef struct value_listener {
    const ge_model *model;
    bool *is_shown; /* for each output, whether text came under its name; the caller frees it */
    const char *open_line; /* the name of the text that has left a line unfinished, or NULL */
} value_listener;

/* For the runs of the runner's session. */
void listener_start(value_listener *listener, const model_runner *runner);
void listener_end_line(value_listener *listener);

/* Reads --top and --labels. Clear the style even on failure. */
bool results_choose_style(result_style *style, const options *arguments, ge_error *error);
void results_clear_style(result_style *style);
/* Fails if there are labels that fit none of the outputs. */
bool results_check_labels(const ge_model *model, const ge_tensor *outputs,
                          const result_style *style, ge_error *error);
void results_print(const ge_model *model, const ge_tensor *outputs, result_style *style);
/* Prints the member "outputs" of a JSON object. */
void results_print_json(FILE *stream, const ge_model *model, const ge_tensor *outputs,
                        result_style *style);

/* -- compare.c -- */

/* |got - want| <= atol + rtol * |want|. Integers are exact unless atol is 1 or more. */
typedef struct tolerance {
    double rtol, atol;
    double bfloat16_rtol; /* the least for that type; 0 if the user asks for less */
} tolerance;

/* That of ONNX's own test suite. */
#define DEFAULT_TOLERANCE ((tolerance){.rtol = 1e-3, .atol = 1e-7, .bfloat16_rtol = 0x1p-6})
/* For numbers from text, which six decimals leave up to 5e-7 off. */
#define PRINTED_ATOL 1e-6

typedef struct comparison {
    bool agrees;
    double mean_error; /* infinite if the types or shapes differ */
    char text[768];    /* the size of the error, with the worst element */
} comparison;

/* `fallback`, with what --rtol and --atol say in its place. */
tolerance tolerance_from(const options *arguments, tolerance fallback);
/* The same for two ways to compute `want`, which may sum and round differently. */
tolerance tolerance_for_diff(const options *arguments, const ge_tensor *want);
comparison compare_tensors(const ge_tensor *got, const ge_tensor *want, tolerance allowed);
/* For one shape and any two types of numbers. The type of `got` decides what is allowed. */
comparison compare_numbers(const ge_tensor *got, const ge_tensor *want, tolerance allowed);
/* What a file does not state of its type and shape is as in `got`. False if it cannot be read. */
bool compare_with_file(ge_engine *engine, const ge_tensor *got, const char *path, tolerance allowed,
                       comparison *result, ge_error *error);

/* -- benchmark_read.c: expected outputs as text, in the form of MindSpore Lite's benchmark -- */

typedef struct printed_number {
    long double value;
    double rounding; /* how far from it an integer may be that was printed so */
} printed_number;

typedef struct benchmark_entry {
    char *name;
    const char *path;
    size_t line;
    ge_tensor tensor;        /* strings, or else just a shape */
    printed_number *numbers; /* unless it has strings */
} benchmark_entry;

/* Starts zeroed. Clear it even if reading failed. */
typedef struct benchmark_data {
    benchmark_entry *entries;
    size_t count;
    string_list texts; /* of the files; strings point into them */
} benchmark_data;

bool is_benchmark_file(const char *path);
/* Joins the files, whose paths must outlive `data`. The model tells which outputs are strings. */
bool benchmark_read(benchmark_data *data, const string_list *paths, const ge_model *model,
                    ge_error *error);
void benchmark_clear(benchmark_data *data);

/* -- benchmark_match.c. `data` has at least one entry. -- */

/* The one entry of that name, or NULL. */
const benchmark_entry *benchmark_find(const benchmark_data *data, const char *name,
                                      ge_error *error);
/* An output's entry, or NULL. It goes by position if no name is an output's and the counts agree.
 * Otherwise an entry for no output is an error, unless it `allows_others`. */
const benchmark_entry *benchmark_match(const benchmark_data *data, const ge_model *model,
                                       size_t output, bool allows_others, ge_error *error);
comparison benchmark_compare(const ge_tensor *got, const benchmark_entry *entry, tolerance allowed);

/* -- files.c -- */

/* Fails if `path` is the model, one of its files, an input or another file that a flag names. */
bool check_not_an_input(const char *path, const options *arguments, const ge_model *model,
                        const input_set *inputs, ge_error *error);
/* Whether two paths, of which the second may be NULL, lead to one file or pipe, which need not
 * exist yet. A device such as /dev/null can be shared, and does not count. */
bool is_same_place(const char *path, const char *other);
/* The folder that holds `path`, as a path to free. */
char *folder_of(const char *path);
/* The file of a sequence's item, as a path to free: "x_2.npy" for "x.npy". */
char *item_path(const char *path, int64_t index);
bool has_item_file(const char *path, int64_t index);
/* Names the files that output_write makes, as text to free. NULL if there are none. */
char *describe_saved(const ge_tensor *tensor, const char *path);
/* With its parents. It may exist already. */
bool make_folder(const char *path, ge_error *error);
/* Closes an output, and renames it into place if all went well. */
bool finish_file(ge_output *output, ge_error *error);

#endif
