/* Checks plans by brute force, with none of the planner's reasoning: whatever the schedule, no step
 * may write over a value between its making and its last read. */
#include "../fixture.h"

#include "plan/plan.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct span {
    int32_t storage;
    size_t start, end;
} span;

typedef struct checker {
    const ge_plan *plan;
    int32_t count; /* the steps, and one more that reads the outputs at the end */
    bool *before;  /* [a * count + b]: a has ended before b starts */
    span *spans;   /* by slot */
} checker;

static void destroy_plan(void *plan) {
    ge_plan_destroy(plan);
}

static ge_plan *plan_of(ge_engine *engine, const char *graph, int64_t length, int32_t threads) {
    const ge_model *model = model_of(engine, graph, GE_MODEL_NO_OPTIMIZE);
    ge_tensor x = {.type = GE_INT32, .rank = 1, .shape = {length}};
    ge_plan *plan = NULL;
    ge_error error;
    ASSERT_OK(ge_plan_create(&engine->heap, model->program->graphs.items[0],
                             (const ge_tensor *[]){&x, NULL}, threads, NULL, &plan, &error));
    test_defer(destroy_plan, plan);
    return plan;
}

static void add_order(checker *self, int32_t earlier, int32_t later) {
    for (int32_t a = 0; a <= earlier; a++) {
        self->before[a * self->count + later] |=
            a == earlier || self->before[a * self->count + earlier];
    }
}

static checker make_checker(const ge_plan *plan) {
    int32_t count = plan->step_count + 1;
    checker self = {plan, count, test_tensor(GE_BOOL, SHAPE(count, count), NULL).data,
                    test_tensor(GE_UINT8, SHAPE(plan->slot_count, sizeof(span)), NULL).data};
    const ge_schedule *schedule = plan->schedule;
    for (int32_t s = 0; s < plan->step_count; s++) {
        self.before[s * count + plan->step_count] = true;
        if (!schedule && s > 0) {
            add_order(&self, s - 1, s);
        }
        for (int32_t e = schedule ? schedule->first_edges[s] : 0;
             schedule && e < schedule->first_edges[s + 1]; e++) {
            add_order(&self, schedule->predecessors[e], s);
        }
    }
    for (int32_t i = 0; i < plan->storage_count; i++) {
        for (int32_t j = 0; j < plan->storages[i].member_count; j++) {
            ge_member member = plan->storages[i].members[j];
            size_t end = member.offset + ge_tensor_bytes(&plan->tensors[member.slot]);
            self.spans[member.slot] = (span){i, member.offset, end};
        }
    }
    return self;
}

static bool precedes(const checker *self, int32_t a, int32_t b) {
    return self->before[a * self->count + b];
}

static span operand(const checker *self, int32_t position) {
    return self->spans[self->plan->operand_slots[position]];
}

static bool overlap(span a, span b) {
    return a.storage == b.storage && a.start < b.end && b.start < a.end && a.start < a.end &&
           b.start < b.end;
}

static bool is_op(const ge_step *step, const char *op) {
    return strcmp(ge_node_op(step->node), op) == 0;
}

static span scratch(const checker *self, const ge_step *step) {
    span out = operand(self, step->outputs);
    size_t bytes = is_op(step, "test.Mix") ? out.end - out.start : 0;
    return (span){GE_ARENA, step->scratch, step->scratch + bytes};
}

/* Half and Join write only the pieces that are not in place already. */
static bool writes(const checker *self, const ge_step *step, span value) {
    span out = operand(self, step->outputs);
    if (is_op(step, "test.Mix")) {
        return overlap(out, value) || overlap(scratch(self, step), value);
    }
    size_t at = out.start;
    for (int32_t i = 0; i < step->in_count && at < out.end; i++) {
        span in = operand(self, step->inputs + i);
        in.start += ge_node_int(step->node, "second") ? out.end - out.start : 0;
        span piece = {out.storage, at,
                      at + (in.end - in.start) < out.end ? at + (in.end - in.start) : out.end};
        if ((in.storage != piece.storage || in.start != piece.start) && overlap(piece, value)) {
            return true;
        }
        at = piece.end;
    }
    return false;
}

/* `may_overwrite` says that the reader can work in place on this operand. */
static bool is_safe(const checker *self, span value, int32_t producer, int32_t reader,
                    bool may_overwrite) {
    if (value.end > self->plan->storages[value.storage].bytes ||
        (producer >= 0 && producer != reader && !precedes(self, producer, reader))) {
        return false;
    }
    for (int32_t w = 0; w < self->plan->step_count; w++) {
        bool is_harmless = w == producer || (producer >= 0 && precedes(self, w, producer)) ||
                           precedes(self, reader, w) || (w == reader && may_overwrite);
        if (!is_harmless && writes(self, &self->plan->steps[w], value)) {
            return false;
        }
    }
    return true;
}

static int32_t producer_of(const ge_plan *plan, int32_t position) {
    int32_t s = plan->step_count - 1;
    while (s >= 0 && plan->operands[plan->steps[s].outputs] != plan->operands[position]) {
        s--;
    }
    return s;
}

static bool is_sound(const ge_plan *plan) {
    checker self = make_checker(plan);
    bool ok = true;
    for (int32_t s = 0; s < plan->step_count; s++) {
        const ge_step *step = &plan->steps[s];
        span out = operand(&self, step->outputs);
        ok &= is_safe(&self, out, s, s, false) &&
              is_safe(&self, scratch(&self, step), s, s, false) &&
              !overlap(out, scratch(&self, step));
        for (int32_t i = 0; i < step->in_count; i++) {
            span in = operand(&self, step->inputs + i);
            bool is_in_place = is_op(step, "test.Mix") && i < 2 && in.storage == out.storage &&
                               in.start == out.start && in.end == out.end &&
                               plan->storages[in.storage].kind != GE_STORAGE_INPUT;
            ok &= is_safe(&self, in, producer_of(plan, step->inputs + i), s, is_in_place);
        }
    }
    for (int32_t i = plan->results; i < plan->operand_count; i++) {
        ok &= is_safe(&self, operand(&self, i), producer_of(plan, i), plan->step_count, false);
    }
    return ok;
}

static size_t arena_bytes(const ge_plan *plan) {
    return plan->task_scratch;
}

/* Large tensors take the arena over its budget, so that the planner must add order. */
Test(plan, random_plans_are_sound_under_any_schedule) {
    ge_engine *engine = logged_engine(1, 0);
    for (uint64_t seed = 0; seed < 90; seed++) {
        int32_t scale = seed % 2 ? 1 : 20000;
        const char *graph = random_graph(seed, seed % 15 ? 60 : 400, scale, false);
        cr_assert(is_sound(plan_of(engine, graph, 64 * scale, 1 + seed % 3)), "seed %d", (int)seed);
    }
}

/* `count` chains of three Mix nodes, whose first two are as long as `x`. */
static const char *branches(int32_t count) {
    const char *nodes = "";
    const char *ends = "";
    for (int32_t i = 0; i < count; i++) {
        nodes = test_format("%s{op: test.Mix, in: x, out: a%d, salt: %d},"
                            "{op: test.Mix, in: [x, x, a%d], out: b%d},"
                            "{op: test.Mix, in: b%d, out: c%d, length: 4},",
                            nodes, i, i, i, i, i, i);
        ends = test_format("%sc%d,", ends, i);
    }
    return test_format("nodes: [%s{op: test.Join, in: [%s], out: y}]\noutputs: [y]", nodes, ends);
}

Test(plan, the_checker_refuses_reuse_that_holds_only_in_one_order) {
    ge_engine *engine = logged_engine(1, 0);
    ge_plan *serial = plan_of(engine, branches(2), 1000, 1);
    ge_plan *parallel = plan_of(engine, branches(2), 1000, 2);
    cr_assert(is_sound(serial) && is_sound(parallel));
    serial->schedule = parallel->schedule;
    cr_assert_not(is_sound(serial));
}

Test(plan, many_large_branches_share_memory_by_added_order) {
    ge_engine *engine = logged_engine(2, 0);
    const size_t tensor = 4 << 20;
    ge_plan *plan = plan_of(engine, branches(150), tensor / 4, 2);
    cr_assert(is_sound(plan));
    cr_assert_leq(arena_bytes(plan), 9 * tensor);
    cr_assert(plan->schedule->is_parallel);
}

/* On two threads each of a fan's nodes also has scratch of its own. */
Test(plan, wide_fans_reuse_the_memory_of_earlier_fans) {
    enum { WIDTH = 1100 };
    char *graph = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&graph, &size);
    fputs("outputs: [j3]\nnodes: [{op: test.Mix, in: x, out: j0}", text);
    for (int32_t fan = 0; fan < 3; fan++) {
        for (int32_t i = 0; i < WIDTH; i++) {
            fprintf(text, ",{op: test.Mix, in: j%d, out: v%d_%d}", fan, fan, i);
        }
        fprintf(text, ",{op: test.Mix, out: j%d, in: [", fan + 1);
        for (int32_t i = 0; i < WIDTH; i++) {
            fprintf(text, "v%d_%d,", fan, i);
        }
        fputs("]}", text);
    }
    fputs("]", text);
    fclose(text);
    test_defer(free, graph);
    ge_engine *engine = logged_engine(1, 0);
    cr_assert_leq(arena_bytes(plan_of(engine, graph, 256, 1)), (WIDTH + 4) * 1024);
    cr_assert_leq(arena_bytes(plan_of(engine, graph, 256, 2)), 5 * WIDTH * 1024);
}

Test(plan, views_parts_and_work_in_place_take_no_memory_of_their_own) {
    const char *graph = "nodes:\n"
                        "- {op: test.Half, in: x, out: low}\n"
                        "- {op: test.Half, in: x, out: high, second: 1}\n"
                        "- {op: test.Mix, in: low, out: a}\n"
                        "- {op: test.Mix, in: a, out: b}\n"
                        "- {op: test.Mix, in: [high, b], out: c, length: 512}\n"
                        "- {op: test.Join, in: [b, c], out: joined}\n"
                        "- {op: test.Mix, in: joined, out: y}\n"
                        "outputs: [y]";
    for (int32_t threads = 1; threads <= 2; threads++) {
        ge_plan *plan = plan_of(logged_engine(1, 0), graph, 2048, threads);
        cr_assert(is_sound(plan));
        cr_assert_eq(arena_bytes(plan), 1536 * 4, "only the largest scratch is in the arena");
        cr_assert_eq(plan->storage_count, GE_FIXED_STORAGES + 3, "two inputs and the output");
    }
}

Test(plan, what_follows_from_shapes_is_computed_once) {
    ge_plan *plan = plan_of(logged_engine(1, 0),
                            "nodes:\n"
                            "- {op: Shape, in: x, out: shape}\n"
                            "- {op: Concat, in: [shape, shape], out: square, axis: 0}\n"
                            "- {op: Expand, in: [x, square], out: y}\n"
                            "outputs: [y]",
                            7, 1);
    cr_assert_eq(plan->step_count, 1);
    cr_assert_eq(plan->steps[0].kind, GE_STEP_PLAIN);
    cr_assert_eq(ge_tensor_count(plan->operands[plan->results]), 49);
}

Test(plan, a_branch_that_follows_from_shapes_leaves_later_steps_static) {
    const char *graph =
        "nodes:\n"
        "- {op: Size, in: x, out: size}\n"
        "- {op: Cast, in: size, out: is_filled, to: bool}\n"
        "- {op: Partial, graph: halve, in: x, out: p}\n"
        "- {op: Partial, graph: fill, in: x, out: q}\n"
        "- {op: Switch, in: [is_filled, p, q], out: chosen}\n"
        "- {op: Call, in: chosen, out: a}\n"
        "- {op: test.Mix, in: a, out: y}\n"
        "outputs: [y]\n"
        "subgraphs:\n"
        "  halve: {inputs: [x], nodes: [{op: test.Half, in: x, out: y}], outputs: [y]}\n"
        "  fill: {inputs: [x], outputs: [y],\n"
        "         nodes: [{op: test.Mix, in: x, out: y, length: 3}]}";
    ge_engine *engine = logged_engine(1, 0);
    for (int64_t length = 0; length <= 100; length += 100) {
        ge_plan *plan = plan_of(engine, graph, length, 1);
        cr_assert_neq(plan->steps[plan->step_count - 1].kind, GE_STEP_DYNAMIC);
        cr_assert_eq(ge_tensor_count(plan->operands[plan->results]), length ? 50 : 3);
        ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
        set_inputs(want, 1, length, 0);
        run_both(session_of(engine, graph, length, 0), want);
    }
}

Test(plan, a_model_states_its_planned_memory_if_its_shapes_are_fixed) {
    ge_engine *engine = logged_engine(1, 0);
    const char *rest = "nodes: [{op: test.Mix, in: x, out: y}]\noutputs: [y]";
    size_t bytes = 0;
    cr_assert_eq(ge_model_planned_bytes(model_of(engine, rest, 0), &bytes, NULL), GE_UNSUPPORTED);
    ge_model *fixed = test_model(
        engine, test_format("gengine: 1\ninputs: {x: {type: int32, shape: [1024]}}\n%s", rest), 0);
    cr_assert_eq(ge_model_planned_bytes(fixed, &bytes, NULL), GE_OK);
    cr_assert_eq(bytes, 4096 + 4096 + 64, "the output, the scratch and one task's scratch");
}
