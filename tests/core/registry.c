/* Registering plugins: what is refused, with which words, and that the rest still works. */
#include "inside.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

static ge_status nothing(ge_call *call) {
    (void)call;
    return GE_OK;
}

static const ge_op sound = {
    .name = "test.Sound", .inputs = "x:any", .outputs = "y:float32", .kernel.run = nothing};
static ge_op candidate;

static ge_status offer_candidate(ge_registry *registry) {
    GE_TRY(ge_register_ops(registry, &sound, 1));
    return ge_register_ops(registry, &candidate, 1);
}

static const char *failure_of(const ge_plugin *plugin) {
    const ge_engine *engine = plain_engine(1, plugin);
    cr_assert_not_null(ge_registry_find_op(&engine->registry, "Relu", 21));
    cr_assert_null(ge_registry_find_op(&engine->registry, "test.Sound", 21));
    const char *failure = engine->registry.plugins.items[1]->failure;
    cr_assert_not_null(failure);
    return failure;
}

Test(registry, one_bad_op_leaves_out_its_whole_plugin) {
    static const char *const cases[][5] = {
        /* name, inputs, types, attributes, the message */
        {"test.Sound", "x:any", NULL, NULL, "test.Sound"},
        {"Call", "x:any", NULL, NULL, "Call"},
        {"test.Op", "x:flaot32", NULL, NULL, "flaot32"},
        {"test.Op", "x", NULL, NULL, "'x'"},
        {"test.Op", "x:T", "T:real", NULL, "real"},
        {"test.Op", "x:any", NULL, "axis:integer", "integer"},
        {"test.Op", "x:any", NULL, "axis:int=one", "does not fit its kind: 'axis'"},
        {"test.Op", "x:any", NULL, "mode:a|b=c", "does not fit its kind: 'mode'"}};
    static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", offer_candidate};
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        candidate = sound;
        candidate.name = cases[i][0];
        candidate.inputs = cases[i][1];
        candidate.types = cases[i][2];
        candidate.attributes = cases[i][3];
        const char *failure = failure_of(&plugin);
        ASSERT_CONTAINS(failure, cases[i][4]);
    }
}

static ge_status give_up(ge_registry *registry) {
    GE_TRY(ge_register_ops(registry, &sound, 1));
    return GE_FAILED;
}

static ge_status offer_hollow_delegate(ge_registry *registry) {
    return ge_register_delegate(registry, &(ge_delegate){.name = "hollow"});
}

Test(registry, a_plugin_that_cannot_work_is_left_out_with_the_reason) {
    static const struct {
        ge_plugin plugin;
        const char *message;
    } cases[] = {{{GE_ABI_VERSION + 1, "test", "", give_up}, "newer than this gengine's"},
                 {{GE_ABI_VERSION, NULL, "", give_up}, "lacks an ABI version, a name or an init"},
                 {{GE_ABI_VERSION, "core", "", give_up}, "its name 'core' clashes"},
                 {{GE_ABI_VERSION, "test", "", give_up}, "its init failed"},
                 {{GE_ABI_VERSION, "test", "", offer_hollow_delegate}, "delegate"}};
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        const char *failure = failure_of(&cases[i].plugin);
        ASSERT_CONTAINS(failure, cases[i].message);
        ASSERT_CONTAINS(warnings(), cases[i].message);
    }
}

static ge_status offer_versions(ge_registry *registry) {
    ge_op ops[] = {sound, sound};
    ops[0].since = 13;
    ops[1].since = 9;
    cr_assert_null(ge_registry_extension(registry, "no such extension"));
    return ge_register_ops(registry, ops, 2);
}

Test(registry, the_opset_picks_an_ops_definition) {
    static const ge_plugin plugin = {GE_ABI_VERSION, "test", "", offer_versions};
    ge_engine *engine = plain_engine(1, &plugin);
    cr_assert_eq(ge_registry_find_op(&engine->registry, "test.Sound", 12)->op.since, 9);
    cr_assert_eq(ge_registry_find_op(&engine->registry, "test.Sound", 13)->op.since, 13);
    ASSERT_CONTAINS(test_load_error(engine, WITH_X "opset: 8\noutputs: [y]\n"
                                                   "nodes: [{op: test.Sound, in: x, out: y}]\n"),
                    "needs opset 9 or later, and this is opset 8");
}
