/* The ops that scale, fill, pick and join features, and ZipMap. Most are defined by other ops. */
#include "scores.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>
#include <math.h>

static ge_type type_of(const ge_value *value) {
    return ge_value_tensor(value)->type;
}

static ge_status replace(ge_graph *graph, const ge_node *node, ge_value *result) {
    ge_graph_replace(graph, ge_node_output(node, 0), result);
    return ge_graph_status(graph);
}

/* A constant of one item for each feature, or a scalar for all. */
static ge_value *emit_list(ge_graph *graph, ml_list list, ge_type type) {
    ge_tensor tensor = {(void *)list.items, list.type, list.count != 1, {list.count}};
    return ge_emit_cast(graph, ge_graph_add_constant(graph, NULL, &tensor, false), type);
}

/* The float type that holds the input's values. */
static ge_type working_type(const ge_value *x) {
    return type_of(x) == GE_FLOAT64 ? GE_FLOAT64 : GE_FLOAT32;
}

ge_status ml_cast_input(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    if (type_of(x) == GE_FLOAT32) {
        return GE_OK;
    }
    const ge_node *cast = ge_emit_like(graph, node, GE_INPUTS(ge_emit_cast(graph, x, GE_FLOAT32)));
    for (int32_t i = 0; cast && i < ge_node_output_count(node); i++) {
        ge_value *old = ge_node_output(node, i), *result = ge_node_output(cast, i);
        bool is_same = !old || type_of(old) == type_of(result);
        ge_graph_replace(graph, old, is_same ? result : ge_emit_cast(graph, result, type_of(old)));
    }
    return ge_graph_status(graph);
}

/* ---- Scaler, Binarizer and Imputer ---- */

static ge_status infer_per_feature(ge_call *call) {
    int32_t count;
    const ge_attribute *attributes = ge_node_attributes(call->node, &count);
    int64_t features = call->in[0]->rank == 0 ? 1 : ml_feature_count(call->in[0]);
    for (int32_t i = 0; features >= 0 && i < count; i++) {
        ml_list list = ML_LIST(call->node, attributes[i].name);
        if (list.count > 1) {
            GE_TRY(ml_check_count(call, &list, features, "one for each feature"));
        }
    }
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static ge_status expand_scaler(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ml_list offset = ML_LIST(node, "offset"), scale = ML_LIST(node, "scale");
    ge_type type = working_type(ge_node_input(node, 0));
    ge_value *y = ge_emit_cast(graph, ge_node_input(node, 0), type);
    y = offset.count ? GE_EMIT(graph, "Sub", y, emit_list(graph, offset, type)) : y;
    y = scale.count ? GE_EMIT(graph, "Mul", y, emit_list(graph, scale, type)) : y;
    return replace(graph, node, ge_emit_cast(graph, y, GE_FLOAT32));
}

static ge_status expand_binarizer(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    ge_value *threshold = emit_list(graph, ML_LIST(node, "threshold"), working_type(x));
    ge_value *above = GE_EMIT(graph, "Greater", ge_emit_cast(graph, x, working_type(x)), threshold);
    return replace(graph, node, ge_emit_cast(graph, above, type_of(x)));
}

static ge_status expand_imputer(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    bool is_float = ge_type_is_float(type_of(x));
    ml_list values = ML_LIST(node, is_float ? "imputed_value_floats" : "imputed_value_int64s");
    ml_list replaced = ML_LIST(node, is_float ? "replaced_value_float" : "replaced_value_int64");
    if (values.count == 0) {
        return ge_graph_fail(graph, GE_INVALID, "X is %s, but %s is empty",
                             ge_type_name(type_of(x)), values.name);
    }
    ge_value *is_missing = isnan(ml_real(&replaced, 0))
                               ? GE_EMIT(graph, "IsNaN", x)
                               : GE_EMIT(graph, "Equal", x, emit_list(graph, replaced, type_of(x)));
    return replace(graph, node,
                   GE_EMIT(graph, "Where", is_missing, emit_list(graph, values, type_of(x)), x));
}

/* ---- FeatureVectorizer and ZipMap ---- */

/* A float32 matrix, cut or padded with zeros to `width` columns. */
static ge_value *emit_columns(ge_graph *graph, ge_value *x, int64_t width) {
    int64_t axis = ge_value_tensor(x)->rank != 1;
    x = ge_emit(graph, "Flatten", GE_INPUTS(ge_emit_cast(graph, x, GE_FLOAT32)),
                GE_ATTRIBUTES(GE_INT("axis", axis)));
    if (ge_dimension(ge_value_tensor(x), 1) == width) {
        return x;
    }
    x = GE_EMIT(graph, "Pad", x, GE_EMIT_INTS(graph, 0, 0, 0, width));
    return GE_EMIT(graph, "Slice", x, GE_EMIT_INTS(graph, 0), GE_EMIT_INTS(graph, width),
                   GE_EMIT_INTS(graph, 1));
}

static ge_status expand_vectorizer(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t count;
    const int64_t *widths = ge_node_ints(node, "inputdimensions", &count);
    bool is_valid = count == ge_node_input_count(node);
    ge_value **parts = ge_graph_allocate(graph, count + 1, sizeof(ge_value *));
    for (int32_t i = 0; parts && is_valid && i < count; i++) {
        is_valid = widths[i] >= 0;
        parts[i] = is_valid ? emit_columns(graph, ge_node_input(node, i), widths[i]) : NULL;
    }
    if (!is_valid) {
        return ge_graph_fail(graph, GE_INVALID, "inputdimensions needs a width for each input");
    }
    return replace(graph, node,
                   ge_emit(graph, "Concat", parts, count, GE_ATTRIBUTES(GE_INT("axis", 1))));
}

static ge_status infer_zip_map(ge_call *call) {
    int64_t labels = ml_class_labels(call->node).count;
    return ml_infer_scores(call, labels, labels);
}

static ge_status expand_zip_map(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    return replace(graph, node,
                   ge_emit(graph, "Flatten", GE_INPUTS(ge_node_input(node, 0)),
                           GE_ATTRIBUTES(GE_INT("axis", -1))));
}

/* ---- ArrayFeatureExtractor ---- */

static ge_status infer_extractor(ge_call *call) {
    const ge_tensor *x = call->in[0];
    if (x->rank == 0) {
        return ge_call_fail(call, "X must have an axis");
    }
    ge_tensor *z = call->out[0];
    ge_copy_shape(z, x->rank == 1 ? &(ge_tensor){.rank = 2, .shape = {1}} : x);
    z->shape[z->rank - 1] = ge_count_axes(call->in[1], 0, call->in[1]->rank);
    return GE_OK;
}

static ge_status run_extractor(ge_call *call) {
    const int64_t *indices = call->in[1]->data;
    int64_t count = ge_tensor_count(call->in[1]), width = ml_feature_count(call->in[0]);
    for (int64_t i = 0; i < count; i++) {
        if (indices[i] < 0 || indices[i] >= width) {
            return ge_call_fail(call, "there is no feature %" PRId64 " among %" PRId64, indices[i],
                                width);
        }
    }
    ml_list x = ml_tensor_list(call->in[0]);
    GE_FOR_ROWS(call, row, x.count / width, count) {
        for (int64_t i = 0; i < count; i++) {
            ml_copy_item(&x, row * width + indices[i], call->out[0], row * count + i);
        }
    }
    return GE_OK;
}

/* ---- Normalizer ----
 *
 * It rounds as ONNX Runtime does, since a tree may compare the result with a threshold. Rows of
 * word counts are nearly all zeros, which it skips a chunk at a time. */

typedef enum norm { NORM_MAX, NORM_L1, NORM_L2 } norm;

enum { CHUNK = 8 };

/* The start of the first chunk from `at` on that is short or has a bit set. */
static int64_t skip_zeros(const float *x, int64_t at, int64_t count) {
    for (uint64_t bits[CHUNK / 2]; at + CHUNK <= count; at += CHUNK) {
        memcpy(bits, x + at, sizeof bits);
        if (bits[0] | bits[1] | bits[2] | bits[3]) {
            break;
        }
    }
    return at;
}

#define FOR_NONZERO(i, x, count)                                                                   \
    for (int64_t at = 0; (at = skip_zeros(x, at, count)) < (count); at += CHUNK)                   \
        for (int64_t i = at, chunk_end = ge_min(at + CHUNK, count); (i) < chunk_end; (i)++)

static float measure(norm kind, const float *x, int64_t count) {
    float total = kind == NORM_MAX ? -INFINITY : 0;
    if (kind == NORM_MAX) {
        for (int64_t i = 0; i < count; i++) {
            total = x[i] > total ? x[i] : total;
        }
        return total;
    }
    FOR_NONZERO(i, x, count) {
        total += kind == NORM_L1 ? fabsf(x[i]) : x[i] * x[i];
    }
    return total;
}

static void normalize_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)scratch;
    norm kind = *(const norm *)context;
    int64_t count = ml_feature_count(call->in[0]);
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)call->in[0]->data + row * count;
        float *y = (float *)call->out[0]->data + row * count, total = measure(kind, x, count);
        if (y != x) {
            memcpy(y, x, count * sizeof *y);
        }
        if (isnan(total)) {
            memset(y, 0xff, count * sizeof *y); /* NaN, in place of the zeros too */
        } else if (total != 0) {
            FOR_NONZERO(i, y, count) {
                y[i] = kind == NORM_L2 ? copysignf(sqrtf(y[i] * y[i] / total), y[i]) : y[i] / total;
            }
        }
    }
}

static ge_status infer_normalizer(ge_call *call) {
    GE_TRY(ml_infer_scores(call, GE_UNKNOWN, GE_UNKNOWN));
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

static ge_status prepare_normalizer(ge_call *call, ge_setup *setup) {
    norm kind = ge_node_int(call->node, "norm");
    setup->flops = 3 * (double)ge_tensor_count(call->in[0]);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return ge_call_keep(call, &kind, sizeof kind);
}

static ge_status run_normalizer(ge_call *call) {
    double row_ns = 10 + 0.5 * (double)ml_feature_count(call->in[0]);
    ge_parallel_items(call, ml_row_count(call->in[0]), row_ns, false, normalize_rows,
                      call->prepared);
    return GE_OK;
}

ge_status ml_register_features(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "ai.onnx.ml.ArrayFeatureExtractor",
         .flags = GE_OP_SELECTS,
         .inputs = "X:T Y:int64",
         .outputs = "Z:T",
         .types = "T:string|" ML_NUMBERS,
         .summary = "Picks elements along the last axis. A vector gives a matrix of one row.",
         .infer = infer_extractor,
         .kernel.run = run_extractor},
        {.name = "ai.onnx.ml.Binarizer",
         .inputs = "X:T",
         .outputs = "Y:T",
         .types = "T:" ML_NUMBERS,
         .attributes = "threshold:float=0",
         .summary = "1 above the threshold, and otherwise 0.",
         .expand = expand_binarizer},
        {.name = "ai.onnx.ml.FeatureVectorizer",
         .inputs = "X*:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = "inputdimensions:ints",
         .summary = "Joins the columns of its inputs, each cut or padded to its given width.",
         .expand = expand_vectorizer},
        {.name = "ai.onnx.ml.Imputer",
         .inputs = "X:T",
         .outputs = "Y:T",
         .types = "T:" ML_NUMBERS,
         .attributes = "imputed_value_floats?:floats imputed_value_int64s?:ints "
                       "replaced_value_float:float=0 replaced_value_int64:int=0",
         .summary = "Replaces one value, which may be NaN, by a value for each feature.",
         .infer = infer_per_feature,
         .expand = expand_imputer},
        {.name = "ai.onnx.ml.Normalizer",
         .inputs = "X:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = "norm:MAX|L1|L2=MAX",
         .summary = "Divides each row by its highest element or by its norm, unless that is 0.",
         .infer = infer_normalizer,
         .kernel = {.run = run_normalizer, .prepare = prepare_normalizer},
         .expand = ml_cast_input},
        {.name = "ai.onnx.ml.Scaler",
         .inputs = "X:" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = "offset?:floats scale?:floats",
         .summary = "(X - offset) * scale, for each feature.",
         .infer = infer_per_feature,
         .expand = expand_scaler},
        {.name = "ai.onnx.ml.ZipMap",
         .inputs = "X:float32",
         .outputs = "Z:float32",
         .attributes = "classlabels_int64s?:ints classlabels_strings?:strings",
         .summary = "The scores as a plain matrix, with a column for each label, and not as maps.",
         .infer = infer_zip_map,
         .expand = expand_zip_map},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
