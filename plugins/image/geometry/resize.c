/* image.Resize: its schema, its shape rule, and its passes along the two axes.
 *
 * A pass sums whole lines. Going down, those are the picture's rows. Going across they are single
 * pixels, so the tuned kernel first transposes a band of rows, which makes them long enough. */
#include "resize.h"

#include "image.h"
#include "size.h"

/* ---- Shapes ---- */

/* torchvision's rule: the shorter side gets `shorter`, unless the longer would exceed max_size. */
static ge_status fit_shorter_side(const ge_call *call, const int64_t from[2], int64_t shorter,
                                  int64_t size[2]) {
    const ge_attribute *most = ge_node_attribute(call->node, "max_size");
    if (shorter < 1 || shorter > IMAGE_MAX_SIDE) {
        return ge_call_fail(call, "the shorter side is %" PRId64 ", and must be from 1 to %d",
                            shorter, IMAGE_MAX_SIDE);
    }
    if (most && most->integer < shorter) {
        return ge_call_fail(call, "'max_size' is %" PRId64 ", which is less than 'size'",
                            most->integer);
    }
    if (from[0] <= 0 || from[1] <= 0) {
        return GE_OK;
    }
    int small = from[1] <= from[0];
    int64_t longer = ge_multiply_dimensions(shorter, from[!small]) / from[small];
    if (most && longer > most->integer) {
        shorter = ge_max(ge_multiply_dimensions(most->integer, shorter) / longer, 1);
        longer = most->integer;
    }
    if (longer > IMAGE_MAX_SIDE) {
        return ge_call_fail(call, "the longer side would be %" PRId64 ", but the limit is %d",
                            longer, IMAGE_MAX_SIDE);
    }
    size[small] = shorter;
    size[!small] = longer;
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *picture = call->in[0];
    GE_TRY(image_check_picture(call, picture));
    const int64_t *from = picture->shape + picture->rank - 3;
    int64_t size[2] = {GE_UNKNOWN, GE_UNKNOWN};
    int32_t count = 0;
    const int64_t *given = ge_node_ints(call->node, "size", &count);
    if (count == 1 && !call->in[1]) {
        GE_TRY(fit_shorter_side(call, from, given[0], size));
    } else if (ge_node_attribute(call->node, "max_size")) {
        return ge_call_fail(call, "'max_size' goes only with a 'size' of one number");
    } else {
        GE_TRY(image_read_size(call, call->in[1], size));
    }
    if (from[0] == 0 || from[1] == 0) {
        return ge_call_fail(call, "the picture is %s, and has no pixels", GE_SHAPE_TEXT(picture));
    }
    ge_copy_shape(call->out[0], picture);
    memcpy(call->out[0]->shape + picture->rank - 3, size, sizeof size);
    return GE_OK;
}

/* ---- Plain sums ---- */

static void sum_bytes(const void *lines, int64_t length, const resize_weight *weights, int64_t taps,
                      void *out) {
    for (int64_t i = 0; i < length; i++) {
        int64_t sum = 1 << (RESIZE_PRECISION - 1);
        for (int64_t k = 0; k < taps; k++) {
            sum += ((const uint8_t *)lines)[k * length + i] * (int64_t)weights[k].fixed;
        }
        ((uint8_t *)out)[i] = (uint8_t)ge_clamp(sum >> RESIZE_PRECISION, 0, UINT8_MAX);
    }
}

static void sum_floats(const void *lines, int64_t length, const resize_weight *weights,
                       int64_t taps, void *out) {
    for (int64_t i = 0; i < length; i++) {
        double sum = 0;
        for (int64_t k = 0; k < taps; k++) {
            sum += ((const float *)lines)[k * length + i] * (double)weights[k].real;
        }
        ((float *)out)[i] = (float)sum;
    }
}

/* ---- Passes ---- */

/* Resizes the middle axis of [outer, axis, inner]. */
typedef struct pass {
    resize_axis axis;
    int64_t outer, inner, size; /* `size` is the bytes of an element */
    resize_sum sum;
    const resize_kernels *banded; /* NULL unless bands are transposed */
    int64_t items;                /* lines, or bands */
    double item_ns;
    const char *in;
    char *out;
} pass;

typedef struct resize_plan {
    pass passes[2];
    int count;
} resize_plan;

static void sum_window(const pass *self, const char *lines, int64_t length, int64_t i, char *out) {
    ge_range window = self->axis.windows[i];
    self->sum(lines + window.first * length * self->size, length,
              self->axis.weights + i * self->axis.taps, window.end - window.first,
              out + i * length * self->size);
}

static void run_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)call, (void)scratch;
    const pass *self = context;
    int64_t line_bytes = self->inner * self->size;
    for (int64_t item = first; item < end; item++) {
        int64_t outer = item / self->axis.to;
        sum_window(self, self->in + outer * self->axis.from * line_bytes, self->inner,
                   item % self->axis.to, self->out + outer * self->axis.to * line_bytes);
    }
}

static void run_bands(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    const pass *self = context;
    int64_t from = self->axis.from * self->inner, to = self->axis.to * self->inner;
    char *columns = scratch, *sums = columns + from * RESIZE_BLOCK * self->size;
    for (int64_t top = first * RESIZE_BLOCK; top < end * RESIZE_BLOCK; top += RESIZE_BLOCK) {
        int64_t rows = ge_min(self->outer - top, RESIZE_BLOCK);
        if (rows < RESIZE_BLOCK) { /* what scratch holds might be denormal, and slow */
            memset(columns, 0, (size_t)(sums - columns));
        }
        self->banded->transpose(rows, from, self->in + top * from * self->size, from, columns,
                                RESIZE_BLOCK);
        GE_FOR_ROWS(call, i, self->axis.to, self->axis.taps * self->inner) {
            sum_window(self, columns, self->inner * RESIZE_BLOCK, i, sums);
        }
        self->banded->transpose(to, rows, sums, RESIZE_BLOCK, self->out + top * to * self->size,
                                to);
    }
}

/* A band of fewer rows than this is mostly padding. */
#define LEAST_BAND_ROWS 4

/* Picks the pass's kernel among `tuned`, which may be NULL, and declares what it needs. */
static void choose_kernel(pass *self, const resize_kernels *tuned, ge_setup *setup) {
    bool is_long = self->inner >= RESIZE_BLOCK;
    bool is_tuned = tuned && (is_long || self->outer >= LEAST_BAND_ROWS);
    self->sum = is_tuned ? tuned->sum : self->size == 1 ? sum_bytes : sum_floats;
    self->banded = is_tuned && !is_long ? tuned : NULL;
    self->items =
        self->banded ? ge_ceil_div(self->outer, RESIZE_BLOCK) : self->outer * self->axis.to;
    if (is_tuned && tuned->pack) {
        tuned->pack(self->axis.weights, self->axis.to * self->axis.taps);
    }
    if (self->banded) {
        setup->task_scratch_bytes = (size_t)ge_max((int64_t)setup->task_scratch_bytes,
                                                   (self->axis.from + self->axis.to) * self->inner *
                                                       RESIZE_BLOCK * self->size);
    }
    double products = (double)(self->outer * self->inner * self->axis.to) * (double)self->axis.taps;
    self->item_ns = products * (is_tuned ? 0.04 : 1) / (double)self->items;
    setup->flops += 2 * products;
    setup->cost_ns += self->item_ns * (double)self->items;
}

static ge_status run(ge_call *call) {
    const resize_plan *plan = call->prepared;
    if (plan->count == 0) {
        memmove(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    }
    for (int i = 0; i < plan->count; i++) {
        pass self = plan->passes[i];
        self.in = i == 0 ? call->in[0]->data : call->scratch;
        self.out = i == plan->count - 1 ? call->out[0]->data : call->scratch;
        ge_parallel_items(call, self.items, self.item_ns, self.banded,
                          self.banded ? run_bands : run_lines, &self);
    }
    return GE_OK;
}

/* ---- The nearest pixel, which takes no sums, and both axes at once ---- */

static inline void pick_pixels(const resize_axis *across, const char *in, char *out, int64_t size) {
    const ge_range *windows = across->windows;
    int64_t x = 0, width = across->to;
    if (size == 3) { /* moves 4 bytes at once, where both rows have another pixel */
        int64_t safe = width - 1;
        while (safe > 0 && windows[safe - 1].end == across->from) {
            safe--;
        }
        _Pragma("GCC unroll 4") for (; x < safe; x++) {
            memcpy(out + x * 3, in + windows[x].first * 3, 4);
        }
    }
    _Pragma("GCC unroll 4") for (; x < width; x++) {
        memcpy(out + x * size, in + windows[x].first * size, (size_t)size);
    }
}

static void pick_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)scratch;
    const resize_plan *plan = context;
    const resize_axis *down = &plan->passes[0].axis, *across = &plan->passes[1].axis;
    int64_t size = plan->passes[1].inner * plan->passes[1].size;
    const char *before = NULL;
    for (int64_t i = first; i < end; i++) {
        int64_t row = i / down->to * down->from + down->windows[i % down->to].first;
        const char *in = (const char *)call->in[0]->data + row * across->from * size;
        char *out = (char *)call->out[0]->data + i * across->to * size;
        if (in == before) {
            memcpy(out, out - across->to * size, (size_t)(across->to * size));
        } else if (size == 1) { /* a constant size makes each copy a move or two */
            pick_pixels(across, in, out, 1);
        } else if (size == 3) {
            pick_pixels(across, in, out, 3);
        } else if (size == 4) {
            pick_pixels(across, in, out, 4);
        } else {
            pick_pixels(across, in, out, size);
        }
        before = in;
    }
}

static ge_status run_nearest(ge_call *call) {
    const resize_plan *plan = call->prepared;
    ge_parallel_items(call, plan->passes[1].outer, (double)plan->passes[1].axis.to, false,
                      pick_rows, plan);
    return GE_OK;
}

/* ---- Planning ---- */

/* The state is the tuned kernels, or NULL in the plain kernel. */
static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *picture = call->in[0];
    const resize_kernels *tuned = call->state;
    resize_filter filter = (resize_filter)ge_node_int(call->node, "filter");
    bool is_nearest = filter == RESIZE_NEAREST, has_floats = picture->type == GE_FLOAT32;
    const int64_t *to = call->out[0]->shape + picture->rank - 3;
    ge_tensor now = *picture;
    int64_t *from = now.shape + now.rank - 3;
    /* uint8 is rounded after each pass, so their order has to be Pillow's. */
    bool is_down_first = is_nearest || from[0] - to[0] > ge_max(0, 2 * (from[1] - to[1]));
    resize_plan plan = {0};
    for (int i = 0; i < 2 && ge_tensor_count(call->out[0]) > 0; i++) {
        int side = is_down_first ? i : 1 - i, axis = now.rank - 3 + side;
        if (from[side] == to[side] && !is_nearest) {
            continue;
        }
        pass *self = &plan.passes[plan.count++];
        *self = (pass){.axis = {.from = from[side], .to = to[side]},
                       .outer = ge_count_axes(&now, 0, axis),
                       .inner = ge_count_axes(&now, axis + 1, now.rank),
                       .size = (int64_t)ge_type_size(now.type)};
        GE_TRY(resize_weigh(call, filter, has_floats, &self->axis));
        if (!is_nearest) {
            choose_kernel(self, tuned ? &tuned[has_floats] : NULL, setup);
            setup->scratch_bytes = plan.count == 2 ? ge_tensor_bytes(&now) : 0;
        }
        from[side] = to[side];
    }
    if (plan.count == 0 && ge_same_shape(picture, call->out[0])) {
        ge_call_alias(call, GE_ALIAS_VIEW, 0, 0, 0);
    }
    setup->run = is_nearest ? run_nearest : NULL;
    return ge_call_keep(call, &plan, sizeof plan);
}

ge_status image_register_resize(ge_registry *registry, ge_cpu_features features) {
    const ge_op op = {.name = "image.Resize",
                      .inputs = "picture:T shape?!:int64",
                      .outputs = "resized:T",
                      .types = "T:uint8|float32",
                      .attributes = "size?:ints max_size?:int "
                                    "filter:nearest|box|bilinear|hamming|bicubic|lanczos=bilinear",
                      .summary = "Resizes a picture with antialiasing, as Pillow does.",
                      .infer = infer,
                      .kernel = {.prepare = prepare, .run = run}};
    ge_kernel kernel = {.name = "image.resize",
                        .op = op.name,
                        .priority = 100,
                        .phases = op.kernel,
                        .data = resize_portable};
#ifdef __x86_64__
    kernel.data = ge_cpu_has(features, GE_CPU_X86_V3) ? resize_avx2 : resize_portable;
#else
    (void)features;
#endif
    GE_TRY(ge_register_ops(registry, &op, 1));
    return ge_register_kernels(registry, &kernel, 1);
}
