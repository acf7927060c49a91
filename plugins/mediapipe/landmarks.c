/* The operators that find a crop's transform from landmarks, and take landmarks through it. */
#include "mediapipe.h"

enum { X, Y };

/* ---- Landmarks2TransformMatrix ---- */

/* The crop is the box around a subset of the landmarks, turned so that two of them lie at an angle.
 * The first version differs in the units of its pixels, and never turns a crop upside down. */
typedef struct crop_rule {
    bool is_first_version;
    int64_t left, right, highest; /* indices of landmarks */
    double angle;
    double scale[2]; /* of the box */
    double span[2];  /* the box's size in the crop's coordinates */
    double gain[2];  /* from the landmarks' coordinates to the image's */
    int64_t count;
    int32_t *subset;
} crop_rule;

static void read_first_version(mediapipe_options *options, crop_rule *rule) {
    int64_t input[2], output[2];
    mediapipe_require(options, mediapipe_int_option(options, "dimensions", 0) == 3, "dimensions",
                      "be 3");
    mediapipe_size_option(options, "input_hw", 1, input);
    mediapipe_size_option(options, "output_hw", 2, output);
    int64_t range = mediapipe_int_option(options, "landmarks_range", 1);
    rule->scale[X] = rule->scale[Y] = mediapipe_factor_option(options, "bbox_size_multiplier");
    for (int axis = X; axis <= Y; axis++) {
        rule->span[axis] = (double)(output[1 - axis] - 1);
        rule->gain[axis] = (double)(input[1 - axis] - 1) / (double)range;
    }
}

static void read_second_version(mediapipe_options *options, crop_rule *rule) {
    const char *key = "target_rotation_radians";
    rule->angle = ge_flexbuffer_number(ge_flexbuffer_option(&options->file, key), 0);
    mediapipe_require(options, isfinite(rule->angle), key, "be a finite number");
    rule->scale[X] = mediapipe_factor_option(options, "scale_x");
    rule->scale[Y] = mediapipe_factor_option(options, "scale_y");
    rule->span[X] = (double)mediapipe_int_option(options, "output_width", 1);
    rule->span[Y] = (double)mediapipe_int_option(options, "output_height", 1);
    rule->gain[X] = rule->gain[Y] = 1;
}

/* Fills `rule->subset` too, unless that is NULL. */
static ge_status read_rule(const ge_call *call, crop_rule *rule) {
    mediapipe_options options = mediapipe_open_options(call);
    rule->is_first_version = mediapipe_has_option(&options, "subset");
    const char *key = rule->is_first_version ? "subset" : "subset_idxs";
    ge_flexbuffer_value subset = ge_flexbuffer_option(&options.file, key);
    rule->count = ge_flexbuffer_count(subset);
    mediapipe_require(&options, rule->count > 0, key, "list some landmarks");
    rule->left = mediapipe_int_option(&options, "left_rotation_idx", 0);
    rule->right = mediapipe_int_option(&options, "right_rotation_idx", 0);
    rule->highest = ge_max(rule->left, rule->right);
    for (int64_t i = 0; i < rule->count && options.status == GE_OK; i++) {
        int64_t index = mediapipe_int_item(&options, subset, key, i, 0);
        rule->highest = ge_max(rule->highest, index);
        if (rule->subset) {
            rule->subset[i] = (int32_t)index;
        }
    }
    (rule->is_first_version ? read_first_version : read_second_version)(&options, rule);
    return options.status;
}

/* The last axis may hold one landmark or several. */
static ge_status check_landmarks(const ge_call *call, int64_t dimensions) {
    const ge_tensor *landmarks = call->in[0];
    if (landmarks->rank < 2 || landmarks->shape[landmarks->rank - 1] % dimensions > 0) {
        return ge_call_fail(call,
                            "landmarks must be a batch of points of %" PRId64 " numbers, not %s",
                            dimensions, GE_SHAPE_TEXT(landmarks));
    }
    return GE_OK;
}

static ge_status infer_matrix(ge_call *call) {
    const ge_tensor *landmarks = call->in[0];
    crop_rule rule = {0};
    GE_TRY(read_rule(call, &rule));
    GE_TRY(check_landmarks(call, 3));
    int64_t numbers = ge_count_axes(landmarks, 1, landmarks->rank);
    if (numbers >= 0 && rule.highest >= numbers / 3) {
        return ge_call_fail(call, "its options name landmark %" PRId64 ", but %s has only %" PRId64,
                            rule.highest, GE_SHAPE_TEXT(landmarks), numbers / 3);
    }
    ge_set_shape(call->out[0], GE_COUNTED(landmarks->shape[AXIS_BATCH], MATRIX_ROW, MATRIX_ROW));
    return GE_OK;
}

static ge_status prepare_matrix(ge_call *call, ge_setup *setup) {
    crop_rule rule = {0};
    GE_TRY(read_rule(call, &rule));
    rule.subset = ge_call_allocate(call, (size_t)rule.count * sizeof *rule.subset);
    if (!rule.subset) {
        return GE_NO_MEMORY;
    }
    GE_TRY(read_rule(call, &rule));
    setup->cost_ns = (double)call->in[0]->shape[AXIS_BATCH] * (100 + 4 * (double)rule.count);
    return ge_call_keep(call, &rule, sizeof rule);
}

static void find_matrix(const crop_rule *rule, const float *landmarks, float *matrix) {
    const float *left = landmarks + 3 * rule->left, *right = landmarks + 3 * rule->right;
    double dx = (double)right[X] - left[X], dy = (double)right[Y] - left[Y];
    double angle = (rule->is_first_version ? atan(dy / dx) : atan2(dy, dx)) - rule->angle;
    /* The crop's two axes, in the landmarks' coordinates. */
    const double axes[2][2] = {{cos(angle), sin(angle)}, {-sin(angle), cos(angle)}};
    double step[2], start[2];
    for (int axis = X; axis <= Y; axis++) {
        double low = INFINITY, high = -INFINITY;
        for (int64_t i = 0; i < rule->count; i++) {
            const float *point = landmarks + 3 * (int64_t)rule->subset[i];
            double along = point[X] * axes[axis][X] + point[Y] * axes[axis][Y];
            low = along < low ? along : low;
            high = along > high ? along : high;
        }
        double size = (high - low) * rule->scale[axis];
        step[axis] = size / rule->span[axis];
        start[axis] = (low + high - size) / 2;
    }
    memset(matrix, 0, MATRIX_SIZE * sizeof *matrix);
    for (int64_t axis = X; axis <= Y; axis++) {
        float *row = matrix + axis * MATRIX_ROW;
        double across = rule->gain[axis] * axes[X][axis], down = rule->gain[axis] * axes[Y][axis];
        row[X] = (float)(across * step[X]);
        row[Y] = (float)(down * step[Y]);
        row[3] = (float)(across * start[X] + down * start[Y]);
    }
    matrix[2 * MATRIX_ROW + 2] = matrix[3 * MATRIX_ROW + 3] = 1;
}

static ge_status run_matrix(ge_call *call) {
    const crop_rule *rule = call->prepared;
    const ge_tensor *landmarks = call->in[0];
    int64_t numbers = ge_count_axes(landmarks, 1, landmarks->rank);
    GE_FOR_ROWS(call, i, landmarks->shape[AXIS_BATCH], rule->count + 100) {
        find_matrix(rule, (const float *)landmarks->data + i * numbers,
                    (float *)call->out[0]->data + i * MATRIX_SIZE);
    }
    return GE_OK;
}

/* ---- TransformLandmarks ---- */

typedef struct point_format {
    int64_t dimensions; /* negative while it is unknown */
    float scale;        /* of the matrix's translation */
} point_format;

/* The first version has landmarks of rank 4, side by side in the last axis, and options. */
static ge_status read_format(const ge_call *call, point_format *format) {
    const ge_tensor *landmarks = call->in[0];
    if (landmarks->rank == 3) {
        *format = (point_format){landmarks->shape[2], 1};
        if (format->dimensions < 0 || format->dimensions == 2 || format->dimensions == 3) {
            return GE_OK;
        }
    }
    if (landmarks->rank != 4) {
        return ge_call_fail(call, "landmarks must be [batch, count, 2 or 3], not %s",
                            GE_SHAPE_TEXT(landmarks));
    }
    mediapipe_options options = mediapipe_open_options(call);
    double dimensions = ge_flexbuffer_number(ge_flexbuffer_option(&options.file, "dimensions"), 3);
    mediapipe_require(&options, dimensions == 2 || dimensions == 3, "dimensions", "be 2 or 3");
    bool has_scale = mediapipe_has_option(&options, "scale");
    *format = (point_format){dimensions == 2 ? 2 : 3,
                             has_scale ? (float)mediapipe_factor_option(&options, "scale") : 1};
    GE_TRY(options.status);
    return check_landmarks(call, format->dimensions);
}

static ge_status infer_landmarks(ge_call *call) {
    point_format format;
    GE_TRY(read_format(call, &format));
    ge_copy_shape(call->out[0], call->in[0]);
    return mediapipe_check_matrices(call);
}

static ge_status prepare_landmarks(ge_call *call, ge_setup *setup) {
    point_format format;
    GE_TRY(read_format(call, &format));
    setup->cost_ns = 20 + (double)ge_tensor_count(call->in[0]);
    return ge_call_keep(call, &format, sizeof format);
}

static ge_status run_landmarks(ge_call *call) {
    const point_format *format = call->prepared;
    const ge_tensor *landmarks = call->in[0];
    int64_t count = ge_count_axes(landmarks, 1, landmarks->rank) / format->dimensions;
    GE_FOR_ELEMENTS(call, i, landmarks->shape[AXIS_BATCH] * count) {
        const float *matrix = (const float *)call->in[1]->data + i / count * MATRIX_SIZE;
        const float *from = (const float *)landmarks->data + i * format->dimensions;
        float *to = (float *)call->out[0]->data + i * format->dimensions;
        for (int64_t axis = X; axis <= Y; axis++) {
            const float *row = matrix + axis * MATRIX_ROW;
            to[axis] = row[X] * from[X] + row[Y] * from[Y] + row[3] * format->scale;
        }
        if (format->dimensions == 3) {
            to[2] = from[2];
        }
    }
    return GE_OK;
}

#define TO_MATRIX(NAME, SUMMARY)                                                                   \
    {                                                                                              \
        .name = (NAME), .inputs = "landmarks:float32", .outputs = "matrix:float32",                \
        .attributes = MEDIAPIPE_ATTRIBUTES, .summary = (SUMMARY), .infer = infer_matrix,           \
        .kernel = {                                                                                \
            .prepare = prepare_matrix,                                                             \
            .run = run_matrix                                                                      \
        }                                                                                          \
    }

const ge_op mediapipe_landmarks[] = {
    TO_MATRIX("tflite.Landmarks2TransformMatrix",
              "The 4x4 matrix from the pixels of a turned crop around some landmarks to theirs."),
    TO_MATRIX("tflite.Landmarks2TransformMatrixV2", "Another name of Landmarks2TransformMatrix."),
    {.name = "tflite.TransformLandmarks",
     .inputs = "landmarks:float32 matrix:float32",
     .outputs = "Y:float32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "Takes the x and y of each landmark through a 4x4 matrix, and keeps its z.",
     .infer = infer_landmarks,
     .kernel = {.prepare = prepare_landmarks, .run = run_landmarks}},
    {0},
};
