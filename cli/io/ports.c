/* Which argument belongs to which input or output. */
#include "io.h"

#include <unistd.h>

static const char *noun(port_getter port_at) {
    return port_at == ge_model_input ? "input" : "output";
}

/* Names and paths may both hold '=', so the model's names decide where an argument splits. */
static ptrdiff_t find_named(const ge_model *model, port_getter port_at, const char *argument) {
    ptrdiff_t found = -1;
    size_t longest = 0;
    const ge_port *port = NULL;
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        size_t length = strlen(port->name);
        if (length > longest && strncmp(argument, port->name, length) == 0 &&
            argument[length] == '=') {
            found = (ptrdiff_t)i;
            longest = length;
        }
    }
    return found;
}

static bool fail_unknown(const ge_model *model, port_getter port_at, const char *argument,
                         ge_error *error) {
    char *name = format_text("%.*s", (int)strcspn(argument, "="), argument);
    ge_suggestion nearest = {.word = name, .is_from_menu = true};
    const ge_port *port = NULL;
    fail(error, "the model has no %s '%s', only", noun(port_at), name);
    for (size_t i = 0; (port = port_at(model, i)); i++) {
        ge_suggestion_consider(&nearest, port->name);
        if (i < 8) {
            fail(error, "%s%s '%s'", error->message, i ? "," : "", port->name);
        } else if (i == 8) {
            fail(error, "%s, ...", error->message);
        }
    }
    fail(error, "%s%s", error->message,
         port_at(model, 0) ? hint_text(&nearest).text : " constants");
    free(name);
    return false;
}

bool may_be_left_out(const ge_port *input) {
    return input->tensor.data || input->tensor.type & GE_OPTIONAL;
}

static bool is_optional(port_getter port_at, const ge_port *port) {
    return port_at == ge_model_input && may_be_left_out(port);
}

/* Text may hold '=' too, so for that a name which is nearly an input's gets only a warning. */
static bool check_unnamed(const ge_model *model, port_getter port_at, const ge_port *port,
                          const char *argument, ge_error *error) {
    if (!strchr(argument, '=') || access(argument, F_OK) == 0) {
        return true;
    }
    if (!port || port_at != ge_model_input || ge_type_element(port->tensor.type) != GE_STRING) {
        return fail_unknown(model, port_at, argument, error);
    }
    char *name = format_text("%.*s", (int)strcspn(argument, "="), argument);
    ge_suggestion nearest = {.word = name};
    for (size_t i = 0; port_at(model, i); i++) {
        ge_suggestion_consider(&nearest, port_at(model, i)->name);
    }
    if (nearest.best) {
        print_note("warning", "'%s=' is part of the value of '%s'%s", name, port->name,
                   hint_text(&nearest).text);
    }
    free(name);
    return true;
}

static bool fill_in_order(const ge_model *model, port_getter port_at, const string_list *unnamed,
                          const char **values, ge_error *error) {
    const ge_port *port = NULL;
    size_t required = 0;
    size_t count = 0;
    for (; (port = port_at(model, count)); count++) {
        required += !values[count] && !is_optional(port_at, port);
    }
    size_t next = 0;
    for (size_t i = 0; i < count && next < unnamed->count; i++) {
        bool optional = is_optional(port_at, port_at(model, i));
        if (!values[i] && (!optional || unnamed->count - next > required)) {
            values[i] = unnamed->items[next++];
            required -= !optional;
            if (!check_unnamed(model, port_at, port_at(model, i), values[i], error)) {
                return false;
            }
        }
    }
    for (size_t i = next; i < unnamed->count; i++) {
        if (!check_unnamed(model, port_at, NULL, unnamed->items[i], error)) {
            return false;
        }
    }
    return next == unnamed->count || fail(error, "no %s is left for '%s': the model has %zu",
                                          noun(port_at), unnamed->items[next], count);
}

bool assign_ports(const ge_model *model, port_getter port_at, const string_list *arguments,
                  const char **values, ge_error *error) {
    string_list unnamed = {0};
    bool assigned = true;
    for (size_t i = 0; assigned && i < arguments->count; i++) {
        const char *argument = arguments->items[i];
        ptrdiff_t index = find_named(model, port_at, argument);
        if (index >= 0) {
            const char *name = port_at(model, index)->name;
            assigned = !values[index] || fail(error, "%s '%s' is given twice", noun(port_at), name);
            values[index] = argument + strlen(name) + 1;
        } else {
            string_list_add(&unnamed, argument);
        }
    }
    assigned = assigned && fill_in_order(model, port_at, &unnamed, values, error);
    free(unnamed.items);
    return assigned;
}
