/* The way of a model through the compiler. */
#include "compiler/passes/passes.h"

/* A graph comes to a stage at rest, so only that stage's own rewrites can change it. */
static bool has_work(const ge_graph *graph, int32_t stage) {
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_op_entry *entry = graph->nodes.items[i]->schema->entry;
        for (int32_t j = 0; entry && j < entry->rewrites.count; j++) {
            if (entry->rewrites.items[j]->stage == stage) {
                return true;
            }
        }
    }
    return false;
}

static ge_status rewrite_all(ge_compiler *compiler, int32_t stage, bool folds_late) {
    for (int32_t i = 0; i < compiler->program->graphs.count; i++) {
        ge_graph *graph = compiler->program->graphs.items[i];
        if (stage >= GE_STAGE_QUANTIZED && !has_work(graph, stage)) {
            continue;
        }
        ge_rewrite_driver driver = {compiler, graph, stage, .folds_late = folds_late};
        ge_status status = ge_rewrite_graph(&driver);
        GE_TRY(i > 0 ? ge_defer_failure(compiler, graph) : status);
    }
    return GE_OK;
}

static ge_status optimize(ge_compiler *compiler) {
    const ge_registry *registry = compiler->module->registry;
    for (int32_t i = 0; i < registry->stages.count; i++) {
        int32_t stage = registry->stages.items[i];
        if (stage == GE_STAGE_FUSE) {
            GE_TRY(rewrite_all(compiler, GE_STAGE_SIMPLIFY, true));
        }
        GE_TRY(rewrite_all(compiler, stage, stage >= GE_STAGE_FUSE));
    }
    return GE_OK;
}

static void drop_sources(ge_module *module) {
    while (module->graphs.count > 0) {
        ge_graph_destroy(module->graphs.items[--module->graphs.count]);
    }
}

static ge_status finish(ge_compiler *compiler) {
    if (compiler->optimizes) {
        GE_TRY(optimize(compiler));
    }
    GE_TRY(ge_create_kernels(compiler));
    for (int32_t i = 0; i < compiler->program->graphs.count; i++) {
        ge_mark_tail_call(compiler->program->graphs.items[i]);
    }
    return GE_OK;
}

static ge_status compile_graph(ge_compiler *compiler, const ge_graph *source) {
    ge_program *program = compiler->program;
    ge_graph *graph = ge_graph_create(compiler->module, source->name);
    if (!graph || !GE_PUSH(&program->arena, &program->graphs, graph)) {
        ge_graph_destroy(graph);
        return ge_module_fail_memory(compiler->module);
    }
    ge_value **map = ge_arena_allocate(&compiler->arena, source->values.count, sizeof *map);
    if (!map) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < source->inputs.count; i++) {
        const ge_graph_port *input = &source->inputs.items[i];
        map[input->value->index] = ge_ir_add_input(graph, &input->port, NULL);
    }
    GE_TRY(ge_copy_body(graph, source, map));
    GE_TRY(rewrite_all(compiler, GE_STAGE_SIMPLIFY, false));
    return finish(compiler);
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
        ge_find_output_scales(module->graphs.items[0]);
    }
    GE_TRY(ge_find_recursion(compiler));
    GE_TRY(ge_specialize_main(compiler));
    ge_release_specializations(compiler);
    if (!compiler->options->keep_source) {
        drop_sources(module);
    }
    GE_TRY(ge_delegate_program(compiler));
    GE_TRY(finish(compiler));
    if (is_first && compiler->optimizes) {
        warn_of_unread_settings(module);
    }
    return GE_OK;
}

/* Compiles `graph` or, if that is NULL, the whole module. */
static ge_status compile(ge_module *module, const ge_graph *graph,
                         const ge_compile_options *options, ge_program **program) {
    ge_heap *heap = module->heap;
    *program = ge_heap_zeroed(heap, 1, sizeof **program);
    if (!*program) {
        return ge_module_fail_memory(module);
    }
    uint32_t flags = options->model.flags;
    flags |= flags & GE_MODEL_REFERENCE ? GE_MODEL_NO_OPTIMIZE : 0;
    **program =
        (ge_program){.module = module, .flags = flags, .arena.heap = heap, .weights.heap = heap};
    ge_compiler compiler = {.module = module,
                            .program = *program,
                            .options = options,
                            .optimizes = !(flags & GE_MODEL_NO_OPTIMIZE),
                            .arena.heap = heap,
                            .operands.heap = heap,
                            .scratch.heap = heap};
    ge_status status = graph ? compile_graph(&compiler, graph) : compile_module(&compiler);
    ge_release_specializations(&compiler);
    ge_arena_clear(&compiler.arena);
    ge_arena_clear(&compiler.operands);
    ge_arena_clear(&compiler.scratch);
    if (status != GE_OK) {
        ge_program_destroy(*program);
        *program = NULL;
    }
    return status;
}

ge_status ge_program_compile(ge_module *module, const ge_compile_options *options,
                             ge_program **program) {
    return compile(module, NULL, options, program);
}

ge_status ge_program_compile_graph(const ge_graph *graph, uint32_t flags, ge_program **program) {
    return compile(graph->module, graph, &(ge_compile_options){.model.flags = flags}, program);
}

void ge_program_destroy(ge_program *program) {
    if (!program) {
        return;
    }
    for (int32_t i = program->cleanups.count; i-- > 0;) {
        if (program->cleanups.items[i].destroy) {
            program->cleanups.items[i].destroy(program->cleanups.items[i].state);
        }
    }
    for (int32_t i = 0; i < program->graphs.count; i++) {
        ge_graph_destroy(program->graphs.items[i]);
    }
    ge_arena_clear(&program->weights);
    ge_arena_clear(&program->arena);
    ge_heap_free(program->module->heap, program, sizeof *program);
}
