/* Runs a Map: hands out its rows, calls the graph on each, and stacks the results. */
#include "map.h"
#include "control_flow.h"
#include "kernel/map.h"

/* Less work than this is done before another core has started on it. */
#define WORTH_SHARING_NS 10000.0F
/* Deeper Maps run their rows in turn, which bounds ge_row_is_abandoned. */
#define MOST_NESTING 8

/* The Map's operands outlast all of its rows. */
static const ge_owner borrowed = {NULL, GE_LIVES_IN_CALLER};

bool ge_row_is_abandoned(const ge_row_cursor *scope) {
    while (scope &&
           scope->row < atomic_load_explicit(&scope->map->failed_row, memory_order_relaxed)) {
        scope = scope->map->at.frame->scope;
    }
    return scope != NULL;
}

static const ge_step *step_at(ge_continuation at) {
    return &at.frame->plan->steps[at.step];
}

/* -- Results -- */

static ge_status allocate_result(ge_thread *thread, ge_continuation at, int32_t index,
                                 const ge_tensor *stacked) {
    ge_call_frame *frame = at.frame;
    int32_t slot = frame->plan->operand_slots[step_at(at)->outputs + index];
    int32_t storage = frame->plan->slot_storages[slot];
    ge_status status = ge_slot_check(frame->plan, slot, stacked, &thread->error);
    if (status == GE_OK && storage != GE_LOCAL) {
        frame->tensors[slot] = *stacked;
        status = ge_storage_allocate(thread, frame, storage, ge_tensor_bytes(stacked));
    }
    return status == GE_OK ? GE_OK : ge_node_failed(step_at(at)->node, status, &thread->error);
}

/* Allocates the results whose shapes are known before any row has run, until one is not. */
static ge_status allocate_results(ge_thread *thread, ge_continuation at, bool *has_all) {
    const ge_step *step = step_at(at);
    const ge_tensor *const *in = (const ge_tensor *const *)at.frame->operands + step->inputs;
    *has_all = true;
    for (int32_t i = 0; *has_all && i < step->out_count; i++) {
        ge_tensor stacked;
        GE_TRY(ge_map_infer(step->node, in, i, &stacked, &thread->error));
        *has_all = ge_tensor_count(&stacked) >= 0;
        GE_TRY(*has_all ? allocate_result(thread, at, i, &stacked) : GE_OK);
    }
    return GE_OK;
}

static void find_targets(ge_map_run *map) {
    for (int32_t i = 0; i < map->target_count; i++) {
        const ge_tensor *stacked = map->at.frame->operands[step_at(map->at)->outputs + i];
        map->targets[i] = (ge_rows){stacked->data, ge_tensor_bytes(stacked) / (size_t)map->rows};
    }
    map->has_targets = true;
}

static inline void copy_results(const ge_map_run *map, const ge_call_frame *frame, int64_t row) {
    ge_tensor *const *result = frame->operands + frame->plan->results;
    for (const ge_rows *target = map->targets, *end = target + map->target_count; target < end;
         target++, result++) {
        ge_copy_small(target->data + row * target->bytes, (*result)->data, target->bytes);
    }
}

static ge_status take_results(ge_thread *thread, ge_row_cursor *cursor,
                              const ge_call_frame *frame) {
    ge_map_run *map = cursor->map;
    const ge_step *step = step_at(map->at);
    ge_tensor *const *results = frame->operands + frame->plan->results;
    if (!map->has_targets) {
        for (int32_t i = 0; i < map->target_count; i++) {
            ge_tensor stacked;
            GE_TRY(ge_map_stack(step->node, results[i], map->rows, &stacked, &thread->error));
            GE_TRY(allocate_result(thread, map->at, i, &stacked));
        }
        find_targets(map);
    }
    for (int32_t i = 0; i < map->target_count; i++) {
        GE_TRY(ge_map_check_row(i, results[i], map->at.frame->operands[step->outputs + i],
                                &thread->error));
    }
    copy_results(map, frame, cursor->row);
    cursor->reuses_frame = map->reuses_frame;
    return GE_OK;
}

/* -- Cursors -- */

/* Takes a share of what is left, so that claims are few and the last ones are small. */
static bool claim(ge_row_cursor *cursor) {
    ge_map_run *map = cursor->map;
    int64_t left = map->rows - atomic_load_explicit(&map->next_row, memory_order_relaxed);
    int64_t size = map->cursor_count == 1 ? left : left / (8 * (int64_t)map->cursor_count);
    size = ge_max(size, 1);
    cursor->row = atomic_fetch_add_explicit(&map->next_row, size, memory_order_relaxed);
    cursor->end = ge_min(cursor->row + size, map->rows);
    return cursor->row < cursor->end;
}

static void open_row_zero(ge_thread *thread, ge_map_run *map) {
    for (ge_job *job = ge_latch_open(&map->row_zero), *next = NULL; job; job = next) {
        next = job->next;
        ge_thread_push(thread, job, GE_UNKNOWN_COST_NS, false);
    }
}

/* Each decrement releases this cursor's rows, and the last acquires all the others'. A thread that
 * is not the last must not touch the Map or the session again. */
static ge_continuation finish_cursor(ge_thread *thread, ge_map_run *map) {
    if (atomic_fetch_sub_explicit(&map->cursors_left, 1, memory_order_acq_rel) > 1) {
        return ge_nowhere;
    }
    if (atomic_load_explicit(&map->failed_row, memory_order_relaxed) < map->rows) {
        ge_thread_raise(thread, &map->error, map->at.frame->scope);
    }
    ge_continuation next = ge_call_return(thread, map->at, map->called_ns);
    ge_block_release(thread->executor->blocks, thread->index, map->block);
    return next;
}

static inline void point_at_row(ge_thread *thread, const ge_map_run *map, ge_call_frame *frame,
                                int64_t row) {
    for (int32_t i = 0; i < map->source_count; i++) {
        ge_rows source = map->sources[i];
        char *data = source.data + row * source.bytes;
        int32_t storage = frame->plan->slot_storages[i];
        if (storage == GE_LOCAL) {
            ge_copy_small(frame->tensors[i].data, data, source.bytes);
        } else {
            ge_storage_attach(thread, frame, storage, data, borrowed);
        }
    }
}

/* Calls the cursor's row, or if it has none the first that it can claim. */
static ge_continuation start_row(ge_thread *thread, ge_row_cursor *cursor) {
    ge_map_run *map = cursor->map;
    ge_call_frame *caller = map->at.frame;
    ge_row_cursor *scope = map->cursor_count > 1 ? cursor : caller->scope;
    bool has_row = cursor->row < cursor->end || claim(cursor);
    bool goes_on = has_row && !ge_call_should_stop(thread->executor->run, scope);
    ge_call_frame *frame = goes_on ? ge_call_frame_take(thread, map->plan) : NULL;
    if (goes_on && !frame) {
        ge_thread_fail(thread, ge_heap_fail(thread->executor->run->heap, &thread->error), caller);
    }
    if (!frame) {
        if (cursor->row == 0) {
            open_row_zero(thread, map);
        }
        return finish_cursor(thread, map);
    }
    frame->caller = map->at;
    frame->tail_call = NULL;
    frame->cursor = cursor;
    frame->scope = scope;
    frame->depth = caller->depth + 1;
    frame->called_ns = 0;
    frame->key = ge_key_at(ge_salt_apply(step_at(map->at)->node->salt, caller->key), cursor->row);
    for (int32_t i = 0; i < map->plan->graph->inputs.count; i++) { /* borrowing cannot fail */
        ge_slot_assign(thread, frame, i, &map->arguments[i], borrowed, GE_LIVES_IN_CALLER);
    }
    point_at_row(thread, map, frame, cursor->row);
    return ge_call_enter(thread, frame, GE_OK);
}

ge_continuation ge_map_end_row(ge_thread *thread, ge_call_frame *frame, bool has_results) {
    ge_row_cursor *cursor = frame->cursor;
    ge_map_run *map = cursor->map;
    if (has_results && cursor->row > 0) {
        cursor->finished = frame;
        if (!ge_latch_is_open(&map->row_zero) && ge_latch_wait(&map->row_zero, &cursor->job.job)) {
            return ge_nowhere;
        }
        has_results = map->has_targets;
    }
    ge_status status = has_results ? take_results(thread, cursor, frame) : GE_OK;
    if (status != GE_OK) {
        ge_thread_fail(thread, status, frame);
    }
    ge_call_frame_release(thread, frame);
    if (cursor->row++ == 0) {
        open_row_zero(thread, map);
    }
    return start_row(thread, cursor);
}

bool ge_map_next_row(ge_thread *thread, ge_call_frame *frame) {
    ge_row_cursor *cursor = frame->cursor;
    if (cursor->row + 1 == cursor->end ||
        ge_call_should_stop(thread->executor->run, frame->scope)) {
        return false;
    }
    copy_results(cursor->map, frame, cursor->row++);
    point_at_row(thread, cursor->map, frame, cursor->row);
    return true;
}

static void run_cursor(ge_job *job, ge_worker_slot *worker_slot, bool was_stolen) {
    ge_row_cursor *cursor = (ge_row_cursor *)job;
    ge_thread *thread = ge_job_begin(job, worker_slot, was_stolen);
    ge_trampoline(thread, cursor->finished ? ge_map_end_row(thread, cursor->finished, true)
                                           : start_row(thread, cursor));
}

/* -- The start -- */

static ge_row_cursor *cursors_of(ge_map_run *map) {
    return (ge_row_cursor *)(map + 1);
}

/* NULL if memory ran out. */
static ge_map_run *create(ge_thread *thread, ge_continuation at, int64_t rows) {
    const ge_step *step = step_at(at);
    const ge_branch *branch = step->node->dispatch->branches.items;
    size_t cursors = (size_t)ge_min(thread->executor->thread_count, rows);
    size_t arguments = (size_t)branch->argument_count;
    ge_block *block = ge_block_take(thread->executor->blocks, thread->index,
                                    sizeof(ge_map_run) + cursors * sizeof(ge_row_cursor) +
                                        arguments * sizeof(ge_tensor) +
                                        (arguments + step->out_count) * sizeof(ge_rows));
    if (!block) {
        return NULL;
    }
    ge_map_run *map = memset(block->data, 0, offsetof(ge_map_run, error));
    map->block = block;
    map->at = at;
    map->rows = rows;
    map->called_ns = at.frame->profile ? ge_now_ns() : 0;
    map->arguments = (ge_tensor *)(cursors_of(map) + cursors);
    map->sources = (ge_rows *)(map->arguments + arguments);
    map->targets = map->sources + arguments;
    map->target_count = step->out_count;
    atomic_init(&map->failed_row, INT64_MAX);
    for (int32_t i = 0; i < branch->argument_count; i++) {
        ge_tensor *argument = &map->arguments[i];
        *argument = *at.frame->operands[step->inputs + branch->arguments[i]];
        if (ge_map_slices(step->node, i)) {
            *argument = ge_map_row(argument, &branch->graph->inputs.items[i].port);
            map->sources[map->source_count++] =
                (ge_rows){argument->data, ge_tensor_bytes(argument)};
        }
    }
    return map;
}

static ge_status find_plan(ge_thread *thread, ge_map_run *map) {
    const ge_node *node = step_at(map->at)->node;
    const ge_graph *callee = node->dispatch->branches.items[0].graph;
    GE_TRY(ge_call_check(node, callee, map->at.frame->depth + 1, &thread->error));
    ge_status status = ge_plans_find(thread, map->at.frame->plan->cold[map->at.step].caches, callee,
                                     &(ge_arguments){.tensors = map->arguments}, &map->plan);
    if (status != GE_OK) {
        ge_error_add_call(&thread->error, (ge_call_site){.graph = callee, .caller = node}, 0);
        return status;
    }
    map->reuses_frame =
        !map->plan->has_calls && !map->plan->has_tail && !callee->module->has_random_ops;
    for (int32_t i = GE_FIXED_STORAGES; i < map->plan->storage_count; i++) {
        map->reuses_frame &= map->plan->storages[i].kind != GE_STORAGE_DYNAMIC;
    }
    return GE_OK;
}

/* Calls may loop, and then what was measured of one says little of the next. */
static float estimate(const ge_map_run *map) {
    const ge_plan *plan = map->plan;
    float row_ns = plan->has_calls || plan->has_tail ? GE_UNKNOWN_COST_NS : plan->schedule->work_ns;
    return (row_ns + 5) * (float)(map->rows - 1);
}

static void start_cursors(ge_thread *thread, ge_map_run *map) {
    const ge_row_cursor *outer = map->at.frame->scope;
    map->nesting = outer ? outer->map->nesting + 1 : 1;
    float spare_ns = map->plan->schedule && map->nesting <= MOST_NESTING ? estimate(map) : 0;
    bool is_shared = spare_ns >= WORTH_SHARING_NS && ge_thread_worker_slot(thread, spare_ns) &&
                     ge_worker_backlog(thread->worker_slot) < GE_ENOUGH_BACKLOG;
    int32_t count = is_shared ? (int32_t)ge_min(thread->executor->thread_count, map->rows) : 1;
    map->cursor_count = count;
    atomic_init(&map->cursors_left, count);
    for (int32_t i = 0; i < count; i++) {
        ge_row_cursor *cursor = &cursors_of(map)[i];
        *cursor = (ge_row_cursor){.job = {.job.run = run_cursor, .at = map->at}, .map = map};
        if (i == 0) {
            claim(cursor);
        } else {
            ge_thread_push(thread, &cursor->job.job, spare_ns / (float)(count - 1), false);
        }
    }
}

/* Leaves `*map` NULL if there are no rows. */
static ge_status prepare(ge_thread *thread, ge_continuation at, ge_map_run **map) {
    const ge_step *step = step_at(at);
    int64_t rows = 0;
    bool has_results = false;
    GE_TRY(ge_map_count_rows(step->node,
                             (const ge_tensor *const *)at.frame->operands + step->inputs, &rows,
                             &thread->error));
    GE_TRY(allocate_results(thread, at, &has_results));
    if (rows == 0) {
        return GE_OK;
    }
    *map = create(thread, at, rows);
    if (!*map) {
        return ge_heap_fail(thread->executor->run->heap, &thread->error);
    }
    if (has_results) {
        find_targets(*map);
    }
    ge_latch_reset(&(*map)->row_zero, has_results);
    return find_plan(thread, *map);
}

ge_continuation ge_map_start(ge_thread *thread, ge_continuation at) {
    ge_map_run *map = NULL;
    ge_status status = prepare(thread, at, &map);
    if (status == GE_OK && map) {
        start_cursors(thread, map);
        return start_row(thread, cursors_of(map));
    }
    if (status != GE_OK) {
        ge_thread_fail(thread, status, at.frame);
    }
    ge_block_release(thread->executor->blocks, thread->index, map ? map->block : NULL);
    return ge_call_return(thread, at, 0);
}
