/* The tuned Transpose, for every type: a batch of matrix transposes whose elements are the runs
 * that stay together. */
#include "layout.h"
#include "loops/tasks.h"

/* A block has this many elements, and is square if the matrix allows. */
enum { BLOCK_SIDE = 64, BLOCK_ELEMENTS = BLOCK_SIDE * BLOCK_SIDE };

/* Steps count elements. */
typedef struct walk_axis {
    int64_t count, in_step, out_step;
} walk_axis;

typedef struct transposition {
    size_t element_bytes;
    walk_axis rows, columns; /* contiguous in the output, and in the input */
    int64_t block_rows, block_columns;
    /* The other axes, and then the blocks along those two. */
    walk_axis outer[GE_MAX_RANK];
    int32_t outer_count;
    int64_t blocks, tasks;
} transposition;

/* Lists the output's axes that are longer than 1, joining those that stay neighbours. */
static int32_t simplify(const ge_call *call, walk_axis *axes) {
    const ge_tensor *x = call->in[0];
    int32_t stated, count = 0;
    const int64_t *order = ge_node_ints(call->node, "perm", &stated);
    int64_t out_step = ge_tensor_count(x);
    for (int32_t i = 0; i < x->rank; i++) {
        int64_t from = !stated ? x->rank - 1 - i : order[i] < 0 ? order[i] + x->rank : order[i];
        out_step /= x->shape[from];
        walk_axis axis = {x->shape[from], ge_count_axes(x, (int32_t)from + 1, x->rank), out_step};
        if (axis.count > 1 && count > 0 && axes[count - 1].in_step == axis.count * axis.in_step) {
            axis.count *= axes[--count].count;
        }
        if (axis.count > 1) {
            axes[count++] = axis;
        }
    }
    return count;
}

static walk_axis blocks_along(walk_axis axis, int64_t block) {
    return (walk_axis){ge_ceil_div(axis.count, block), axis.in_step * block, axis.out_step * block};
}

static void plan_blocks(transposition *plan, walk_axis *axes, int32_t count) {
    int64_t run = axes[count - 1].in_step == 1 ? axes[--count].count : 1;
    plan->element_bytes *= run;
    for (int32_t i = 0; i < count; i++) {
        walk_axis axis = {axes[i].count, axes[i].in_step / run, axes[i].out_step / run};
        *(axis.out_step == 1  ? &plan->rows
          : axis.in_step == 1 ? &plan->columns
                              : &plan->outer[plan->outer_count++]) = axis;
    }
    int64_t elements = ge_max(BLOCK_ELEMENTS / (plan->element_bytes == 8 ? 4 : run), BLOCK_SIDE);
    int64_t side = plan->element_bytes == 8 ? BLOCK_SIDE / 2 : BLOCK_SIDE;
    plan->block_rows = elements / ge_min(plan->columns.count, side);
    plan->block_columns = elements / ge_min(plan->rows.count, plan->block_rows);
    plan->outer[plan->outer_count++] = blocks_along(plan->columns, plan->block_columns);
    plan->outer[plan->outer_count++] = blocks_along(plan->rows, plan->block_rows);
    plan->blocks = 1;
    for (int32_t i = 0; i < plan->outer_count; i++) {
        plan->blocks *= plan->outer[i].count;
    }
}

static ge_status run_copy(ge_call *call) {
    memmove(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    walk_axis axes[GE_MAX_RANK];
    int32_t count = simplify(call, axes);
    setup->cost_ns = 20 + (double)ge_tensor_count(call->in[0]) / 4;
    if (count <= 1) {
        ge_call_alias(call, GE_ALIAS_VIEW, 0, 0, 0);
        setup->run = run_copy;
        return GE_OK;
    }
    transposition plan = {.element_bytes = ge_type_size(call->in[0]->type)};
    plan_blocks(&plan, axes, count);
    plan.tasks = cpu_task_count(call->threads, setup->cost_ns);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Where it is inlined `size` is a constant, and the copy one instruction. */
static inline __attribute__((always_inline)) void move_elements(const transposition *plan,
                                                                size_t size, int64_t rows,
                                                                int64_t columns, const char *in,
                                                                char *out) {
    size_t in_step = plan->rows.in_step * size, out_step = plan->columns.out_step * size;
    for (int64_t j = 0; j < columns && rows >= columns; j++) {
        for (int64_t i = 0; i < rows; i++) {
            memcpy(out + j * out_step + i * size, in + i * in_step + j * size, size);
        }
    }
    for (int64_t i = 0; i < rows && rows < columns; i++) {
        for (int64_t j = 0; j < columns; j++) {
            memcpy(out + j * out_step + i * size, in + i * in_step + j * size, size);
        }
    }
}

static void move_block(const ge_call *call, int64_t rows, int64_t columns, const void *in,
                       void *out) {
    const transposition *plan = call->prepared;
    const cpu_shuffle_kernels *shuffle = cpu_kernels_of(call)->shuffle;
    if (shuffle && plan->element_bytes == ge_type_size(call->in[0]->type) &&
        plan->element_bytes <= 4 &&
        shuffle->transpose(&(cpu_shuffle){(int64_t)plan->element_bytes, rows, columns,
                                          plan->rows.in_step, plan->columns.out_step, in, out})) {
        return;
    }
    if (plan->element_bytes == 4 && ge_type_size(call->in[0]->type) == 4) {
        cpu_kernels_of(call)->transpose->transpose(rows, columns, in, plan->rows.in_step, out,
                                                   plan->columns.out_step);
    } else if (plan->element_bytes == 1) {
        move_elements(plan, 1, rows, columns, in, out);
    } else if (plan->element_bytes == 2) {
        move_elements(plan, 2, rows, columns, in, out);
    } else if (plan->element_bytes == 8) {
        move_elements(plan, 8, rows, columns, in, out);
    } else {
        move_elements(plan, plan->element_bytes, rows, columns, in, out);
    }
}

static void move_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const transposition *plan = context;
    int32_t last = plan->outer_count - 1;
    int64_t place[GE_MAX_RANK] = {0};
    for (int64_t axis = last, rest = first; axis >= 0; rest /= plan->outer[axis--].count) {
        place[axis] = rest % plan->outer[axis].count;
    }
    for (int64_t block = first; block < end; block++) {
        int64_t in = 0, out = 0;
        for (int32_t axis = 0; axis <= last; axis++) {
            in += place[axis] * plan->outer[axis].in_step;
            out += place[axis] * plan->outer[axis].out_step;
        }
        int64_t rows = plan->rows.count - place[last] * plan->block_rows;
        int64_t columns = plan->columns.count - place[last - 1] * plan->block_columns;
        move_block(call, ge_min(rows, plan->block_rows), ge_min(columns, plan->block_columns),
                   (const char *)call->in[0]->data + in * plan->element_bytes,
                   (char *)call->out[0]->data + out * plan->element_bytes);
        for (int32_t axis = last; axis >= 0 && ++place[axis] == plan->outer[axis].count; axis--) {
            place[axis] = 0;
        }
        if ((block % 256 == 255 || plan->element_bytes > 1024) && ge_call_cancelled(call)) {
            return;
        }
    }
}

static ge_status run(ge_call *call) {
    const transposition *plan = call->prepared;
    ge_parallel_ranges(call, plan->blocks, 1, plan->tasks, move_blocks, plan);
    return GE_OK;
}

const ge_phases cpu_transpose_kernel = {.prepare = prepare, .run = run};
