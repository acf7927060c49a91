/* Makes a plan by running the planner's stages in order. */
#include "planner.h"

void *ge_planner_allocate(ge_planner *self, size_t count, size_t item_size) {
    void *memory = ge_arena_allocate(&self->plan->memory, count, item_size);
    self->lacks_memory |= !memory;
    return memory;
}

void *ge_planner_temporary(ge_planner *self, size_t count, size_t item_size) {
    void *memory = ge_arena_allocate(&self->temporary, count, item_size);
    self->lacks_memory |= !memory;
    return memory;
}

void ge_planner_append(ge_planner *self, ge_step_list *list, int32_t step) {
    if (list->count > 0 && self->entries.items[list->last].step == step) {
        return;
    }
    int32_t entry = self->entries.count;
    if (!GE_PUSH(&self->temporary, &self->entries, (ge_entry){step, 0})) {
        self->lacks_memory = true;
        return;
    }
    *(list->count++ > 0 ? &self->entries.items[list->last].next : &list->first) = entry;
    list->last = entry;
}

static ge_status do_nothing(ge_call *call) {
    (void)call;
    return GE_OK;
}

static void finish_steps(ge_planner *self) {
    ge_plan *plan = self->plan;
    for (int32_t s = 0; s < plan->step_count + plan->has_tail; s++) {
        ge_step *step = &plan->steps[s];
        ge_step_info *info = &self->infos[s];
        step->scratch = info->scratch >= 0 ? self->buffers[info->scratch].offset : 0;
        if (step->kind == GE_STEP_CALL) {
            ge_planner_find_fast_paths(self, s);
        } else if (step->kind != GE_STEP_DYNAMIC && !step->run) {
            step->run = do_nothing;
            info->cost_ns = 1;
        }
        step->is_impure = step->node && !step->node->region && step->node->schema->has_effects;
        plan->has_impure_steps |= step->is_impure;
    }
    plan->frames =
        ge_arena_aligned(&plan->memory, sizeof(ge_free_list) * GE_FREE_LIST_STRIDE * self->threads);
    self->lacks_memory |= !plan->frames;
}

static void make_schedule(ge_planner *self) {
    ge_plan *plan = self->plan;
    if (self->threads == 1) {
        return;
    }
    size_t edges = 0;
    for (int32_t s = 0; s < plan->step_count; s++) {
        edges += (size_t)self->infos[s].predecessors.count;
    }
    plan->schedule = ge_schedule_create(&plan->memory, plan->step_count, edges, self->threads);
    if (!plan->schedule) {
        self->lacks_memory = true;
        return;
    }
    for (int32_t s = 0; s < plan->step_count; s++) {
        const ge_step_info *info = &self->infos[s];
        ge_schedule_add_step(plan->schedule, info->cost_ns);
        for (int32_t at = info->predecessors.first; at; at = self->entries.items[at].next) {
            ge_schedule_add_edge(plan->schedule, self->entries.items[at].step);
        }
    }
    ge_schedule_update(plan->schedule);
}

static ge_status run_stages(ge_planner *self, const ge_tensor *const *inputs) {
    static void (*const stages[])(ge_planner *) = {
        ge_planner_alias, ge_planner_place, ge_planner_make_storages, finish_steps, make_schedule};
    GE_TRY(ge_planner_make_steps(self, inputs));
    ge_planner_append(self, &(ge_step_list){0}, 0); /* takes up entry 0 */
    for (size_t i = 0; !self->lacks_memory && i < GE_COUNT_OF(stages); i++) {
        stages[i](self);
    }
    return self->lacks_memory ? ge_heap_fail(self->temporary.heap, self->error) : GE_OK;
}

ge_status ge_plan_create(ge_heap *heap, const ge_graph *graph, const ge_tensor *const *inputs,
                         int32_t threads, ge_session_contexts *contexts, ge_plan **plan,
                         ge_error *error) {
    ge_arena memory = {.heap = heap};
    *plan = ge_arena_allocate(&memory, 1, sizeof **plan);
    if (!*plan) {
        return ge_heap_fail(heap, error);
    }
    **plan = (ge_plan){.graph = graph, .memory = memory};
    ge_planner self = {.plan = *plan,
                       .threads = threads,
                       .contexts = contexts,
                       .error = error,
                       .temporary.heap = heap};
    ge_status status = run_stages(&self, inputs);
    ge_arena_clear(&self.temporary);
    if (status != GE_OK) {
        ge_plan_destroy(*plan);
        *plan = NULL;
    }
    return status;
}

void ge_plan_destroy(ge_plan *plan) {
    ge_arena_clear(&plan->memory);
}

size_t ge_plan_bytes(const ge_plan *plan) {
    size_t bytes = 0;
    for (int32_t i = 0; i < plan->storage_count; i++) {
        bytes = ge_size_add(
            bytes, plan->storages[i].kind == GE_STORAGE_INPUT ? 0 : plan->storages[i].bytes);
    }
    return bytes;
}
