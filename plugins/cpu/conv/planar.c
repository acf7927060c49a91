/* A kernel for convolutions and pools that stay channels-first: those with too few channels to fill
 * a vector, and channelwise ones that would stand alone between two Transposes. */
#include "conv.h"
#include "layer.h"
#include "layout/layout.h"

enum {
    /* With fewer channels in the image, or in a group that has one filter, vectors are mostly
       empty. */
    FEW_CHANNELS = 8,
    FEW_IN_GROUP = 5,
    MIN_WIDTH = 16,
    MAX_TAPS = 4096,
    BAND_FLOATS = 4096,
    MAX_SEARCH = 8
};

/* A unit is a band of rows of one plane of the output. */
typedef struct plan {
    cpu_layer layer;
    int64_t sources;       /* the planes of input that one plane of output reads */
    int64_t length, lines; /* of a phase of the copy, and its rows for each source */
    int64_t band, bands, units, tasks;
    int64_t offsets[];
} plan;

static bool read_layer(const ge_node *node, cpu_layer *layer) {
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    const ge_tensor *w = ge_value_tensor(ge_node_input(node, 1));
    *layer = (cpu_layer){.kind = w                             ? CPU_DEPTHWISE
                                 : ge_node_is(node, "MaxPool") ? CPU_MAXIMUM
                                                               : CPU_AVERAGE};
    if (x->type != GE_FLOAT32 || (w && (w->rank != x->rank || ge_tensor_count(w) <= 0)) ||
        ge_node_output(node, 1) ||
        !cpu_layer_read(layer, node, x->rank - 2, w ? w->shape + 2 : NULL)) {
        return false;
    }
    layer->groups = layer->filters = w ? w->shape[0] : x->shape[1];
    layer->channels = w ? w->shape[1] * layer->groups : x->shape[1];
    /* A mean must have one divisor for all outputs. */
    bool is_padded =
        layer->down.before || layer->down.after || layer->across.before || layer->across.after;
    bool is_uniform = layer->padding == CPU_PADS_EXPLICIT &&
                      (!is_padded || ge_node_int(node, "count_include_pad"));
    return layer->channels > 0 && cpu_layer_taps(layer) * (w ? w->shape[1] : 1) <= MAX_TAPS &&
           (w ? ge_node_int(node, "group") == w->shape[0]
              : layer->kind == CPU_MAXIMUM || is_uniform);
}

/* Whether another layer may follow, which would want its input channels-last anyway. */
static bool may_reach_layer(const ge_value *y) {
    static const char *const layers[] = {"Conv", "ConvTranspose", "MaxPool", "AveragePool",
                                         "Transpose"};
    for (int i = 0; i < MAX_SEARCH && ge_value_reader(y, 0); i++) {
        const ge_node *reader = ge_value_reader(y, 0);
        if (ge_value_reader(y, 1) || ge_node_is_any(reader, layers, GE_COUNT_OF(layers))) {
            return true;
        }
        y = ge_node_output(reader, 0);
    }
    return ge_value_reader(y, 0);
}

bool cpu_prefers_planar(const ge_node *node) {
    const ge_value *x = ge_node_input(node, 0), *y = ge_node_output(node, 0);
    const ge_tensor *result = ge_value_tensor(y);
    cpu_layer layer;
    if (!result || result->rank < 3 || !read_layer(node, &layer)) {
        return false;
    }
    int64_t width = result->shape[result->rank - 1], sources = layer.channels / layer.groups;
    if (width >= 0 && width < MIN_WIDTH) {
        return false;
    }
    bool is_separated = layer.kind == CPU_MAXIMUM && layer.down.kernel >= CPU_SEPARATED_KERNEL;
    return sources > 1 ? sources < FEW_IN_GROUP
                       : layer.channels < FEW_CHANNELS ||
                             (!is_separated && !cpu_channels_last_source(x) && !may_reach_layer(y));
}

static ge_status create(ge_call *call) {
    cpu_layer layer;
    return read_layer(call->node, &layer) ? GE_OK : GE_UNSUPPORTED;
}

static int64_t line_floats(const plan *p) {
    return p->layer.across.stride * p->length;
}

static int64_t tap_count(const plan *p) {
    return p->sources * cpu_layer_taps(&p->layer);
}

static void list_taps(plan *p) {
    const cpu_axis *down = &p->layer.down, *across = &p->layer.across;
    for (int64_t tap = 0; tap < tap_count(p); tap++) {
        int64_t x = tap % across->kernel * across->dilation, row = tap / across->kernel;
        int64_t line = row / down->kernel * p->lines + row % down->kernel * down->dilation;
        p->offsets[tap] =
            line * line_floats(p) + x % across->stride * p->length + x / across->stride;
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    cpu_layer layer;
    read_layer(call->node, &layer);
    GE_TRY(cpu_layer_resolve(call, &layer, x->rank == 4 ? x->shape[2] : 1, x->shape[x->rank - 1],
                             x->shape[1]));
    plan sized = {.layer = layer, .sources = layer.channels / layer.groups};
    bool is_cut =
        layer.kind == CPU_AVERAGE && (cpu_axis_overhang(&layer.down) > layer.down.after ||
                                      cpu_axis_overhang(&layer.across) > layer.across.after);
    if (ge_tensor_count(x) == 0 || is_cut ||
        layer.across.output * tap_count(&sized) > CPU_CHUNK_MACS) {
        return GE_UNSUPPORTED;
    }
    plan *p = ge_call_allocate(call, sizeof *p + (size_t)tap_count(&sized) * sizeof(int64_t));
    if (!p) {
        return GE_NO_MEMORY;
    }
    *p = sized;
    p->length = ge_ceil_div(cpu_axis_span(&layer.across, layer.across.output), layer.across.stride);
    p->band =
        ge_max(BAND_FLOATS / line_floats(p) / layer.down.stride, 2 * cpu_axis_span(&layer.down, 1));
    p->band = ge_min(ge_min(ge_round_up(p->band, 2), layer.down.output),
                     CPU_CHUNK_MACS / (layer.across.output * tap_count(p)));
    p->bands = ge_ceil_div(layer.down.output, p->band);
    p->lines = cpu_axis_span(&layer.down, p->band);
    p->units = x->shape[0] * layer.groups * p->bands;
    list_taps(p);
    setup->flops = 2.0 * (double)ge_tensor_count(call->out[0]) * (double)tap_count(p);
    setup->cost_ns = 30 + setup->flops / 40 + 0.15 * (double)ge_tensor_count(x);
    setup->task_scratch_bytes =
        cpu_float_bytes((double)(p->sources * p->lines) * (double)line_floats(p) + CPU_LINE_FLOATS);
    p->tasks = cpu_short_task_count(call, setup->cost_ns);
    call->prepared = p;
    return GE_OK;
}

static void fill(float *to, int64_t count, float value) {
    for (int64_t i = 0; i < count; i++) {
        to[i] = value;
    }
}

/* Copies `lines` rows of a plane from row `top` on, padded and split into phases. */
static void copy_rows(const cpu_planar_kernels *kernels, const plan *p, const float *plane,
                      int64_t top, int64_t lines, float *copy) {
    const cpu_axis *across = &p->layer.across;
    const float padding = p->layer.kind == CPU_MAXIMUM ? -INFINITY : 0;
    const bool is_padded = cpu_axis_is_padded(across);
    const int64_t pitch = line_floats(p);
    for (int64_t phase = 0; phase < across->stride; phase++) {
        int64_t shift = phase - across->before;
        int64_t first = ge_min(ge_ceil_div(ge_max(-shift, 0), across->stride), p->length);
        int64_t end = ge_clamp(ge_ceil_div(ge_max(across->input - shift, 0), across->stride), first,
                               p->length);
        int64_t above = ge_clamp(-top, 0, lines);
        int64_t below = end > first ? ge_clamp(p->layer.down.input - top, above, lines) : above;
        float *to = copy + phase * p->length;
        for (int64_t y = 0; y < lines && (is_padded || y < above || below < lines); y++) {
            fill(to + y * pitch, y >= above && y < below ? first : end, padding);
            fill(to + y * pitch + end, p->length - end, padding);
        }
        if (below > above) {
            kernels->take_every(across->stride, below - above, end - first,
                                plane + (top + above) * across->input + first * across->stride +
                                    shift,
                                across->input, to + above * pitch + first, pitch);
        }
    }
}

static void run_units(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    const plan *p = context;
    const cpu_planar_kernels *kernels = cpu_kernels_of(call)->planar;
    const cpu_axis *down = &p->layer.down, *across = &p->layer.across;
    bool convolves = p->layer.kind == CPU_DEPTHWISE;
    const float *bias = convolves ? cpu_optional_data(call->in[2]) : NULL;
    for (int64_t unit = first; unit < end; unit++) {
        int64_t plane = unit / p->bands, row = unit % p->bands * p->band,
                filter = plane % p->layer.groups;
        cpu_planar band = {
            .kind = (cpu_layer_kind)p->layer.kind,
            .rows = ge_min(p->band, down->output - row),
            .width = across->output,
            .taps = tap_count(p),
            .copy = scratch,
            .offsets = p->offsets,
            .row_step = down->stride * line_floats(p),
            .weights = convolves ? (const float *)call->in[1]->data + filter * tap_count(p) : NULL,
            .bias = bias ? bias[filter] : 0,
            .out = (float *)call->out[0]->data + (plane * down->output + row) * across->output};
        for (int64_t i = 0; i < p->sources; i++) {
            copy_rows(kernels, p,
                      (const float *)call->in[0]->data +
                          (plane * p->sources + i) * down->input * across->input,
                      cpu_axis_start(down, row), cpu_axis_span(down, band.rows),
                      (float *)scratch + i * p->lines * line_floats(p));
        }
        kernels->slide(&band);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->units, 1, p->tasks, run_units, p);
    return GE_OK;
}

const ge_phases cpu_planar_kernel = {.create = create, .prepare = prepare, .run = run};
