/* An engine's report: its plugins and what they offer. */
#include "report.h"

#define LIST_COLUMN 14

/* Each gives the name of item `index` of one of a plugin's lists, or NULL to leave it out. */
typedef const char *(*name_getter)(const ge_plugin_record *plugin, int32_t index);

typedef struct name_list {
    const char *title;
    name_getter name_at;
    int32_t count;
} name_list;

static bool is_public(const ge_schema *schema) {
    return !(schema->op.flags & GE_OP_PRIVATE);
}

/* An op of several versions is named once. */
static const char *op_at(const ge_plugin_record *plugin, int32_t index) {
    const ge_schema *schema = plugin->ops.items[index];
    bool is_first = !schema->older || strcmp(schema->older->plugin, schema->plugin) != 0;
    return is_public(schema) && is_first ? schema->op.name : NULL;
}

static const char *kernel_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->kernels.items[index]->name;
}

static const char *rewrite_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->rewrites.items[index]->name;
}

static const char *importer_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->importers.items[index]->name;
}

static const char *reader_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->tensor_readers.items[index]->name;
}

static const char *format_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->frame_formats.items[index]->name;
}

static const char *delegate_at(const ge_plugin_record *plugin, int32_t index) {
    return plugin->delegates.items[index]->name;
}

/* A kernel or a rewrite that serves several ops is registered once for each. */
static const char *distinct_name(const ge_plugin_record *plugin, name_list list, int32_t index) {
    const char *name = list.name_at(plugin, index);
    for (int32_t i = 0; name && i < index; i++) {
        const char *earlier = list.name_at(plugin, i);
        if (earlier && strcmp(name, earlier) == 0) {
            return NULL;
        }
    }
    return name;
}

static void print_names(ge_printer *out, const ge_plugin_record *plugin, name_list list) {
    int32_t shown = 0;
    bool is_json = out->report == GE_REPORT_JSON;
    if (is_json) {
        ge_print(out, ", \"%s\": [", list.title);
    }
    for (int32_t i = 0; i < list.count; i++) {
        const char *name = distinct_name(plugin, list, i);
        if (name && is_json) {
            ge_print_comma(out, shown++);
            ge_print_json(out, name);
        } else if (name) {
            if (shown == 0) {
                ge_print(out, "  %s:", list.title);
            }
            ge_print_wrapped(out, shown++, LIST_COLUMN, name);
        }
    }
    if (is_json) {
        ge_print(out, "]");
    } else if (shown > 0) {
        ge_print(out, "\n");
    }
}

static void print_lists(ge_printer *out, const ge_plugin_record *plugin) {
    bool is_brief = out->report == GE_REPORT_SUMMARY;
    const name_list lists[] = {
        {"ops", op_at, plugin->ops.count},
        {"kernels", kernel_at, plugin->kernels.count},
        {"rewrites", rewrite_at, is_brief ? 0 : plugin->rewrites.count},
        {"importers", importer_at, plugin->importers.count},
        {"readers", reader_at, plugin->tensor_readers.count},
        {"formats", format_at, plugin->frame_formats.count},
        {"delegates", delegate_at, plugin->delegates.count},
    };
    for (size_t i = 0; i < GE_COUNT_OF(lists); i++) {
        print_names(out, plugin, lists[i]);
    }
}

static void print_definition(ge_printer *out, const ge_op *op, int32_t index) {
    const char *keys[] = {"inputs", "outputs", "types", "attributes"};
    const char *values[] = {op->inputs, op->outputs, op->types, op->attributes};
    bool is_json = out->report == GE_REPORT_JSON;
    int32_t since = op->since > 0 ? op->since : 1;
    if (is_json) {
        ge_print(out, "%s\n  {\"name\": \"%s\", \"since\": %d, \"summary\": \"%s\"",
                 index ? "," : "", op->name, since, op->summary);
    } else {
        ge_print(out, "\n  %s, from opset %d. %s\n", op->name, since, op->summary);
    }
    for (size_t i = 0; i < GE_COUNT_OF(keys); i++) {
        if (is_json) {
            ge_print(out, ", \"%s\": \"%s\"", keys[i], values[i]);
        } else if (values[i] && *values[i]) {
            ge_print(out, "    %s:", keys[i]);
            ge_print_gap(out, LIST_COLUMN + 3);
            ge_print(out, "%s\n", values[i]);
        }
    }
    ge_print(out, "%s", is_json ? "}" : "");
}

static void print_definitions(ge_printer *out, const ge_plugin_record *plugin) {
    for (int32_t i = 0, shown = 0; i < plugin->ops.count; i++) {
        if (is_public(plugin->ops.items[i])) {
            print_definition(out, &plugin->ops.items[i]->op, shown++);
        }
    }
}

static void print_text(ge_printer *out, const ge_plugin_record *plugin) {
    const char *path = plugin->path ? plugin->path : "linked in";
    if (plugin->failure) {
        ge_print(out, "%s did not load\n  %s\n", plugin->path ? path : plugin->name,
                 plugin->failure);
        return;
    }
    ge_print(out, "%s%s%s\n  from:", plugin->name, plugin->summary ? ": " : "", plugin->summary);
    ge_print_gap(out, LIST_COLUMN);
    ge_print(out, "%s\n", path);
    print_lists(out, plugin);
    if (out->report == GE_REPORT_DETAILS) {
        print_definitions(out, plugin);
    }
}

static void print_json(ge_printer *out, const ge_plugin_record *plugin) {
    const char *keys[] = {"name", "summary", "path", "error"};
    const char *values[] = {plugin->name, plugin->summary, plugin->path, plugin->failure};
    for (size_t i = 0; i < GE_COUNT_OF(keys); i++) {
        ge_print(out, "%s\"%s\": ", i ? ", " : "{", keys[i]);
        ge_print_json(out, values[i]);
    }
    print_lists(out, plugin);
    ge_print(out, ", \"definitions\": [");
    print_definitions(out, plugin);
    ge_print(out, "]}");
}

ge_status ge_engine_report(ge_engine *engine, ge_report report, ge_writer writer, void *user,
                           ge_error *error) {
    if (!engine || !writer || report < GE_REPORT_SUMMARY || report > GE_REPORT_JSON) {
        return GE_FAIL(error, GE_INVALID,
                       "ge_engine_report needs an engine, a report other than DOT and a writer");
    }
    ge_printer out = {.report = report, .writer = writer, .user = user};
    bool is_json = report == GE_REPORT_JSON;
    if (is_json) {
        ge_print(&out, "{\"plugins\": [\n");
    }
    for (int32_t i = 0; i < engine->registry.plugins.count; i++) {
        if (i > 0) {
            ge_print(&out, "%s\n", is_json ? "," : "");
        }
        (is_json ? print_json : print_text)(&out, engine->registry.plugins.items[i]);
    }
    if (is_json) {
        ge_print(&out, "]}\n");
    }
    return ge_printer_finish(&out, error);
}
