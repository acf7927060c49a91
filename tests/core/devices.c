/* What a delegate of a device needs beside regions: a list of its devices, and the cache folder. */
#include "inside.h"

#include <limits.h>
#include <stdlib.h>

static const char *seen_folder;

static ge_status start(const ge_graph *model, const char *const *options, void **self,
                       ge_error *error) {
    (void)options;
    (void)self;
    (void)error;
    seen_folder = ge_graph_cache_dir(model);
    return GE_UNSUPPORTED;
}

static const char *refuse(void *self, const ge_node *node) {
    (void)self;
    return ge_node_op(node);
}

static ge_status prepare(void *self, const ge_graph *region, void **state, ge_error *error) {
    (void)self;
    (void)region;
    (void)state;
    (void)error;
    return GE_FAILED;
}

static ge_status execute(ge_call *call) {
    return ge_call_fail(call, "it took no node");
}

/* `data` is the reason to have no devices, or NULL. */
static ge_status list_devices(void *data, ge_device_visitor visit, void *context, ge_error *error) {
    if (data) {
        return GE_FAIL(error, GE_UNSUPPORTED, "%s", (const char *)data);
    }
    visit(context, &(ge_device){0, "fast", "8 GB", NULL});
    visit(context, &(ge_device){2, "old", NULL, "too old"});
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    ge_delegate delegate = {
        .name = "quiet", .refuse = refuse, .prepare = prepare, .execute = execute, .start = start};
    GE_TRY(ge_register_delegate(registry, &delegate));
    delegate.name = "rich";
    delegate.list_devices = list_devices;
    GE_TRY(ge_register_delegate(registry, &delegate));
    delegate.name = "poor";
    delegate.data = "no driver";
    GE_TRY(ge_register_delegate(registry, &delegate));
    delegate.name = "mute";
    delegate.data = "";
    return ge_register_delegate(registry, &delegate);
}

static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", init};

static void note_device(void *context, const ge_device *device) {
    ge_error_append(context, "%d %s; ", device->number, device->name);
}

Test(devices, each_delegate_with_a_list_gives_its_devices_or_a_reason) {
    ge_engine *engine = plain_engine(1, &plugin);
    ge_error seen = {0};
    ge_error error;
    const char *name = NULL;
    ASSERT_OK(ge_engine_list_devices(engine, 0, &name, note_device, &seen, &error));
    cr_assert_str_eq(name, "rich");
    cr_assert_eq(ge_engine_list_devices(engine, 1, &name, note_device, &seen, &error),
                 GE_UNSUPPORTED);
    cr_assert_str_eq(name, "poor");
    cr_assert_str_eq(error.message, "no driver");
    cr_assert_neq(ge_engine_list_devices(engine, 1, &name, note_device, &seen, NULL), GE_OK);
    cr_assert_neq(ge_engine_list_devices(engine, 2, &name, note_device, &seen, &error), GE_OK);
    cr_assert_str_eq(error.message, "it did not say why");
    ASSERT_OK(ge_engine_list_devices(engine, 3, &name, note_device, &seen, &error));
    cr_assert_null(name);
    cr_assert_str_eq(seen.message, "0 fast; 2 old; ");
    cr_assert_eq(ge_engine_list_devices(engine, 0, &name, NULL, NULL, &error), GE_INVALID);
}

Test(devices, a_delegate_sees_the_cache_folder_as_an_absolute_path_that_exists) {
    const char *yaml = WITH_X "nodes: [{op: Neg, in: x, out: y}]\noutputs: [y]\n";
    ge_engine *engine = plain_engine(1, &plugin);
    ge_model_options options = {.delegates = (const char *[]){"quiet", NULL},
                                .cache_dir = test_temporary_path("./new/cache")};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(engine, yaml, options, &model, &error));
    char real[PATH_MAX];
    cr_assert_not_null(realpath(options.cache_dir, real));
    cr_assert_str_eq(seen_folder, real);
    options.cache_dir = NULL;
    ASSERT_OK(try_load(engine, yaml, options, &model, &error));
    cr_assert_null(seen_folder);
}
