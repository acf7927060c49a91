/* The order of the passes that make a program of a module. */
#include "compile.h"

#include "compiler/delegate/delegate.h"

static void drop_sources(ge_module *module) {
    while (module->graphs.count > 0) {
        ge_graph_destroy(module->graphs.items[--module->graphs.count]);
    }
}

static void warn_of_unread_settings(const ge_module *module) {
    for (int32_t i = 0; i < module->settings.count; i++) {
        if (!module->settings.items[i].was_read) {
            ge_log(&module->registry->logger, GE_LOG_WARNING,
                   "no plugin asked for the setting '%s' while this model was compiled",
                   module->settings.items[i].text);
        }
    }
}

/* Scales are found in the module as it was read, but hold only for outputs that stay integers. */
static ge_status specialize(ge_compiler *compiler) {
    const ge_graph *source = compiler->module->graphs.items[0];
    int32_t count = source->outputs.count;
    ge_quantization *found = ge_arena_allocate(&compiler->arena, count, sizeof *found);
    if (!found) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < count; i++) {
        found[i] = ge_output_quantization(&source->outputs.items[i]);
    }
    GE_TRY(ge_specialize_main(compiler));
    for (int32_t i = 0; i < count; i++) {
        ge_graph_port *output = &compiler->program->graphs.items[0]->outputs.items[i];
        if (!ge_type_is_float(output->value->tensor.type)) {
            output->port.scale = found[i].scale;
            output->port.zero_point = found[i].zero_point;
        }
    }
    return GE_OK;
}

static ge_status compile_module(ge_compiler *compiler) {
    ge_module *module = compiler->module;
    bool is_first = !module->is_lowered;
    if (is_first) {
        module->is_lowered = true;
        GE_TRY(ge_module_apply_options(module, &compiler->options->model));
        GE_TRY(ge_lower_control_flow(module));
        GE_TRY(module->has_state ? ge_lower_state(compiler) : GE_OK);
    }
    GE_TRY(ge_find_recursion(compiler));
    GE_TRY(specialize(compiler));
    ge_release_specializations(compiler);
    if (!compiler->options->keep_source) {
        drop_sources(module);
    }
    GE_TRY(ge_delegate_program(compiler));
    GE_TRY(ge_finish_program(compiler));
    if (is_first && compiler->optimizes) {
        warn_of_unread_settings(module);
    }
    return GE_OK;
}

ge_status ge_compile_module(ge_module *module, const ge_compile_options *options,
                            ge_program **program) {
    ge_compiler compiler;
    GE_TRY(ge_compiler_begin(&compiler, module, options));
    return ge_compiler_end(&compiler, compile_module(&compiler), program);
}
