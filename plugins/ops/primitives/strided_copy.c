/* Plans and runs strided copies, as tiles of a plane that fit the cache. */
#include "strided_copy.h"

#include <stdlib.h>

#define TILE_BYTES 16384
#define LINE_BYTES 64
#define SHORT_COPIES_NS 1000

/* Rows of items of `size` bytes. From here on, strides count in bytes. */
typedef struct plane {
    ops_box_axis rows, columns;
    int64_t size;
} plane;

typedef void (*plane_copy)(const plane *tile, char *target, const char *source);

struct ops_copy_plan {
    ops_copy_plan *next; /* a node's copies form a ring; call->prepared is the last */
    int32_t input, output;
    int64_t target, source;
    int64_t bytes; /* of a copy that is one memcpy, or else 0 */
    plane_copy copy;
    plane whole;
    int64_t tile_rows, tile_columns, tile_count;
    double tile_ns;
    int32_t rank;
    ops_box_axis outer[];
};

/* ---- Tiles ---- */

static void copy_rows(const plane *tile, char *target, const char *source) {
    for (int64_t row = 0; row < tile->rows.count; row++) {
        memcpy(target + row * tile->rows.target, source + row * tile->rows.source,
               tile->columns.count * tile->size);
    }
}

/* Each row repeats one item, whose size divides 8. */
static void fill_rows(const plane *tile, char *target, const char *source) {
    static const uint64_t repeats[] = {
        [1] = 0x0101010101010101, [2] = 0x0001000100010001, [4] = 0x0000000100000001, [8] = 1};
    int64_t bytes = tile->columns.count * tile->size;
    for (int64_t row = 0; row < tile->rows.count; row++) {
        uint64_t word = 0;
        ops_copy_bytes(&word, source + row * tile->rows.source, tile->size);
        word *= repeats[tile->size];
        uint64_t pattern __attribute__((vector_size(16))) = {word, word};
        char *line = target + row * tile->rows.target;
        int64_t done = 0;
        for (; done + 32 <= bytes; done += 32) {
            memcpy(line + done, &pattern, 16);
            memcpy(line + done + 16, &pattern, 16);
        }
        for (; done < bytes; done += tile->size) {
            ops_copy_bytes(line + done, &word, tile->size);
        }
    }
}

/* Inlined for each size, so that memcpy becomes one or two moves. An item that is longer than
 * `piece` is covered by two pieces that overlap. */
static inline __attribute__((always_inline)) void
copy_pieces(plane tile, char *target, const char *source, int64_t piece, int64_t size) {
    for (int64_t row = 0; row < tile.rows.count; row++) {
        char *to = target + row * tile.rows.target;
        const char *from = source + row * tile.rows.source;
#pragma GCC unroll 4
        for (int64_t i = 0; i < tile.columns.count; i++) {
            memcpy(to + i * tile.columns.target, from + i * tile.columns.source, piece);
            if (size != piece) {
                memcpy(to + i * tile.columns.target + size - piece,
                       from + i * tile.columns.source + size - piece, piece);
            }
        }
    }
}

static void copy_items(const plane *tile, char *target, const char *source) {
    int64_t size = tile->size;
    if (size == 4) {
        copy_pieces(*tile, target, source, 4, 4);
    } else if (size == 1) {
        copy_pieces(*tile, target, source, 1, 1);
    } else if (size < 4) {
        copy_pieces(*tile, target, source, 2, size);
    } else if (size < 8) {
        copy_pieces(*tile, target, source, 4, size);
    } else if (size < 16) {
        copy_pieces(*tile, target, source, 8, size);
    } else if (size < 32) {
        copy_pieces(*tile, target, source, 16, size);
    } else {
        copy_pieces(*tile, target, source, 32, size);
    }
}

typedef uint32_t quad __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (quad){__VA_ARGS__})
#endif

/* Transposes a square of 4 by 4 words. Lines past `last_source` repeat that one, and those past
 * `last_target` are dropped. */
static inline __attribute__((always_inline)) void
transpose_quads(char *target, int64_t target_stride, int64_t last_target, const char *source,
                int64_t source_stride, int64_t last_source) {
    quad a = *(const quad *)source;
    quad b = *(const quad *)(source + source_stride);
    quad c = *(const quad *)(source + ge_min(2, last_source) * source_stride);
    quad d = *(const quad *)(source + last_source * source_stride);
    quad low_ab = SHUFFLE(a, b, 0, 4, 1, 5);
    quad low_cd = SHUFFLE(c, d, 0, 4, 1, 5);
    quad high_ab = SHUFFLE(a, b, 2, 6, 3, 7);
    quad high_cd = SHUFFLE(c, d, 2, 6, 3, 7);
    *(quad *)target = SHUFFLE(low_ab, low_cd, 0, 1, 4, 5);
    *(quad *)(target + target_stride) = SHUFFLE(low_ab, low_cd, 2, 3, 6, 7);
    if (last_target >= 2) {
        *(quad *)(target + 2 * target_stride) = SHUFFLE(high_ab, high_cd, 0, 1, 4, 5);
    }
    if (last_target >= 3) {
        *(quad *)(target + 3 * target_stride) = SHUFFLE(high_ab, high_cd, 2, 3, 6, 7);
    }
}

/* Items of 4 bytes, adjacent along the target's rows and down the source's columns. The last
 * square of a row or column overlaps the one before it. */
static void transpose_words(const plane *tile, char *target, const char *source) {
    const ops_box_axis rows = tile->rows;
    const ops_box_axis columns = tile->columns;
    if (rows.count < 4 || columns.count < 4) {
        copy_items(tile, target, source);
        return;
    }
    for (int64_t i = 0; i < rows.count; i += 4) {
        int64_t row = ge_min(i, rows.count - 4);
        for (int64_t j = 0; j < columns.count; j += 4) {
            int64_t column = ge_min(j, columns.count - 4);
            transpose_quads(target + row * rows.target + column * 4, rows.target, 3,
                            source + row * 4 + column * columns.source, columns.source, 3);
        }
    }
}

/* The same between 2 or 3 planes, which are the rows, and pixels that interleave them. A quad runs
 * over into the next pixel, so the last pixels go one by one. */
static void interleave_words(const plane *tile, char *target, const char *source) {
    const ops_box_axis planes = tile->rows;
    const ops_box_axis pixels = tile->columns;
    int64_t left = pixels.count;
    for (; left > 4 && planes.target == 4; left -= 4, target += 4 * pixels.target, source += 16) {
        transpose_quads(target, pixels.target, 3, source, planes.source, planes.count - 1);
    }
    for (; left > 4; left -= 4, target += 16, source += 4 * pixels.source) {
        transpose_quads(target, planes.target, planes.count - 1, source, pixels.source, 3);
    }
    copy_items(&(plane){planes, {left, pixels.target, pixels.source}, 4}, target, source);
}

/* ---- Plans ---- */

ops_box ops_broadcast_box(const ge_tensor *target, const ge_tensor *source) {
    ops_box box = {.rank = target->rank};
    int64_t strides[GE_MAX_RANK];
    ge_broadcast_strides(source, target->rank, strides);
    for (int32_t i = 0; i < target->rank; i++) {
        box.axes[i] = (ops_box_axis){.count = target->shape[i], .source = strides[i]};
    }
    ops_make_target_dense(&box);
    return box;
}

void ops_make_target_dense(ops_box *box) {
    int64_t stride = 1;
    for (int32_t i = box->rank - 1; i >= 0; i--) {
        box->axes[i].target = stride;
        stride *= box->axes[i].count;
    }
}

/* Lists the axes from the innermost on, without those of one element, and merged where they can
 * be. Returns their number. */
static int32_t coalesce_axes(const ops_box *box, int64_t size, ops_box_axis *axes) {
    int32_t rank = 0;
    for (int32_t i = box->rank - 1; i >= 0; i--) {
        ops_box_axis axis = box->axes[i];
        if (axis.count == 1) {
            continue;
        }
        axis.target *= size;
        axis.source *= size;
        ops_box_axis *inner = &axes[rank > 0 ? rank - 1 : 0];
        if (rank > 0 && axis.target == inner->target * inner->count &&
            axis.source == inner->source * inner->count) {
            inner->count *= axis.count;
        } else {
            axes[rank++] = axis;
        }
    }
    return rank;
}

static void swap_axes(ops_box_axis *a, ops_box_axis *b) {
    ops_box_axis kept = *a;
    *a = *b;
    *b = kept;
}

static bool is_dense(ops_box_axis axis, int64_t size) {
    return axis.target == size && axis.source == size;
}

/* Picks the routine for the plane and the shape of its tiles, and estimates the time of one. */
static void choose_tiles(ops_copy_plan *plan) {
    plane *whole = &plan->whole;
    int64_t size = whole->size;
    int64_t widest = TILE_BYTES / size;
    double item_ns = ops_copy_ns(TILE_BYTES) / (double)widest;
    if (is_dense(whole->columns, size)) {
        plan->copy = copy_rows;
        widest *= 8;
    } else if (whole->columns.source == 0 && whole->columns.target == size && 8 % size == 0 &&
               whole->columns.count >= 8) {
        plan->copy = fill_rows;
    } else if (size == 4 && whole->columns.target == 4 && whole->rows.source == 4 &&
               whole->columns.count >= 4 && whole->rows.count >= 4) {
        plan->copy = transpose_words;
        widest = 256;
        item_ns *= 1.5;
    } else {
        if (whole->columns.count < 8 && whole->rows.count > whole->columns.count) {
            swap_axes(&whole->rows, &whole->columns);
        }
        ops_box_axis rows = whole->rows;
        int64_t pixel = 4 * rows.count;
        bool interleaves =
            size == 4 && (rows.count == 2 || rows.count == 3) &&
            ((rows.target == 4 && whole->columns.target == pixel && whole->columns.source == 4) ||
             (rows.source == 4 && whole->columns.source == pixel && whole->columns.target == 4));
        plan->copy = interleaves ? interleave_words : copy_items;
        widest = ge_max(256, widest / whole->rows.count);
        item_ns += 0.4;
    }
    plan->tile_columns = ge_min(whole->columns.count, widest);
    plan->tile_rows =
        ge_min(whole->rows.count, ge_ceil_div(TILE_BYTES, 16 * plan->tile_columns * size) * 16);
    plan->tile_ns = 10 + (double)plan->tile_rows * (1 + (double)plan->tile_columns * item_ns);
    plan->tile_count = ge_ceil_div(whole->rows.count, plan->tile_rows) *
                       ge_ceil_div(whole->columns.count, plan->tile_columns);
}

ops_copy_plan *ops_plan_copy(ge_call *call, ge_setup *setup, const ops_box *box, ge_type type) {
    int64_t size = (int64_t)ge_type_size(type);
    ops_box_axis list[GE_COUNT_OF(box->axes) + 3];
    int32_t rank = coalesce_axes(box, size, list);
    list[rank] = list[rank + 1] = list[rank + 2] = (ops_box_axis){1, size, size};
    int32_t outer_rank = rank > 2 ? rank - 2 : 0;
    ops_copy_plan *plan = ge_call_allocate(call, sizeof *plan + outer_rank * sizeof *list);
    if (!plan) {
        return NULL;
    }
    plan->target = box->target * size;
    plan->source = box->source * size;
    ops_box_axis *axes = list;
    if (rank <= 1 && is_dense(axes[0], size)) {
        plan->bytes = axes[0].count * size;
    } else if (is_dense(axes[0], size) && axes[0].count * size <= LINE_BYTES) {
        size *= axes++->count; /* a short row counts as one item */
        rank--;
    }
    /* If columns are strided in the source, take as rows the axis that reuses their cache lines. */
    for (int32_t i = 2; i < rank && llabs(axes[0].source) > size; i++) {
        if (axes[i].source != 0 && llabs(axes[i].source) < llabs(axes[1].source)) {
            swap_axes(&axes[1], &axes[i]);
        }
    }
    plan->whole = (plane){axes[1], axes[0], size};
    choose_tiles(plan);
    for (int32_t i = 2; i < rank; i++) {
        plan->outer[plan->rank++] = axes[i];
        plan->tile_count *= axes[i].count;
    }
    setup->cost_ns += (double)plan->tile_count * plan->tile_ns;
    return plan;
}

/* ---- Running a plan ---- */

typedef struct copy_job {
    const ops_copy_plan *plan;
    char *target;
    const char *source;
} copy_job;

static void copy_tiles(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)call, (void)scratch;
    const copy_job *job = context;
    const ops_copy_plan *plan = job->plan;
    const plane *whole = &plan->whole;
    int64_t across = ge_ceil_div(whole->columns.count, plan->tile_columns);
    int64_t down = ge_ceil_div(whole->rows.count, plan->tile_rows);
    plane tile = *whole;
    for (int64_t index = first; index < end; index++) {
        /* Small planes are one tile each, and would be mostly divisions. */
        int64_t number = across * down == 1 ? index : index / (across * down);
        int64_t place = index - number * across * down;
        int64_t column = place ? place % across * plan->tile_columns : 0;
        int64_t row = place ? place / across * plan->tile_rows : 0;
        int64_t target = row * tile.rows.target + column * tile.columns.target;
        int64_t source = row * tile.rows.source + column * tile.columns.source;
        for (int64_t i = 0, rest = number; rest > 0; i++) {
            int64_t above = i + 1 < plan->rank ? rest / plan->outer[i].count : 0;
            target += (rest - above * plan->outer[i].count) * plan->outer[i].target;
            source += (rest - above * plan->outer[i].count) * plan->outer[i].source;
            rest = above;
        }
        tile.rows.count = ge_min(plan->tile_rows, whole->rows.count - row);
        tile.columns.count = ge_min(plan->tile_columns, whole->columns.count - column);
        plan->copy(&tile, job->target + target, job->source + source);
    }
}

void ops_run_copy(const ge_call *call, const ops_copy_plan *plan, void *target,
                  const void *source) {
    copy_job job = {plan, (char *)target + plan->target, (const char *)source + plan->source};
    if (plan->bytes > 0 && job.target == job.source) {
        return; /* the memory planner has aliased the two */
    }
    if (plan->tile_count == 1) {
        plan->copy(&plan->whole, job.target, job.source);
    } else {
        ge_parallel_items(call, plan->tile_count, plan->tile_ns, false, copy_tiles, &job);
    }
}

/* For a node whose copies are all short and in one piece, as those of a stream's ring buffers. */
static ge_status run_short_copies(ge_call *call) {
    const ops_copy_plan *plan = call->prepared;
    do {
        plan = plan->next;
        char *target = (char *)call->out[plan->output]->data + plan->target;
        const char *source = (const char *)call->in[plan->input]->data + plan->source;
        if (target != source) {
            memcpy(target, source, plan->bytes);
        }
    } while (plan != call->prepared);
    return GE_OK;
}

ge_status ops_add_copy(ge_call *call, ge_setup *setup, const ops_box *box, int32_t input,
                       int32_t output) {
    const ge_tensor *result = call->out[output];
    bool is_empty = !result;
    for (int32_t i = 0; i < box->rank; i++) {
        is_empty = is_empty || box->axes[i].count == 0;
    }
    if (is_empty) {
        return GE_OK;
    }
    ops_copy_plan *plan = ops_plan_copy(call, setup, box, result->type);
    if (!plan) {
        return GE_NO_MEMORY;
    }
    plan->input =
        input >= call->in_count || (input >= 0 && !call->in[input]) ? OPS_FROM_ZERO : input;
    plan->output = output;
    ops_copy_plan *last = call->prepared ? (ops_copy_plan *)call->prepared : plan;
    bool is_short = plan->input >= 0 && plan->bytes > 0 && setup->cost_ns < SHORT_COPIES_NS;
    if (last == plan || setup->run == run_short_copies) {
        setup->run = is_short ? run_short_copies : ops_run_copies;
    }
    plan->next = last->next;
    last->next = plan;
    call->prepared = plan;
    if (plan->input >= 0 && (size_t)plan->bytes == ge_tensor_bytes(result)) {
        ge_call_alias(call, GE_ALIAS_VIEW, input, output, plan->source);
    } else if (plan->input >= 0 && (size_t)plan->bytes == ge_tensor_bytes(call->in[input])) {
        ge_call_alias(call, GE_ALIAS_PART, input, output, plan->target);
    }
    return GE_OK;
}

ge_status ops_run_copies(ge_call *call) {
    static const ge_string zero = {0}; /* the widest element */
    const ops_copy_plan *last = call->prepared;
    int64_t work = 0;
    for (const ops_copy_plan *plan = last; plan; plan = plan == last ? NULL : plan) {
        plan = plan->next;
        if (ge_poll(call, &work, plan->tile_count * plan->tile_rows * plan->tile_columns)) {
            return GE_CANCELLED;
        }
        void *target = call->out[plan->output]->data;
        const void *other = plan->input == OPS_FROM_OUTPUT ? target : (const void *)&zero;
        ops_run_copy(call, plan, target, plan->input >= 0 ? call->in[plan->input]->data : other);
    }
    return GE_OK;
}

ge_status ops_prepare_view(ge_call *call, ge_setup *setup) {
    setup->cost_ns = ops_copy_ns((int64_t)ge_tensor_bytes(call->in[0]));
    ge_call_alias(call, GE_ALIAS_VIEW, 0, 0, 0);
    return GE_OK;
}

ge_status ops_run_view(ge_call *call) {
    if (call->out[0]->data != call->in[0]->data) {
        ops_copy(call, call->out[0]->data, call->in[0]->data,
                 (int64_t)ge_tensor_bytes(call->in[0]));
    }
    return GE_OK;
}
