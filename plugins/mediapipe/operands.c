/* Reads and checks the options and the operands that several operators have. */
#include "mediapipe.h"

#include <float.h>

mediapipe_options mediapipe_open_options(const ge_call *call) {
    const ge_attribute *attribute = ge_node_attribute(call->node, "options");
    const ge_tensor *bytes = attribute ? attribute->pointer : NULL;
    mediapipe_options options = {.call = call};
    if (bytes && bytes->type != GE_UINT8) {
        options.status =
            ge_call_fail(call, "options must be uint8, not %s", ge_type_name(bytes->type));
    } else if (bytes) {
        options.file = (ge_flexbuffer){bytes->data, (size_t)ge_tensor_count(bytes), false};
    }
    return options;
}

void mediapipe_require(mediapipe_options *options, bool holds, const char *key, const char *what) {
    if (options->status == GE_OK && options->file.is_damaged) {
        options->status = ge_call_fail(options->call, "its options are damaged or cut short");
    } else if (options->status == GE_OK && !holds) {
        options->status = ge_call_fail(options->call, "the option '%s' must %s", key, what);
    }
}

bool mediapipe_has_option(mediapipe_options *options, const char *key) {
    bool is_there = ge_flexbuffer_option(&options->file, key).type != GE_FLEXBUFFER_NULL;
    mediapipe_require(options, true, key, "");
    return is_there;
}

static int64_t whole_number(mediapipe_options *options, ge_flexbuffer_value value, int32_t least,
                            const char *key, const char *what) {
    double number = ge_flexbuffer_number(value, NAN);
    bool fits = number >= least && number <= INT32_MAX && number == floor(number);
    char text[80] = "";
    if (!fits) {
        snprintf(text, sizeof text, "%s from %" PRId32 " to 2^31 - 1", what, least);
    }
    mediapipe_require(options, fits, key, text);
    return fits ? (int64_t)number : least;
}

int64_t mediapipe_int_option(mediapipe_options *options, const char *key, int32_t least) {
    return whole_number(options, ge_flexbuffer_option(&options->file, key), least, key,
                        "be a whole number");
}

int64_t mediapipe_int_item(mediapipe_options *options, ge_flexbuffer_value list, const char *key,
                           int64_t index, int32_t least) {
    return whole_number(options, ge_flexbuffer_item(list, index), least, key, "list whole numbers");
}

void mediapipe_size_option(mediapipe_options *options, const char *key, int32_t least,
                           int64_t size[2]) {
    ge_flexbuffer_value list = ge_flexbuffer_option(&options->file, key);
    mediapipe_require(options, ge_flexbuffer_count(list) == 2, key, "list a height and a width");
    for (int i = 0; i < 2; i++) {
        size[i] = mediapipe_int_item(options, list, key, i, least);
    }
}

double mediapipe_factor_option(mediapipe_options *options, const char *key) {
    double number = ge_flexbuffer_number(ge_flexbuffer_option(&options->file, key), NAN);
    bool fits = number > 0 && number <= FLT_MAX;
    mediapipe_require(options, fits, key, "be a positive number");
    return fits ? number : 1;
}

ge_status mediapipe_infer_later(ge_call *call) {
    (void)call;
    return GE_OK;
}

ge_status mediapipe_check_image(const ge_call *call) {
    if (call->in[0]->rank != 4) {
        return ge_call_fail(call, "X must be [batch, height, width, channels], not %s",
                            GE_SHAPE_TEXT(call->in[0]));
    }
    return GE_OK;
}

ge_status mediapipe_check_matrices(const ge_call *call) {
    int64_t wanted = ge_multiply_dimensions(call->in[0]->shape[AXIS_BATCH], MATRIX_SIZE);
    int64_t count = ge_count_axes(call->in[1], 0, call->in[1]->rank);
    if (!ge_unify_dimension(&wanted, count)) {
        return ge_call_fail(call, "matrix must be 4x4 for each of the batch of %s, but is %s",
                            GE_SHAPE_TEXT(call->in[0]), GE_SHAPE_TEXT(call->in[1]));
    }
    return GE_OK;
}
