/* gengine devices: lists the devices that the delegates have found. */
#include "commands.h"

/* One delegate's part of the list. */
typedef struct device_list {
    const char *delegate;
    bool is_json;
    size_t index; /* of the delegate */
    size_t count; /* of the devices so far */
} device_list;

static void open_json(const device_list *list) {
    print_json_string(stdout, list->index ? ",\n  {\"name\": " : "\n  {\"name\": ", list->delegate);
    fputs(", \"devices\": [", stdout);
}

static void print_line(const char *before, const char *text) {
    if (text && *text) {
        fputs(before, stdout);
        print_text(stdout, text);
        putchar('\n');
    }
}

static void print_device(void *context, const ge_device *device) {
    device_list *list = context;
    char *request = format_text("%s:device=%d", list->delegate, device->number);
    if (list->is_json) {
        if (list->count == 0) {
            open_json(list);
        }
        printf("%s\n    {\"number\": %d", list->count ? "," : "", device->number);
        print_json_string(stdout, ", \"delegate\": ", request);
        print_json_string(stdout, ", \"name\": ", device->name);
        print_json_string(stdout, ", \"details\": ", device->details);
        print_json_string(stdout, ", \"unusable\": ", device->unusable);
        putchar('}');
    } else {
        print_coloured(stdout, BOLD, request);
        print_line("  ", device->name && *device->name ? device->name : "(no name)");
        print_line("  ", device->details);
        print_line("  unusable: ", device->unusable);
    }
    list->count++;
    free(request);
}

/* `failure` is NULL if the delegate has listed all that it has. */
static void close_list(const device_list *list, const char *failure) {
    if (list->is_json) {
        if (list->count == 0) {
            open_json(list);
        }
        print_json_string(stdout, "], \"error\": ", failure);
        putchar('}');
    } else if (failure || list->count == 0) {
        print_text(stdout, list->delegate);
        printf(" has no %sdevices%s", list->count ? "more " : "", failure ? ": " : "");
        print_text(stdout, failure ? failure : "");
        putchar('\n');
    }
}

static int devices_main(const options *arguments) {
    ge_engine *engine = NULL;
    ge_error error;
    if (!open_engine(arguments, &engine, &error)) {
        return exit_status(false, &error);
    }
    device_list list = {.is_json = arguments->json};
    fputs(list.is_json ? "{\"delegates\": [" : "", stdout);
    for (;; list.index++) {
        list.count = 0;
        ge_status status =
            ge_engine_list_devices(engine, list.index, &list.delegate, print_device, &list, &error);
        if (!list.delegate) {
            break;
        }
        close_list(&list, status == GE_OK ? NULL : error.message);
    }
    if (list.is_json) {
        puts("]}");
    } else if (list.index == 0) {
        puts("No loaded delegate lists its devices.");
    }
    ge_engine_destroy(engine);
    return EXIT_SUCCESS;
}

const command devices_command = {
    .name = "devices",
    .bit = FOR_DEVICES,
    .operands = "",
    .summary = "List the devices that the delegates can run on, such as GPUs",
    .examples = "  gengine devices --json\n"
                "  gengine devices --plugin-dir my_npu\n",
    .main = devices_main,
};
