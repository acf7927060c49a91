/* A session's plans: finding one for a call's arguments, and keeping their number bounded. */
#include "base/tensor.h"
#include "step.h"

/* For each graph. The newest few stay whatever their size. */
#define MOST_PLANS 32
#define MOST_BYTES ((size_t)16 << 20)
#define FEWEST_PLANS 4
/* A graph that needs more plans in one run gets one in which the changing inputs are dynamic. */
#define MOST_PLANS_IN_A_RUN 8
#define GROWTHS 3
/* A smaller plan is not worth making again, to give its memory back. */
#define LARGE_PLAN_BYTES ((size_t)512 << 10)

static const ge_tensor *argument(const ge_arguments *arguments, int32_t index) {
    return arguments->positions ? arguments->operands[arguments->positions[index]]
                                : &arguments->tensors[index];
}

static bool takes(const ge_plan *plan, const ge_arguments *arguments) {
    for (int32_t i = 0; i < plan->graph->inputs.count; i++) {
        const ge_tensor *given = argument(arguments, i);
        if (!plan->is_dynamic[i] && given && !ge_tensor_same_shape(&plan->tensors[i], given)) {
            return false;
        }
    }
    return true;
}

static ge_plan *search(ge_plan_list *list, const ge_arguments *arguments) {
    ge_plan *plan = atomic_load_explicit(&list->newest, memory_order_acquire);
    while (plan && !takes(plan, arguments)) {
        plan = plan->next;
    }
    return plan;
}

/* An input that is only passed on or appended to needs no plan for each of its shapes. */
static bool is_read_by_a_kernel(const ge_value *input) {
    for (int32_t i = 0; i < input->uses.count; i++) {
        const ge_node *reader = input->uses.items[i].node;
        if (!reader->dispatch && reader->schema->builtin != GE_BUILTIN_APPEND) {
            return true;
        }
    }
    return false;
}

/* An empty state that only starts a value which is handed on, as a cache does, is about to grow. A
 * plan for its shape would be used once, and would copy it. */
static bool is_empty_cache(const ge_value *input, const ge_tensor *given) {
    if (!input->graph->module->has_state || ge_tensor_count(given) > 0 || input->uses.count != 1 ||
        input->uses.items[0].slot != 0 || input->uses.items[0].node->output_count != 1) {
        return false;
    }
    const ge_value *longer = input->uses.items[0].node->outputs[0];
    bool is_handed_on = longer && longer->output_uses > 0;
    for (int32_t i = 0; longer && i < longer->uses.count; i++) {
        is_handed_on = is_handed_on || longer->uses.items[i].node->dispatch;
    }
    return is_handed_on;
}

/* Whether an input has been larger in each of the last few plans, and now is again. */
static bool keeps_growing(const ge_plan *plan, int32_t input, const ge_tensor *given) {
    for (int32_t i = 0; i < GROWTHS; i++, plan = plan->next) {
        if (!plan || ge_tensor_count(&plan->tensors[input]) >= ge_tensor_count(given)) {
            return false;
        }
        given = &plan->tensors[input];
    }
    return true;
}

/* Whether a tensor is one longer than another along an axis after the first, and otherwise alike.
 */
static bool is_one_longer(const ge_tensor *longer, const ge_tensor *other) {
    int64_t gained = longer->rank == other->rank ? 0 : 2;
    for (int32_t axis = 0; gained < 2 && axis < longer->rank; axis++) {
        int64_t step = longer->shape[axis] - other->shape[axis];
        gained += step == 0 ? 0 : step == 1 && axis > 0 ? 1 : 2;
    }
    return gained == 1;
}

/* Whether the caller is feeding a decoder token by token: for the last few plans each input has
 * either kept its shape, as the new tokens do, or gained a row, as the caches do. */
static bool is_decoding(const ge_plan *newest, const ge_arguments *arguments) {
    bool any_stays = false;
    for (int32_t i = 0; i < newest->graph->inputs.count; i++) {
        const ge_tensor *later = argument(arguments, i);
        const ge_plan *plan = newest;
        bool stays =
            !later || plan->is_dynamic[i] || ge_tensor_same_shape(&plan->tensors[i], later);
        any_stays = any_stays || (stays && !plan->is_dynamic[i] && plan->tensors[i].rank > 0);
        for (int32_t step = 1; !stays && step < GROWTHS; step++, plan = plan->next) {
            if (!plan || !is_one_longer(later, &plan->tensors[i])) {
                return false;
            }
            later = &plan->tensors[i];
        }
    }
    return any_stays;
}

static bool has_had_other_shapes(const ge_plan *newest, int32_t input) {
    const ge_plan *older = newest->next;
    while (older && ge_tensor_same_shape(&older->tensors[input], &newest->tensors[input])) {
        older = older->next;
    }
    return older != NULL;
}

/* Whether the next plan should take any shape for an input, which is now `given`. A state that
 * changes its shape a second time is taken to do so in every run, and an argument of a subgraph
 * that grows from run to run is taken for such a state. */
static bool keeps_changing(const ge_plan_list *list, const ge_plan *newest, int32_t input,
                           const ge_tensor *given, bool is_fed_back) {
    const ge_graph *graph = newest->graph;
    bool is_state = input >= graph->inputs.count - graph->state_count;
    bool may_be_state = graph->index > 0 && graph->module->has_state;
    bool is_in_loop = list->added > MOST_PLANS_IN_A_RUN || is_fed_back;
    if (newest->is_dynamic[input]) {
        return is_state || may_be_state || is_in_loop;
    }
    return !ge_tensor_same_shape(&newest->tensors[input], given) &&
           (is_in_loop || (is_state && has_had_other_shapes(newest, input)) ||
            (may_be_state && keeps_growing(newest, input, given)));
}

static ge_status add(ge_thread *thread, const ge_graph *graph, const ge_arguments *arguments,
                     ge_plan **plan) {
    ge_executor *executor = thread->executor;
    ge_heap *heap = executor->run->heap;
    ge_plan_list *list = &executor->plans[graph->index];
    list->added = list->last_run == executor->run_number ? list->added + 1 : 1;
    list->last_run = executor->run_number;
    ge_plan *newest = atomic_load_explicit(&list->newest, memory_order_relaxed);
    const ge_tensor **inputs = ge_heap_zeroed(heap, graph->inputs.count, sizeof *inputs);
    if (!inputs) {
        return ge_heap_fail(heap, &thread->error);
    }
    bool is_fed_back = newest && is_decoding(newest, arguments);
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_tensor *given = argument(arguments, i);
        const ge_value *input = graph->inputs.items[i].value;
        bool is_exact = given && ge_tensor_count(given) >= 0 && is_read_by_a_kernel(input) &&
                        !is_empty_cache(input, given) &&
                        !(newest && keeps_changing(list, newest, i, given, is_fed_back));
        inputs[i] = is_exact ? given : NULL;
    }
    ge_status status = ge_plan_create(heap, graph, inputs, executor->thread_count,
                                      executor->run->contexts, plan, &thread->error);
    ge_heap_free(heap, inputs, graph->inputs.count * sizeof *inputs);
    if (status == GE_OK) {
        (*plan)->next = newest;
        atomic_store_explicit(&list->newest, *plan, memory_order_release);
        atomic_store_explicit(&executor->needs_maintenance, true, memory_order_relaxed);
    }
    return status;
}

ge_status ge_plans_find(ge_thread *thread, ge_inline_cache *cache, const ge_graph *graph,
                        const ge_arguments *arguments, ge_plan **plan) {
    *plan = atomic_load_explicit(&cache->plan, memory_order_acquire);
    if (*plan && takes(*plan, arguments)) {
        return GE_OK;
    }
    ge_executor *executor = thread->executor;
    ge_status status = GE_OK;
    *plan = search(&executor->plans[graph->index], arguments);
    if (!*plan) {
        pthread_mutex_lock(&executor->lock);
        *plan = search(&executor->plans[graph->index], arguments);
        status = *plan ? GE_OK : add(thread, graph, arguments, plan);
        pthread_mutex_unlock(&executor->lock);
    }
    if (status == GE_OK) {
        atomic_store_explicit(&cache->plan, *plan, memory_order_release);
    }
    return status;
}

static void destroy(ge_executor *executor, ge_plan *plan) {
    ge_call_frames_destroy(executor, plan);
    ge_kernel_caches_destroy(executor->run->heap, plan);
    ge_plan_destroy(plan);
}

/* Iterates over the plans of all graphs. The first comes after NULL, and NULL after the last. */
static ge_plan *next_plan(const ge_executor *executor, const ge_plan *plan) {
    ge_plan *next = plan ? plan->next : NULL;
    int32_t graph = plan ? plan->graph->index + 1 : 0;
    while (!next && graph < executor->program->graphs.count) {
        next = executor->plans[graph++].newest;
    }
    return next;
}

bool ge_plans_reset(ge_executor *executor, const ge_program *program) {
    ge_heap *heap = executor->run->heap;
    if (executor->program) {
        for (ge_plan *plan = next_plan(executor, NULL), *next = NULL; plan; plan = next) {
            next = next_plan(executor, plan);
            destroy(executor, plan);
        }
        ge_heap_free(heap, executor->plans, executor->program->graphs.count * sizeof(ge_plan_list));
    }
    executor->main.plan = NULL;
    executor->plans =
        program ? ge_heap_zeroed(heap, program->graphs.count, sizeof(ge_plan_list)) : NULL;
    executor->program = executor->plans ? program : NULL;
    return executor->program == program;
}

/* Evicts a large plan that was last used before the run `stale`, or else the plan that has been
 * unused for longest, if the list is over its bounds. */
static bool evict(ge_executor *executor, ge_plan_list *list, uint64_t stale) {
    int32_t count = 0;
    size_t bytes = 0;
    ge_plan *newest = list->newest;
    ge_plan **oldest = &newest;
    bool is_stale = false;
    for (ge_plan **at = &newest; *at && !is_stale; at = &(*at)->next) {
        count++;
        bytes += (*at)->memory.total;
        is_stale = (*at)->last_run < stale && (*at)->memory.total > LARGE_PLAN_BYTES;
        oldest = is_stale || (*at)->last_run <= (*oldest)->last_run ? at : oldest;
    }
    ge_plan *victim = *oldest;
    bool is_over = count > FEWEST_PLANS && (count > MOST_PLANS || bytes > MOST_BYTES);
    if (!is_stale && (!is_over || victim->last_run == executor->run_number)) {
        return false;
    }
    *oldest = victim->next;
    list->newest = newest;
    destroy(executor, victim);
    return true;
}

static void clear_inline_caches(ge_plan *plan) {
    for (int32_t s = 0; s < plan->step_count + plan->has_tail; s++) {
        ge_inline_cache *caches = plan->cold[s].caches;
        for (int32_t i = 0; caches && i < plan->steps[s].node->dispatch->branches.count; i++) {
            atomic_store_explicit(&caches[i].plan, NULL, memory_order_relaxed);
        }
    }
}

void ge_plans_maintain(ge_executor *executor, uint64_t stale) {
    executor->needs_maintenance = false;
    bool has_stale_caches = false;
    for (int32_t i = 0; i < executor->program->graphs.count; i++) {
        while (evict(executor, &executor->plans[i], stale)) {
            executor->main.plan = NULL;
            has_stale_caches |= i > 0;
        }
    }
    for (ge_plan *plan = NULL; (plan = next_plan(executor, plan));) {
        if (has_stale_caches) {
            clear_inline_caches(plan);
        }
        if (plan->schedule && plan->schedule->is_stale) {
            ge_schedule_update(plan->schedule);
        }
    }
}

void ge_plans_profile_again(ge_executor *executor) {
    for (ge_plan *plan = NULL; (plan = next_plan(executor, plan));) {
        if (plan->last_run == executor->run_number) {
            plan->schedule->profiles_left = GE_PROFILED_CALLS;
        }
    }
}
