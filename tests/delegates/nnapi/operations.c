/* The mock's operations: the rules for their operands, and their results. */
#include "mock.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define RULE(condition, text)                                                                      \
    if (!(condition)) {                                                                            \
        return text;                                                                               \
    }

size_t element_count(const operand *item) {
    size_t count = 1;
    for (uint32_t i = 0; i < item->rank; i++) {
        count *= item->shape[i];
    }
    return count;
}

static int32_t integer_at(const operand *operands, const operation *item, uint32_t position) {
    return *(const int32_t *)operands[item->inputs[position]].copy;
}

static bool convolves(const operation *item) {
    return item->code == CONV_2D || item->code == DEPTHWISE_CONV_2D;
}

/* The first of each pair is for the height. */
typedef struct window {
    int64_t before[2], after[2], stride[2], size[2];
} window;

static window read_window(const operand *operands, const operation *item) {
    int64_t n[8] = {0};
    for (uint32_t i = 0; i < (convolves(item) ? 6U : 8U); i++) {
        n[i] = integer_at(operands, item, i + (convolves(item) ? 3 : 1));
    }
    if (convolves(item)) {
        n[7] = operands[item->inputs[1]].shape[1];
        n[6] = operands[item->inputs[1]].shape[2];
    }
    return (window){{n[2], n[0]}, {n[3], n[1]}, {n[5], n[4]}, {n[7], n[6]}};
}

static const char *check_filter(const operand *operands, const operation *item) {
    const operand *x = &operands[item->inputs[0]];
    const operand *filter = &operands[item->inputs[1]];
    const operand *bias = &operands[item->inputs[2]];
    const operand *y = &operands[item->output];
    RULE(filter->type == x->type && filter->rank == 4, "the filter is 4-D, of the input's type")
    RULE(bias->rank == 1 && bias->shape[0] == y->shape[3], "the bias is [depth_out]")
    if (item->code == CONV_2D) {
        RULE(filter->shape[0] == y->shape[3] && filter->shape[3] == x->shape[3],
             "the filter is [depth_out, height, width, depth_in]")
    } else {
        RULE(filter->shape[0] == 1 && filter->shape[3] == y->shape[3],
             "the filter is [1, height, width, depth_out]")
        RULE(y->shape[3] == x->shape[3] * integer_at(operands, item, 9),
             "depth_out is depth_in times the multiplier")
    }
    if (x->type == TENSOR_FLOAT32) {
        return bias->type == TENSOR_FLOAT32 ? NULL : "the bias has the input's type";
    }
    RULE(bias->type == TENSOR_INT32 && bias->zero == 0 && bias->scale == x->scale * filter->scale,
         "the bias is int32, with the input's scale times the filter's")
    RULE(y->scale > x->scale * filter->scale, "output_scale > input_scale * filter_scale")
    return NULL;
}

static const char *check_window(const operand *operands, const operation *item) {
    const operand *x = &operands[item->inputs[0]];
    const operand *y = &operands[item->output];
    RULE(x->rank == 4 && y->rank == 4 && x->shape[0] == y->shape[0], "images are NHWC")
    window w = read_window(operands, item);
    for (int i = 0; i < 2; i++) {
        int64_t room = x->shape[i + 1] + w.before[i] + w.after[i] - w.size[i];
        RULE(w.before[i] >= 0 && w.after[i] >= 0 && w.stride[i] > 0 && w.size[i] > 0 && room >= 0,
             "the window fits")
        RULE(y->shape[i + 1] == room / w.stride[i] + 1, "the output's size follows from the window")
        RULE(w.before[i] < w.size[i] && w.after[i] < w.size[i],
             "the padding is narrower than the window")
    }
    bool has_bytes = x->type == TENSOR_QUANT8_ASYMM;
    double taps = (double)(w.size[0] * w.size[1]);
    RULE(item->code != AVERAGE_POOL_2D || !has_bytes || taps <= 256,
         "an 8-bit average of over 256 taps overflows")
    if (item->code == CONV_2D) {
        double windows = (double)y->shape[0] * y->shape[1] * y->shape[2];
        RULE(windows * taps * x->shape[3] * (has_bytes ? 1 : 4) < INT32_MAX,
             "the windows, side by side, take less than 2 GB")
    } else {
        RULE(has_bytes ? y->shape[3] <= 2048 : !convolves(item) || y->shape[3] <= 4832,
             "one pixel's sums fit the kernel's buffer")
    }
    RULE(convolves(item) || y->shape[3] == x->shape[3], "a pool keeps the depth")
    return convolves(item) ? check_filter(operands, item) : NULL;
}

static uint32_t size_from_end(const operand *item, uint32_t back) {
    return back < item->rank ? item->shape[item->rank - 1 - back] : 1;
}

static const char *check_add(const operand *a, const operand *b, const operand *y) {
    RULE(a->type == b->type, "both terms have one type")
    RULE(y->type == TENSOR_FLOAT32 || fmaxf(a->scale, b->scale) < 0x1p19F * y->scale,
         "the sum's multiplier is below 1")
    RULE(y->rank == (a->rank > b->rank ? a->rank : b->rank), "the sum has the higher rank")
    for (uint32_t back = 0; back < 4; back++) {
        uint32_t first = size_from_end(a, back);
        uint32_t second = size_from_end(b, back);
        RULE((first == second || first == 1 || second == 1) &&
                 size_from_end(y, back) == (first == 1 ? second : first),
             "the terms broadcast to the sum")
    }
    return NULL;
}

const char *check_operation(const operand *operands, const operation *item) {
    /* t is a tensor, i an INT32, f a FLOAT32 and a an activation. Only explicit padding is here. */
    static const char *const signatures[OPERATION_CODES] = {[ADD] = "tta",
                                                            [AVERAGE_POOL_2D] = "tiiiiiiiia",
                                                            [MAX_POOL_2D] = "tiiiiiiiia",
                                                            [CONV_2D] = "tttiiiiiia",
                                                            [DEPTHWISE_CONV_2D] = "tttiiiiiiia",
                                                            [RELU] = "t",
                                                            [RELU1] = "t",
                                                            [RELU6] = "t",
                                                            [SOFTMAX] = "tf"};
    const char *signature = (uint32_t)item->code < OPERATION_CODES ? signatures[item->code] : NULL;
    RULE(signature && strlen(signature) == item->input_count, "the operation takes so many inputs")
    for (uint32_t i = 0; i < item->input_count; i++) {
        const operand *input = &operands[item->inputs[i]];
        RULE(signature[i] == 't' ? input->rank > 0
                                 : input->role == CONSTANT &&
                                       input->type == (signature[i] == 'f' ? FLOAT32 : INT32),
             "each input has its type")
        RULE(signature[i] != 'a' || (uint32_t)integer_at(operands, item, i) <= 3,
             "it is a FuseCode")
    }
    const operand *x = &operands[item->inputs[0]];
    const operand *y = &operands[item->output];
    RULE(y->type == x->type && x->type != TENSOR_INT32, "the output has the input's type")
    if (item->code == ADD) {
        return check_add(x, &operands[item->inputs[1]], y);
    }
    if (item->code == SOFTMAX) {
        RULE(x->rank == 2 || x->rank == 4, "Softmax is 2-D or 4-D")
        RULE(*(const float *)operands[item->inputs[1]].copy > 0, "beta is positive")
        RULE(y->type == TENSOR_FLOAT32 || (y->scale == 1.0F / 256 && y->zero == 0),
             "Softmax gives the scale 1/256 and the zero point 0")
        RULE(y->type == TENSOR_FLOAT32 || x->scale > 0x1p-26F, "the input's multiplier is above 1")
        RULE(y->type == TENSOR_FLOAT32 || size_from_end(x, 0) < 512,
             "an 8-bit Softmax divides by less than 512, or it shifts by over 31 bits")
    } else {
        RULE(convolves(item) || (y->scale == x->scale && y->zero == x->zero), "it keeps the scale")
    }
    if (item->code < RELU) {
        return check_window(operands, item);
    }
    RULE(x->rank == y->rank && memcmp(x->shape, y->shape, sizeof x->shape) == 0,
         "it keeps the shape")
    return NULL;
}

/* Folds one pixel of the input into one of the output. */
static void apply_tap(const operand *operands, const operation *item, double *const *values,
                      const double *pixel, size_t tap, double *result) {
    size_t depth = operands[item->inputs[0]].shape[3];
    size_t filters = operands[item->output].shape[3];
    const double *weights = values[item->inputs[1]];
    size_t filter_size = element_count(&operands[item->inputs[1]]) / filters;
    for (size_t k = 0; k < filters; k++) {
        if (item->code == CONV_2D) {
            double sum = 0;
            for (size_t c = 0; c < depth; c++) {
                sum += pixel[c] * weights[k * filter_size + tap * depth + c];
            }
            result[k] += sum;
        } else if (item->code == DEPTHWISE_CONV_2D) {
            result[k] += pixel[k * depth / filters] * weights[tap * filters + k];
        } else {
            result[k] =
                item->code == MAX_POOL_2D ? fmax(result[k], pixel[k]) : result[k] + pixel[k];
        }
    }
}

static void slide(const operand *operands, const operation *item, double *const *values) {
    const uint32_t *in = operands[item->inputs[0]].shape;
    const uint32_t *out = operands[item->output].shape;
    window w = read_window(operands, item);
    for (int64_t place = 0; place < (int64_t)out[0] * out[1] * out[2]; place++) {
        double *result = values[item->output] + place * out[3];
        for (size_t k = 0; k < out[3]; k++) {
            result[k] = convolves(item)             ? values[item->inputs[2]][k]
                        : item->code == MAX_POOL_2D ? -INFINITY
                                                    : 0;
        }
        int inside = 0;
        for (int64_t tap = 0; tap < w.size[0] * w.size[1]; tap++) {
            int64_t row = place / out[2] % out[1] * w.stride[0] - w.before[0] + tap / w.size[1];
            int64_t column = place % out[2] * w.stride[1] - w.before[1] + tap % w.size[1];
            if (row >= 0 && row < in[1] && column >= 0 && column < in[2]) {
                int64_t pixel = (place / out[2] / out[1] * in[1] + row) * in[2] + column;
                apply_tap(operands, item, values, values[item->inputs[0]] + pixel * in[3], tap,
                          result);
                inside++;
            }
        }
        for (size_t k = 0; item->code == AVERAGE_POOL_2D && k < out[3]; k++) {
            result[k] /= inside;
        }
    }
}

static size_t broadcast_index(const operand *term, const operand *sum, size_t index) {
    size_t position = 0;
    for (size_t back = 0, stride = 1; back < 4; index /= size_from_end(sum, back++)) {
        position += index % size_from_end(sum, back) % size_from_end(term, back) * stride;
        stride *= size_from_end(term, back);
    }
    return position;
}

static void softmax(const double *x, double *y, size_t length, double beta) {
    double most = -INFINITY;
    double sum = 0;
    for (size_t i = 0; i < length; i++) {
        most = fmax(most, x[i]);
    }
    for (size_t i = 0; i < length; i++) {
        sum += y[i] = exp((x[i] - most) * beta);
    }
    for (size_t i = 0; i < length; i++) {
        y[i] /= sum;
    }
}

void compute_operation(const operand *operands, const operation *item, double *const *values) {
    /* As on Android, no infinity is left. A NaN is lost too, as it may be on any driver. */
    static const double ranges[][2] = {{-FLT_MAX, FLT_MAX}, {0, FLT_MAX}, {-1, 1}, {0, 6}};
    const operand *result = &operands[item->output];
    const double *x = values[item->inputs[0]];
    double *y = values[item->output];
    size_t count = element_count(result);
    if (item->code == SOFTMAX) {
        for (size_t i = 0, length = size_from_end(result, 0); i < count; i += length) {
            softmax(x + i, y + i, length, *(const float *)operands[item->inputs[1]].copy);
        }
        return;
    }
    for (size_t i = 0; item->code == ADD && i < count; i++) {
        y[i] = x[broadcast_index(&operands[item->inputs[0]], result, i)] +
               values[item->inputs[1]][broadcast_index(&operands[item->inputs[1]], result, i)];
    }
    if (item->code != ADD && item->code < RELU) {
        slide(operands, item, values);
    }
    const double *range =
        ranges[item->code >= RELU ? item->code - RELU + 1
                                  : integer_at(operands, item, item->input_count - 1)];
    for (size_t i = 0; i < count; i++) {
        y[i] = fmin(fmax(item->code >= RELU ? x[i] : y[i], range[0]), range[1]);
    }
}
