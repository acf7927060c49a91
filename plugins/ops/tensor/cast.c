/* Cast, CastLike and BitCast. */
#include "primitives/strided_copy.h"
#include "tensor.h"

#include <errno.h>
#include <locale.h>
#include <stdlib.h>

#define BLOCK 256
#define MAX_NUMBER_LENGTH 1100 /* enough for every digit of every double */
#define CAST_NS 0.5
#define SLOW_CAST_NS 40 /* for text, and for the floats of 8 bits or fewer */

enum { UP, DOWN, NEAREST }; /* in the order of the schema's choices */

ge_status ops_infer_cast(ge_call *call) {
    ge_type to = (ge_type)ge_node_int(call->node, "to");
    call->out[0]->type = to;
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_type_is_container(to) ? ge_call_fail(call, "to cannot be %s", ge_type_name(to))
                                    : GE_OK;
}

static bool is_minifloat(ge_type type) {
    return ge_type_is_float(type) && ge_type_size(type) == 1;
}

/* Below the least power that float8_e8m0fnu has, there is only NaN. */
static double round_to_power(double value, int64_t mode, double least) {
    if (!(value >= least) || isinf(value)) {
        return NAN;
    }
    int exponent;
    double fraction = frexp(value, &exponent);
    bool rounds_up = mode == UP ? fraction > 0.5 : mode == NEAREST && fraction >= 0.75;
    return ldexp(rounds_up ? 1 : 0.5, exponent);
}

/* Stores doubles, to which it first applies `saturate` and `round_mode`. */
static void store_minifloats(const ge_call *call, int64_t first, int64_t count, double *values) {
    const ge_tensor *y = call->out[0];
    ops_interval range = ops_type_range(y->type);
    bool saturates = ge_node_int(call->node, "saturate");
    int64_t mode = ge_node_int(call->node, "round_mode");
    for (int64_t i = 0; i < count; i++) {
        values[i] = saturates ? ops_saturate(range, values[i]) : values[i];
        if (y->type == GE_FLOAT8_E8M0FNU) {
            values[i] = round_to_power(values[i], mode, range.lowest);
        }
    }
    ops_store_n(call, y, first, 1, count, values);
}

static ge_status run_to_minifloats(ge_call *call) {
    double values[BLOCK];
    GE_FOR_CHUNKS(call, first, end, ge_tensor_count(call->in[0]), BLOCK) {
        ops_load_n(call, call->in[0], first, 1, end - first, values);
        store_minifloats(call, first, end - first, values);
    }
    return GE_OK;
}

/* ---- Text, in the C locale ---- */

/* As ONNX Runtime writes it. */
static ge_status format_number(const ge_call *call, int64_t index) {
    const ge_tensor *x = call->in[0];
    char text[32];
    double value = ops_load(x, index);
    if (!ge_type_is_float(x->type)) {
        snprintf(text, sizeof text, x->type == GE_UINT64 ? "%" PRIu64 : "%" PRId64,
                 ops_load_int(x, index));
    } else if (isfinite(value)) {
        snprintf(text, sizeof text, "%.8g", value);
    } else {
        snprintf(text, sizeof text, "%s", isnan(value) ? "NaN" : value < 0 ? "-INF" : "INF");
    }
    size_t length = strlen(text);
    char *kept = ge_call_allocate_text(call, length);
    if (!kept) {
        return GE_NO_MEMORY;
    }
    /* NOLINTNEXTLINE(bugprone-not-null-terminated-result): a ge_string has a length. */
    ((ge_string *)call->out[0]->data)[index] = (ge_string){memcpy(kept, text, length), length};
    return GE_OK;
}

static ge_status parse_number(const ge_call *call, int64_t index) {
    const ge_tensor *y = call->out[0];
    ge_string string = ((const ge_string *)call->in[0]->data)[index];
    char text[MAX_NUMBER_LENGTH + 1], *end;
    snprintf(text, sizeof text, "%.*s", (int)ge_min((int64_t)string.length, MAX_NUMBER_LENGTH),
             string.length ? string.text : "");
    double value = strtod(text, &end);
    if (end == text || (size_t)(end - text) + strspn(end, " \t\r\n") != string.length) {
        return ge_call_fail(call, "element %" PRId64 " is not a number: '%.40s'", index, text);
    }
    if (is_minifloat(y->type)) {
        store_minifloats(call, index, 1, &value);
        return GE_OK;
    }
    /* A double would round a large integer. */
    char *integer_end;
    errno = 0;
    int64_t integer = y->type == GE_UINT64 ? (int64_t)strtoull(text, &integer_end, 10)
                                           : strtoll(text, &integer_end, 10);
    if (integer_end != end || ge_type_is_float(y->type)) {
        ops_store(y, index, value);
    } else if (errno == ERANGE) {
        return ge_call_fail(call, "element %" PRId64 " does not fit 64 bits: '%.40s'", index, text);
    } else {
        ops_store_int(y, index, integer);
    }
    return GE_OK;
}

static ge_status convert_text(const ge_call *call) {
    GE_FOR_ROWS(call, i, ge_tensor_count(call->in[0]), 4 * SLOW_CAST_NS) {
        GE_TRY(call->in[0]->type == GE_STRING ? parse_number(call, i) : format_number(call, i));
    }
    return GE_OK;
}

static ge_status run_with_text(ge_call *call) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain) {
        return GE_NO_MEMORY;
    }
    locale_t users = uselocale(plain);
    ge_status status = convert_text(call);
    uselocale(users);
    freelocale(plain);
    return status;
}

/* ---- The ops ---- */

static void cast_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)context, (void)scratch;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    ops_convert(y->type, ops_at(y, first), 1, x->type, ops_at(x, first), 1, end - first);
}

ge_status ops_run_cast(ge_call *call) {
    ge_parallel_items(call, ge_tensor_count(call->in[0]), CAST_NS, false, cast_range, NULL);
    return GE_OK;
}

ge_status ops_prepare_cast(ge_call *call, ge_setup *setup) {
    ge_type from = call->in[0]->type, to = call->out[0]->type;
    if (from == to) {
        setup->run = ops_run_view;
        return ops_prepare_view(call, setup);
    }
    setup->run = from == GE_STRING || to == GE_STRING ? run_with_text
                 : is_minifloat(to)                   ? run_to_minifloats
                                                      : NULL;
    double element_ns = setup->run || is_minifloat(from) ? SLOW_CAST_NS : CAST_NS;
    setup->cost_ns = 10 + (double)ge_tensor_count(call->in[0]) * element_ns;
    return GE_OK;
}

static ge_status infer_cast_like(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static ge_status expand_cast_like(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_type to = ge_value_tensor(ge_node_input(node, 1))->type;
    return ops_replace(graph, node,
                       ge_emit_with(graph, "Cast", node, GE_INPUTS(ge_node_input(node, 0)),
                                    GE_ATTRIBUTES(GE_INT("to", to))));
}

static ge_status infer_bit_cast(ge_call *call) {
    GE_TRY(ops_infer_cast(call));
    ge_type from = call->in[0]->type;
    ge_type to = call->out[0]->type;
    if (ge_type_describe(from)->bits != ge_type_describe(to)->bits) {
        return ge_call_fail(call, "%s and %s differ in width", ge_type_name(from),
                            ge_type_name(to));
    }
    return GE_OK;
}

/* Other kernels rely on a bool being 0 or 1, and on the spare bits of a byte. */
static ge_status run_bits_of_bytes(ge_call *call) {
    const ge_tensor *y = call->out[0];
    ops_convert_all(call, y->type == GE_FLOAT4_E2M1FN ? GE_UINT4 : y->type, y->data, 1, GE_UINT8,
                    call->in[0]->data, 1, ge_tensor_count(y));
    return GE_OK;
}

static ge_status prepare_bit_cast(ge_call *call, ge_setup *setup) {
    if (call->out[0]->type == GE_BOOL || ge_type_describe(call->out[0]->type)->bits <= 4) {
        setup->run = run_bits_of_bytes;
        setup->cost_ns = 10 + (double)ge_tensor_count(call->in[0]) * CAST_NS;
        return GE_OK;
    }
    return ops_prepare_view(call, setup);
}

/* These concern only the 8-bit floats. */
#define ROUNDING "saturate:int=1 round_mode:up|down|nearest=up"

static const ge_op ops[] = {
    OP("Cast", 1, "input:all", "output:all", "", "to:type " ROUNDING,
       "Converts to a type. Floats are truncated to integers, NaN gives 0, and integers wrap "
       "round. Text is read and written as decimal numbers.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = ops_infer_cast,
       .kernel = {.run = ops_run_cast, .prepare = ops_prepare_cast}),
    OP("CastLike", 15, "input:all target_type:T", "output:T", "T:all", ROUNDING,
       "Converts to the type of another tensor.", .infer = infer_cast_like,
       .expand = expand_cast_like),
    OP("BitCast", 26, "input:any|narrow", "output:any|narrow", "", "to:type",
       "Reads each element's bits as another type of the same width.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_bit_cast,
       .kernel = {.run = ops_run_view, .prepare = prepare_bit_cast}),
};

const ops_family ops_cast_family = {OPS(ops)};
