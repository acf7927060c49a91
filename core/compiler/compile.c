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

static ge_status compile_module(ge_compiler *compiler) {
    ge_module *module = compiler->module;
    bool is_first = !module->is_lowered;
    if (is_first) {
        module->is_lowered = true;
        GE_TRY(ge_module_apply_options(module, &compiler->options->model));
        GE_TRY(ge_lower_control_flow(module));
        GE_TRY(module->has_state ? ge_lower_state(compiler) : GE_OK);
        ge_find_output_scales(module->graphs.items[0]);
    }
    GE_TRY(ge_find_recursion(compiler));
    GE_TRY(ge_specialize_main(compiler));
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
