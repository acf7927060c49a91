/* A program's lifetime. */
#include "program.h"

ge_program *ge_program_create(ge_module *module, uint32_t flags) {
    ge_heap *heap = module->heap;
    ge_program *program = ge_heap_zeroed(heap, 1, sizeof *program);
    if (!program) {
        ge_module_fail_memory(module);
        return NULL;
    }
    flags |= flags & GE_MODEL_REFERENCE ? GE_MODEL_NO_OPTIMIZE : 0;
    *program = (ge_program){
        .module = module, .flags = flags, .arena.heap = heap, .kernel_memory.heap = heap};
    return program;
}

void ge_program_destroy(ge_program *program) {
    if (!program) {
        return;
    }
    ge_arena_clear(&program->kernel_memory); /* first, since destructors may read the graphs */
    for (int32_t i = 0; i < program->graphs.count; i++) {
        ge_graph_destroy(program->graphs.items[i]);
    }
    ge_arena_clear(&program->arena);
    ge_heap_free(program->module->heap, program, sizeof *program);
}
