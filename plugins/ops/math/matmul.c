/* Matrix multiplication: Gemm, MatMul, their integer forms, and GroupedMatMul. */
#include "primitives/gemm.h"
#include "primitives/iterator.h"

#define TILE_ROWS 128

/* Y[batch] = alpha * A[batch] B[batch] + beta * C, with steps that allow for transposition. */
typedef struct gemm_plan {
    ge_tensor a_batch, b_batch, y_batch; /* the axes in front of the matrices */
    int64_t rows, columns, depth;
    int64_t a_row_step, a_depth_step, b_depth_step, b_column_step;
    double alpha, beta;
} gemm_plan;

/* The part of one result matrix that a task computes. */
typedef struct tile {
    int64_t a_matrix, b_matrix, y_matrix;
    int64_t first_row, end_row, first_column, columns;
} tile;

static ge_tensor batch_axes(const ge_tensor *matrix) {
    ge_tensor batch = *matrix;
    batch.rank = matrix->rank > 2 ? matrix->rank - 2 : 0;
    return batch;
}

static ge_status mismatch(const ge_call *call, const ge_tensor *a, const ge_tensor *b) {
    return ge_call_fail(call, "matrices of the shapes %s and %s cannot be multiplied%s",
                        GE_SHAPE_TEXT(a), GE_SHAPE_TEXT(b),
                        ge_node_is(call->node, "Gemm") ? " with this transA and transB" : "");
}

static ge_status infer_gemm(ge_call *call) {
    const ge_tensor *a = call->in[0];
    const ge_tensor *b = call->in[1];
    bool trans_a = ge_node_int(call->node, "transA");
    bool trans_b = ge_node_int(call->node, "transB");
    GE_TRY(ops_check_rank(call, a, "A", 2));
    GE_TRY(ops_check_rank(call, b, "B", 2));
    int64_t depth = ge_dimension(a, !trans_a);
    if (!ge_unify_dimension(&depth, ge_dimension(b, trans_b))) {
        return mismatch(call, a, b);
    }
    ge_set_shape(call->out[0], GE_COUNTED(ge_dimension(a, trans_a), ge_dimension(b, !trans_b)));
    return call->in[2] ? ge_check_broadcast(call, call->in[2], call->out[0]) : GE_OK;
}

/* A scale or zero point is one number, or one for each row of A or column of B. The axis that is
 * summed over is `depth_back` from the end of `matrix`. */
static ge_status check_per_line(const ge_call *call, const ge_tensor *operand, const char *name,
                                const ge_tensor *matrix, int32_t depth_back) {
    int64_t count = operand ? ge_tensor_count(operand) : 1;
    if (count < 0 || count == 1 || matrix->rank < 2) {
        return ge_check_scalar(call, operand, name);
    }
    ge_tensor wanted = *matrix;
    wanted.shape[wanted.rank - depth_back] = 1;
    if (operand->rank == 1) {
        return ops_check_shape(call, operand, name,
                               GE_COUNTED(matrix->shape[matrix->rank - 3 + depth_back]));
    }
    return ops_check_shape(call, operand, name, wanted.rank, wanted.shape);
}

static ge_status infer_matmul(ge_call *call) {
    ops_gemm_operands in = ops_find_gemm_operands(call);
    const ge_tensor *a = in.a;
    const ge_tensor *b = in.b;
    int64_t depth = ge_dimension(a, a->rank - 1);
    if (!a->rank || !b->rank ||
        !ge_unify_dimension(&depth, b->shape[b->rank > 1 ? b->rank - 2 : 0])) {
        return mismatch(call, a, b);
    }
    ge_tensor y = batch_axes(a);
    ge_tensor b_batch = batch_axes(b);
    GE_TRY(ge_broadcast(call, &y, &b_batch));
    if (a->rank > 1) {
        y.shape[y.rank++] = a->shape[a->rank - 2];
    }
    if (b->rank > 1) {
        y.shape[y.rank++] = b->shape[b->rank - 1];
    }
    ge_copy_shape(call->out[0], &y);
    GE_TRY(check_per_line(call, in.a_scale, "a_scale", a, 1));
    GE_TRY(check_per_line(call, in.a_zero, "a_zero_point", a, 1));
    GE_TRY(check_per_line(call, in.b_scale, "b_scale", b, 2));
    GE_TRY(check_per_line(call, in.b_zero, "b_zero_point", b, 2));
    GE_TRY(ge_check_scalar(call, in.y_scale, "y_scale"));
    return ge_check_scalar(call, in.y_zero, "y_zero_point");
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    ops_gemm_operands in = ops_find_gemm_operands(call);
    bool is_gemm = ge_node_is(call->node, "Gemm");
    bool trans_a = ge_node_int(call->node, "transA");
    bool trans_b = ge_node_int(call->node, "transB");
    gemm_plan plan = {.a_batch = batch_axes(in.a),
                      .b_batch = batch_axes(in.b),
                      .y_batch = batch_axes(in.a),
                      .rows = in.a->rank > 1 ? in.a->shape[in.a->rank - 2 + trans_a] : 1,
                      .columns = in.b->rank > 1 ? in.b->shape[in.b->rank - 1 - trans_b] : 1,
                      .depth = in.a->shape[in.a->rank - 1 - trans_a],
                      .alpha = is_gemm ? ge_node_float(call->node, "alpha") : 1,
                      .beta = ge_node_float(call->node, "beta")};
    GE_TRY(ge_broadcast(call, &plan.y_batch, &plan.b_batch));
    plan.a_row_step = trans_a ? 1 : plan.depth;
    plan.a_depth_step = trans_a ? plan.rows : 1;
    plan.b_depth_step = trans_b ? 1 : plan.columns;
    plan.b_column_step = trans_b ? plan.depth : 1;
    setup->task_scratch_bytes = ops_double_bytes(plan.depth * GEMM_LANES);
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)plan.depth;
    setup->cost_ns = 100 + setup->flops / 4 + (double)ge_tensor_count(in.b);
    return ge_call_keep(call, &plan, sizeof plan);
}

static tile locate_tile(const gemm_plan *plan, int64_t index) {
    const ge_tensor *batch = &plan->y_batch;
    int64_t across = ge_ceil_div(plan->columns, GEMM_LANES);
    int64_t down = ge_ceil_div(plan->rows, TILE_ROWS);
    tile part = {.y_matrix = index / across / down,
                 .first_row = index / across % down * TILE_ROWS,
                 .first_column = index % across * GEMM_LANES};
    part.end_row = ge_min(part.first_row + TILE_ROWS, plan->rows);
    part.columns = ge_min(plan->columns - part.first_column, GEMM_LANES);
    part.a_matrix =
        ops_broadcast_position(&plan->a_batch, batch->rank, batch->shape, part.y_matrix);
    part.b_matrix =
        ops_broadcast_position(&plan->b_batch, batch->rank, batch->shape, part.y_matrix);
    return part;
}

/* The index in a scale or zero point for one of a matrix's `count` rows or columns. */
static int64_t line_position(const ge_tensor *operand, int64_t matrix, int64_t count,
                             int64_t line) {
    return operand && operand->rank > 1 ? matrix * count + line : line;
}

static int64_t bias_position(const ge_call *call, int64_t position) {
    return ops_broadcast_position(call->in[2], 2, call->out[0]->shape, position);
}

static void pack_columns(const ge_call *call, const ops_gemm_operands *in, const tile *part,
                         double *rows) {
    const gemm_plan *plan = call->prepared;
    double zeros[GEMM_LANES] = {0};
    for (int64_t lane = 0; lane < part->columns; lane++) {
        int64_t column = part->first_column + lane;
        zeros[lane] = ops_load_or(
            in->b_zero, line_position(in->b_zero, part->b_matrix, plan->columns, column), 0);
    }
    int64_t first =
        part->b_matrix * plan->depth * plan->columns + part->first_column * plan->b_column_step;
    GE_FOR_ROWS(call, k, plan->depth, GEMM_LANES) {
        double *lanes = rows + k * GEMM_LANES;
        ops_load_n(call, in->b, first + k * plan->b_depth_step, plan->b_column_step, part->columns,
                   lanes);
        for (int lane = 0; lane < GEMM_LANES; lane++) {
            lanes[lane] = lane < part->columns ? lanes[lane] - zeros[lane] : 0;
        }
    }
}

static void multiply_tile(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const gemm_plan *plan = call->prepared;
    ops_gemm_operands in = ops_find_gemm_operands(call);
    tile part = locate_tile(plan, index);
    pack_columns(call, &in, &part, scratch);
    GE_FOR_ROWS(call, i, part.end_row - part.first_row, 4 * plan->depth) {
        int64_t row = part.first_row + i;
        int64_t first = (part.y_matrix * plan->rows + row) * plan->columns + part.first_column;
        double sums[GEMM_LANES] = {0};
        double zero =
            ops_load_or(in.a_zero, line_position(in.a_zero, part.a_matrix, plan->rows, row), 0);
        ops_accumulate(call, sums, in.a,
                       part.a_matrix * plan->rows * plan->depth + row * plan->a_row_step,
                       plan->a_depth_step, zero, plan->depth, scratch);
        for (int64_t lane = 0; lane < part.columns; lane++) {
            sums[lane] *= plan->alpha;
            if (in.y_scale) {
                int64_t column = part.first_column + lane;
                sums[lane] = ops_requantize(
                    &in, sums[lane], line_position(in.a_scale, part.a_matrix, plan->rows, row),
                    line_position(in.b_scale, part.b_matrix, plan->columns, column));
            } else if (in.bias && plan->beta != 0) {
                sums[lane] += plan->beta * ops_load(in.bias, bias_position(call, first + lane));
            }
        }
        ops_store_n(call, call->out[0], first, 1, part.columns, sums);
    }
}

/* Sums of wide integers do not fit a double. They wrap round. */
static void multiply_wide_tile(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const gemm_plan *plan = call->prepared;
    ops_gemm_operands in = ops_find_gemm_operands(call);
    tile part = locate_tile(plan, index);
    GE_FOR_ROWS(call, i, part.end_row - part.first_row, part.columns * plan->depth) {
        int64_t row = part.first_row + i;
        GE_FOR_ROWS(call, lane, part.columns, plan->depth) {
            int64_t column = part.first_column + lane;
            int64_t a = part.a_matrix * plan->rows * plan->depth + row * plan->a_row_step;
            int64_t b = part.b_matrix * plan->depth * plan->columns + column * plan->b_column_step;
            int64_t y = (part.y_matrix * plan->rows + row) * plan->columns + column;
            uint64_t sum = in.bias ? (uint64_t)ops_load_int(in.bias, bias_position(call, y)) : 0;
            GE_FOR_ELEMENTS(call, k, plan->depth) {
                sum += (uint64_t)ops_load_int(in.a, a + k * plan->a_depth_step) *
                       (uint64_t)ops_load_int(in.b, b + k * plan->b_depth_step);
            }
            ops_store_int(call->out[0], y, (int64_t)sum);
        }
    }
}

static ge_status run(ge_call *call) {
    const gemm_plan *plan = call->prepared;
    ops_gemm_operands in = ops_find_gemm_operands(call);
    bool is_wide = !ge_type_is_float(in.a->type) && ge_type_size(in.a->type) > 1 &&
                   plan->alpha == 1 && (!in.bias || plan->beta == 1);
    int64_t tiles = ge_ceil_div(plan->rows, TILE_ROWS) * ge_ceil_div(plan->columns, GEMM_LANES);
    ge_parallel_for(call, ge_tensor_count(&plan->y_batch) * tiles,
                    is_wide ? multiply_wide_tile : multiply_tile, call);
    return GE_OK;
}

static ge_value *scale_by(ge_graph *graph, ge_value *x, double factor) {
    if (factor == 1) {
        return x;
    }
    ge_value *scalar = ge_emit_scalar(graph, GE_FLOAT64, &factor);
    return GE_EMIT(graph, "Mul", x, GE_EMIT(graph, "CastLike", scalar, x));
}

static ge_value *swap_last_axes(ge_graph *graph, ge_value *x) {
    return ge_emit(graph, "Einsum", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_TEXT("equation", "...ij->...ji")));
}

/* From opset 29 on, A may have any rank. */
static ge_status expand_gemm(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *a = ge_node_input(node, 0);
    ge_value *b = ge_node_input(node, 1);
    ge_value *c = ge_node_input(node, 2);
    int32_t rank = ge_value_tensor(a)->rank;
    double beta = ge_node_float(node, "beta");
    ge_value *y;
    if (rank == 2) {
        y = ge_emit_with(graph, "Gemm", node, GE_INPUTS(a, b, c), GE_NO_ATTRIBUTES);
    } else {
        a = rank != 1 && ge_node_int(node, "transA") ? swap_last_axes(graph, a) : a;
        b = ge_node_int(node, "transB") ? GE_EMIT(graph, "Transpose", b) : b;
        y = GE_EMIT(graph, "MatMul", a, b);
        y = scale_by(graph, y, ge_node_float(node, "alpha"));
        if (c && beta != 0) {
            y = GE_EMIT(graph, "Add", y, scale_by(graph, c, beta));
        }
    }
    return ops_replace(graph, node, y);
}

/* ---- GroupedMatMul ---- */

static ge_status infer_grouped(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *weights = call->in[1];
    bool trans_b = ge_node_int(call->node, "transB");
    int64_t depth = ge_dimension(x, 1);
    int64_t columns = ge_dimension(weights, trans_b ? 1 : 2);
    GE_TRY(ops_check_shape(call, x, "input", GE_COUNTED(GE_UNKNOWN, depth)));
    GE_TRY(ops_check_shape(
        call, weights, "weights",
        GE_COUNTED(GE_UNKNOWN, trans_b ? columns : depth, trans_b ? depth : columns)));
    GE_TRY(
        ops_check_shape(call, call->in[2], "group_indices", GE_COUNTED(x->shape[0], GE_UNKNOWN)));
    GE_TRY(ops_check_shape(call, call->in[3], "bias", GE_COUNTED(weights->shape[0], columns)));
    ge_set_shape(call->out[0], GE_COUNTED(x->shape[0], call->in[2]->shape[1], columns));
    return GE_OK;
}

static void multiply_by_group(void *context, int64_t selection, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const ge_tensor *y = call->out[0];
    bool trans_b = ge_node_int(call->node, "transB");
    int64_t depth = call->in[0]->shape[1];
    int64_t columns = y->shape[2];
    int64_t row = selection / y->shape[1];
    int64_t group = ops_load_int(call->in[2], selection);
    GE_FOR_ROWS(call, column, columns, depth) {
        double sum = ops_load_or(call->in[3], group * columns + column, 0);
        GE_FOR_ELEMENTS(call, k, depth) {
            int64_t weight = trans_b ? column * depth + k : k * columns + column;
            sum += ops_load(call->in[0], row * depth + k) *
                   ops_load(call->in[1], group * depth * columns + weight);
        }
        ops_store(y, selection * columns + column, sum);
    }
}

static ge_status run_grouped(ge_call *call) {
    GE_TRY(ge_check_range(call, call->in[2], "group_indices", 0, call->in[1]->shape[0] - 1));
    ge_parallel_for(call, ge_tensor_count(call->in[2]), multiply_by_group, call);
    return GE_OK;
}

#define MATRIX_TYPES "T:float|int32|int64|uint32|uint64|bfloat16"
#define BYTES "int8|uint8|float8_e4m3fn|float8_e4m3fnuz|float8_e5m2|float8_e5m2fnuz"
#define GEMM(KIND) .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("Gemm", 1, "A:T B:T C?:T", "Y:T", MATRIX_TYPES,
       "alpha:float=1 beta:float=1 transA:int=0 transB:int=0 broadcast?:int",
       "alpha * A B + beta * C, with A and B optionally transposed.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_gemm, GEMM(GEMM_PLAIN)),
    OP("Gemm", 29, "A:T B:T C?:T", "Y:T", MATRIX_TYPES,
       "alpha:float=1 beta:float=1 transA:int=0 transB:int=0",
       "alpha * A B + beta * C, where A is a vector, a matrix or a stack of matrices.",
       .expand = expand_gemm),
    OP("MatMul", 1, "A:T B:T", "Y:T", MATRIX_TYPES, "",
       "The matrix product, with NumPy's rules for vectors and stacks of matrices.",
       .infer = infer_matmul, GEMM(GEMM_PLAIN)),
    OP("MatMulInteger", 10, "A:A B:B a_zero_point?:A b_zero_point?:B", "Y:int32",
       INTEGER_GEMM_TYPES, "",
       "The matrix product of 8-bit integers, less their zero points, with exact sums.",
       .infer = infer_matmul, GEMM(GEMM_INTEGER)),
    OP("QLinearMatMul", 10,
       "a:A a_scale:S a_zero_point:A b:B b_scale:S b_zero_point:B y_scale:S y_zero_point:Y", "y:Y",
       "A:" BYTES " B:" BYTES " Y:" BYTES " S:float32|float16|bfloat16", "",
       "The matrix product with quantised operands and a quantised result.", .infer = infer_matmul,
       GEMM(GEMM_QUANTIZED)),
    OP("GroupedMatMul", 29, "input:T weights:T group_indices:int32|int64 bias?:T", "output:T",
       "T:float|bfloat16", "transB:int=0",
       "Multiplies each row by the matrices that its indices pick.", .infer = infer_grouped,
       .kernel.run = run_grouped),
};

const ops_family ops_matmul_family = {OPS(ops)};
