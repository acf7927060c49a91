/* Shows the values that a graph hands out during a run. */
#include "io.h"

#include <gengine/kit/utf8.h>

/* Text keeps its lines and tabs, and can do nothing else to a terminal. */
static void print_lines(ge_string string) {
    for (size_t done = 0; done < string.length;) {
        const char *next = string.text + done;
        uint32_t code = 0;
        size_t length = ge_utf8_decode(next, string.length - done, &code);
        if (length && (ge_is_printable(code) || code == '\n' || code == '\t')) {
            fwrite(next, 1, length, stdout);
            done += length;
        } else {
            printf("\\x%02x", (unsigned char)string.text[done++]);
        }
    }
}

void listener_end_line(value_listener *listener) {
    if (listener->open_line) {
        putchar('\n');
        fflush(stdout);
    }
    listener->open_line = NULL;
}

static void show_text(value_listener *listener, const char *name, ge_string text) {
    ptrdiff_t output = ge_model_find_output(listener->model, name);
    if (output >= 0) {
        listener->is_shown[output] = true;
    }
    if (text.length > 0) {
        if (listener->open_line && strcmp(listener->open_line, name) != 0) {
            listener_end_line(listener);
        }
        print_lines(text);
        listener->open_line = text.text[text.length - 1] == '\n' ? NULL : name;
    }
}

static void show(void *user, const char *name, const ge_tensor *value) {
    value_listener *listener = user;
    flockfile(stdout);
    if (value->type == GE_STRING && ge_tensor_count(value) == 1) {
        show_text(listener, name, *(const ge_string *)value->data);
    } else {
        listener_end_line(listener);
        print_coloured(stdout, BOLD, name);
        printf(": %s\n", ge_tensor_text(value).text);
        print_values(value, 2);
    }
    fflush(stdout);
    funlockfile(stdout);
}

void listener_start(value_listener *listener, const model_runner *runner) {
    listener->model = runner->model;
    listener->is_shown = allocate_zeroed(ge_model_output_count(runner->model), sizeof(bool));
    ge_session_listen(runner->session, show, listener);
}
