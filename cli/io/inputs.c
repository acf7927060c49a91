/* Reads inputs from files and from what was typed, and binds them. */
#include "io.h"

#include <strings.h>
#include <unistd.h>

static bool points_into(const char *value, const string_list *arguments) {
    for (size_t i = 0; value && i < arguments->count; i++) {
        if ((uintptr_t)value - (uintptr_t)arguments->items[i] <= strlen(arguments->items[i])) {
            return true;
        }
    }
    return false;
}

/* A file called "3" must be written "./3", so that a command means the same in every folder. */
static bool is_literal(const char *value, ge_type type) {
    value += strspn(value, " ");
    const char *word = value + strspn(value, "+-.");
    char *end = NULL;
    (void)strtod(word, &end);
    return (end != word && !*end && !strstr(value, "..")) || strcasecmp(value, "true") == 0 ||
           strcasecmp(value, "false") == 0 || (value[0] == '[' && access(value, F_OK) != 0) ||
           (type & GE_OPTIONAL && (strcmp(value, "none") == 0 || strcmp(value, "null") == 0)) ||
           !*value;
}

bool inputs_assign_fed(input_set *inputs, const ge_model *model, const string_list *fed,
                       const options *arguments, ge_error *error) {
    inputs->count = ge_model_input_count(model);
    inputs->values = allocate_zeroed(inputs->count, sizeof *inputs->values);
    inputs->is_fed = allocate_zeroed(inputs->count, sizeof *inputs->is_fed);
    inputs->is_typed = allocate_zeroed(inputs->count, sizeof *inputs->is_typed);
    inputs->items = allocate_zeroed(inputs->count, sizeof *inputs->items);
    const string_list *given = &arguments->inputs;
    string_list all = {0};
    for (size_t i = 0; i < fed->count + given->count; i++) {
        string_list_add(&all, i < fed->count ? fed->items[i] : given->items[i - fed->count]);
    }
    bool assigned = assign_ports(model, ge_model_input, &all, inputs->values, error);
    free(all.items);
    size_t from_stdin = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const char *value = inputs->values[i];
        ge_type type = ge_model_input(model, i)->tensor.type;
        inputs->is_fed[i] = points_into(value, fed);
        inputs->is_typed[i] = value && !inputs->is_fed[i] &&
                              !points_into(value, &arguments->input_files) &&
                              (ge_type_element(type) == GE_STRING || is_literal(value, type));
        from_stdin += value && !inputs->is_typed[i] && strcmp(value, "-") == 0;
    }
    return assigned && (from_stdin <= 1 || fail(error, "only one input can read standard input"));
}

bool inputs_assign(input_set *inputs, const ge_model *model, const options *arguments,
                   ge_error *error) {
    return inputs_assign_fed(inputs, model, &(string_list){0}, arguments, error);
}

static bool keep_loaded(input_value *value, ge_status status) {
    if (status == GE_OK) {
        value->tensor = *value->loaded;
    }
    return status == GE_OK;
}

/* Gives a container with data and text of its own. */
static ge_tensor join_items(ge_type type, const input_value *items, size_t count) {
    ge_tensor joined = {.type = type, .rank = 1};
    for (size_t i = 0; i < count; i++) {
        joined.shape[0] += ge_item_words(&items[i].tensor);
    }
    int64_t *words = joined.data = allocate_zeroed(joined.shape[0], sizeof *words);
    for (size_t i = 0; i < count; i++) {
        words = ge_item_write(words, &items[i].tensor);
    }
    ge_tensor copy = copy_tensor(&joined);
    free(joined.data);
    return copy;
}

/* Reads the files that output_write makes of a sequence, up to the first that is missing. */
static bool read_items(input_value *value, ge_engine *engine, const char *path, const ge_port *port,
                       ge_error *error) {
    bool is_optional = port->tensor.type & GE_OPTIONAL;
    ge_port inner = {.size = sizeof inner,
                     .name = port->name,
                     .tensor = {.type = ge_type_item(port->tensor.type), .rank = GE_UNKNOWN}};
    size_t count = 1;
    while (!is_optional && has_item_file(path, (int64_t)count)) {
        count++;
    }
    input_value *items = allocate_zeroed(count, sizeof *items);
    bool is_read = true;
    for (size_t i = 0; is_read && i < count; i++) {
        char *own_path = is_optional ? NULL : item_path(path, (int64_t)i);
        is_read = input_read_file(&items[i], engine, own_path ? own_path : path, &inner, error);
        free(own_path);
    }
    if (is_read) {
        value->tensor = join_items(port->tensor.type, items, count);
    }
    for (size_t i = 0; i < count; i++) {
        input_clear(&items[i]);
    }
    free(items);
    return is_read;
}

bool input_read_file(input_value *value, ge_engine *engine, const char *path, const ge_port *port,
                     ge_error *error) {
    ge_type type = port->tensor.type;
    if ((type & GE_SEQUENCE && access(path, F_OK) != 0 && has_item_file(path, 0)) ||
        (type & GE_OPTIONAL && is_text_file(ge_type_item(type), path))) {
        return read_items(value, engine, path, port, error);
    }
    return is_text_file(type, path)
               ? text_load(path, port, &value->tensor, error)
               : keep_loaded(value, ge_tensor_load(engine, path, port, &value->loaded, error));
}

void input_clear(input_value *value) {
    free(value->loaded ? NULL : value->tensor.data);
    ge_tensor_destroy(value->loaded);
    *value = (input_value){0};
}

static bool read_typed(input_value *value, ge_engine *engine, const char *text, const ge_port *port,
                       ge_error *error) {
    struct stat info;
    if (ge_type_element(port->tensor.type) == GE_STRING && stat(text, &info) == 0 &&
        S_ISREG(info.st_mode)) {
        print_note("note", "input '%s' is the text '%s'; --input-file reads the file of that name",
                   port->name, text);
    }
    return keep_loaded(value, ge_tensor_parse(engine, text, port, &value->loaded, error));
}

bool inputs_load(input_set *inputs, const model_runner *runner, ge_error *error) {
    /* A pipe may keep us waiting, and there is nothing to clean up yet. */
    bool was_deferred = interrupt_defer(false);
    bool loaded = true;
    for (size_t i = 0; loaded && i < inputs->count; i++) {
        const char *value = inputs->is_fed[i] ? NULL : inputs->values[i];
        const ge_port *port = ge_model_input(runner->model, i);
        loaded = !value || (inputs->is_typed[i] ? read_typed : input_read_file)(
                               &inputs->items[i], runner->engine, value, port, error);
    }
    interrupt_defer(was_deferred);
    return loaded;
}

bool inputs_bind(const input_set *inputs, const model_runner *runner, ge_error *error) {
    for (size_t i = 0; i < inputs->count; i++) {
        const ge_port *port = ge_model_input(runner->model, i);
        const ge_tensor *tensor = inputs->items[i].tensor.type ? &inputs->items[i].tensor : NULL;
        if (!tensor && !inputs->values[i] && !may_be_left_out(port)) {
            return fail(error, "input '%s' has no value; give one as -i %s=VALUE", port->name,
                        port->name);
        }
        if (ge_session_set_input(runner->session, i, tensor, error) != GE_OK) {
            return false;
        }
    }
    return true;
}

void inputs_clear(input_set *inputs) {
    for (size_t i = 0; i < inputs->count; i++) {
        input_clear(&inputs->items[i]);
    }
    free(inputs->values);
    free(inputs->is_fed);
    free(inputs->is_typed);
    free(inputs->items);
    *inputs = (input_set){0};
}
