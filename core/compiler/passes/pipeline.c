/* Starts and ends a compilation, and runs the passes that follow delegation. */
#include "passes.h"

ge_status ge_compiler_begin(ge_compiler *compiler, ge_module *module,
                            const ge_compile_options *options) {
    ge_program *program = ge_program_create(module, options->model.flags);
    *compiler = (ge_compiler){.module = module,
                              .program = program,
                              .options = options,
                              .optimizes = program && !(program->flags & GE_MODEL_NO_OPTIMIZE),
                              .arena.heap = module->heap,
                              .operands.heap = module->heap,
                              .scratch.heap = module->heap};
    return program ? GE_OK : module->error.status;
}

ge_status ge_compiler_end(ge_compiler *compiler, ge_status status, ge_program **program) {
    ge_release_specializations(compiler);
    ge_arena_clear(&compiler->arena);
    ge_arena_clear(&compiler->operands);
    ge_arena_clear(&compiler->scratch);
    *program = status == GE_OK ? compiler->program : NULL;
    if (status != GE_OK) {
        ge_program_destroy(compiler->program);
    }
    return status;
}

/* A graph enters a stage at a fixed point, so only that stage's own rewrites can change it. */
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

ge_status ge_finish_program(ge_compiler *compiler) {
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
    return ge_finish_program(compiler);
}

ge_status ge_compile_graph(const ge_graph *graph, uint32_t flags, ge_program **program) {
    ge_compiler compiler;
    ge_compile_options options = {.model.flags = flags};
    GE_TRY(ge_compiler_begin(&compiler, graph->module, &options));
    return ge_compiler_end(&compiler, compile_graph(&compiler, graph), program);
}
