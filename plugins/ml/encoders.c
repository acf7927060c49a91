/* LabelEncoder, CategoryMapper and OneHotEncoder: the ops that look each element up in a table. */
#include "lists.h"

#include <gengine/kit/map.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>
#include <math.h>

typedef struct encoder {
    /* A mapping between strings and their positions leaves one of these two without items. */
    ml_list keys, values;
    ml_list fallback; /* its first item is the value of any other key */
    ge_lookup table;
} encoder;

/* An op's `data`: finds the lists in the node's attributes. */
typedef struct list_reader {
    void (*read)(const ge_call *call, encoder *self);
} list_reader;

static void read_labels(const ge_call *call, encoder *self) {
    const ge_node *node = call->node;
    self->keys = ML_LIST(node, "keys_tensor", "keys_strings", "keys_int64s", "keys_floats");
    self->values =
        ML_LIST(node, "values_tensor", "values_strings", "values_int64s", "values_floats");
}

/* The input's type says which way to map. */
static void read_categories(const ge_call *call, encoder *self) {
    ml_list strings = ML_LIST(call->node, "cats_strings", "classes_strings");
    ml_list integers = ML_LIST(call->node, "cats_int64s");
    if (ge_node_attribute(call->node, "classes_strings")) {
        integers = (ml_list){.type = GE_INT64, .count = strings.count};
    }
    self->keys = call->in[0]->type == GE_STRING ? strings : integers;
    self->values = call->in[0]->type == GE_STRING ? integers : strings;
}

static const list_reader labels = {read_labels}, categories = {read_categories};

static bool is_same_kind(ge_type a, ge_type b) {
    return ge_type_describe(a)->kind == ge_type_describe(b)->kind;
}

static ge_status read_encoder(const ge_call *call, encoder *self) {
    ((const list_reader *)call->state)->read(call, self);
    ge_type from = call->in[0]->type, to = self->values.type;
    if (!is_same_kind(self->keys.type, from) || self->keys.count >= INT32_MAX) {
        return ge_call_fail(call, "X is %s, but the node has no such keys", ge_type_name(from));
    }
    GE_TRY(ml_check_count(call, &self->values, self->keys.count, "one for each key"));
    const char *plain = to == GE_STRING        ? "default_string"
                        : ge_type_is_float(to) ? "default_float"
                                               : "default_int64";
    self->fallback = ML_LIST(call->node, "default_tensor", plain);
    if (!is_same_kind(self->fallback.type, to) ||
        (self->fallback.type != to && strcmp(self->fallback.name, plain) != 0)) {
        return ge_call_fail(call, "the values are %s, but %s is not", ge_type_name(to),
                            self->fallback.name);
    }
    return GE_OK;
}

static ge_status infer_mapping(ge_call *call) {
    encoder self;
    GE_TRY(read_encoder(call, &self));
    call->out[0]->type = self.values.type;
    ge_copy_shape(call->out[0], call->in[0]);
    return GE_OK;
}

/* Every NaN is one key, and so are the two zeros. */
static ge_lookup_key key_of(const ge_lookup *table, const ml_list *list, int64_t index) {
    if (list->type == GE_STRING) {
        return ge_lookup_text(table, ml_string(list, index));
    }
    if (!ge_type_is_float(list->type)) {
        return ge_lookup_number(list->items ? ml_integer(list, index) : index);
    }
    union {
        double real;
        uint64_t bits;
    } number = {ml_real(list, index)};
    return ge_lookup_number(isnan(number.real) ? UINT64_MAX : number.real == 0 ? 0 : number.bits);
}

/* Of equal keys, the last holds. */
static ge_status keep_encoder(ge_call *call, encoder *self) {
    GE_TRY(ge_call_lookup(call, &self->table, self->keys.count));
    for (int64_t i = self->keys.count - 1; i >= 0; i--) {
        ge_lookup_add(&self->table, key_of(&self->table, &self->keys, i), (int32_t)i);
    }
    encoder *kept = ge_call_allocate(call, sizeof *kept);
    call->state = kept ? memcpy(kept, self, sizeof *self) : NULL;
    return kept ? GE_OK : GE_NO_MEMORY;
}

static ge_status create_mapping(ge_call *call) {
    encoder self;
    GE_TRY(read_encoder(call, &self));
    /* default_float is a double here. An integer needs no narrowing on a little-endian CPU. */
    if (self.values.type == GE_FLOAT32) {
        float *narrow = ge_call_allocate(call, sizeof *narrow);
        GE_TRY(narrow ? GE_OK : GE_NO_MEMORY);
        *narrow = (float)ml_real(&self.fallback, 0);
        self.fallback.items = narrow;
    }
    self.fallback.type = self.values.type;
    return keep_encoder(call, &self);
}

static ge_status run_mapping(ge_call *call) {
    const encoder *self = call->state;
    ml_list x = ml_tensor_list(call->in[0]);
    GE_FOR_ELEMENTS(call, i, x.count) {
        int32_t found = ge_lookup_find(&self->table, key_of(&self->table, &x, i));
        if (found < 0) {
            ml_copy_item(&self->fallback, 0, call->out[0], i);
        } else if (self->values.items) {
            ml_copy_item(&self->values, found, call->out[0], i);
        } else {
            ((int64_t *)call->out[0]->data)[i] = found;
        }
    }
    return GE_OK;
}

/* ---- OneHotEncoder ---- */

static ml_list one_hot_keys(const ge_call *call) {
    return ML_LIST(call->node, call->in[0]->type == GE_STRING ? "cats_strings" : "cats_int64s");
}

static ge_status infer_one_hot(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ml_list keys = one_hot_keys(call);
    if (keys.count == 0) {
        return ge_call_fail(call, "X is %s, but %s is empty", ge_type_name(x->type), keys.name);
    }
    GE_TRY(ge_set_rank(call, call->out[0], x->rank + 1));
    memcpy(call->out[0]->shape, x->shape, x->rank * sizeof *x->shape);
    call->out[0]->shape[x->rank] = keys.count;
    return GE_OK;
}

static ge_status create_one_hot(ge_call *call) {
    return keep_encoder(call, &(encoder){.keys = one_hot_keys(call)});
}

/* A float stands for the integer that it truncates to. */
static int32_t find_category(const ge_lookup *table, const ml_list *x, int64_t index) {
    if (!ge_type_is_float(x->type)) {
        return ge_lookup_find(table, key_of(table, x, index));
    }
    double value = ml_real(x, index);
    return fabs(value) < 0x1p63 ? ge_lookup_find(table, ge_lookup_number((int64_t)value)) : -1;
}

static ge_status run_one_hot(ge_call *call) {
    const encoder *self = call->state;
    ml_list x = ml_tensor_list(call->in[0]);
    int64_t width = self->keys.count;
    GE_FOR_ROWS(call, i, x.count, width) {
        float *y = memset((float *)call->out[0]->data + i * width, 0, width * sizeof *y);
        int32_t found = find_category(&self->table, &x, i);
        if (found >= 0) {
            y[found] = 1;
        } else if (!ge_node_int(call->node, "zeros")) {
            return ge_call_fail(call, "element %" PRId64 " is in no category, and zeros is 0", i);
        }
    }
    return GE_OK;
}

#define DEFAULTS "default_int64:int=-1 default_string:string=_Unused "
#define LABEL_TYPES "string|int16|" ML_NUMBERS

ge_status ml_register_encoders(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "ai.onnx.ml.CategoryMapper",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:string|int64",
         .outputs = "Y:string|int64",
         .attributes = DEFAULTS "cats_strings:strings cats_int64s:ints",
         .summary = "Maps strings to integers, or integers to strings.",
         .infer = infer_mapping,
         .kernel = {.run = run_mapping, .create = create_mapping},
         .data = &categories},
        {.name = "ai.onnx.ml.LabelEncoder",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:string|int64",
         .outputs = "Y:string|int64",
         .attributes = DEFAULTS "classes_strings:strings",
         .summary = "Maps strings to their positions in a list, or positions to strings.",
         .infer = infer_mapping,
         .kernel = {.run = run_mapping, .create = create_mapping},
         .data = &categories},
        {.name = "ai.onnx.ml.LabelEncoder",
         .since = 2,
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "X:" LABEL_TYPES,
         .outputs = "Y:" LABEL_TYPES,
         .attributes = DEFAULTS "default_float:float=-0.0 default_tensor?:tensor "
                                "keys_strings?:strings keys_int64s?:ints keys_floats?:floats "
                                "keys_tensor?:tensor values_strings?:strings values_int64s?:ints "
                                "values_floats?:floats values_tensor?:tensor",
         .summary = "Maps each key to its value, and anything else to a default.",
         .infer = infer_mapping,
         .kernel = {.run = run_mapping, .create = create_mapping},
         .data = &labels},
        {.name = "ai.onnx.ml.OneHotEncoder",
         .inputs = "X:string|" ML_NUMBERS,
         .outputs = "Y:float32",
         .attributes = "cats_strings?:strings cats_int64s?:ints zeros:int=1",
         .summary = "Gives each element a new last axis, with a 1 at its category.",
         .infer = infer_one_hot,
         .kernel = {.run = run_one_hot, .create = create_one_hot}},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
