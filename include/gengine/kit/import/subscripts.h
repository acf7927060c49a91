/* TensorFlow's StridedSlice, for importers. It has an entry for each subscript of
 * x[a:b:c, d, ..., None]. Axes after the ellipsis count from the end, so the rank need not be
 * known.
 */
#ifndef GENGINE_KIT_IMPORT_SUBSCRIPTS_H
#define GENGINE_KIT_IMPORT_SUBSCRIPTS_H

#include "../emit.h"

enum { GE_MAX_SUBSCRIPTS = 2 * GE_MAX_RANK };

/* Each mask has a bit for each entry. */
typedef struct ge_subscripts {
    int32_t count;                   /* of entries, up to GE_MAX_SUBSCRIPTS */
    ge_value *starts, *ends, *steps; /* int64 lists of that length */
    uint32_t open_starts, open_ends, ellipsis, new_axes, shrunk;
    uint32_t may_underrun; /* the start may be below -1 */
    uint32_t may_reverse;  /* the step may be negative */
    bool ends_are_offsets; /* from the starts */
    uint32_t ranges;       /* the entries of no other kind; ge_emit_subscripts sets it */
} ge_subscripts;

static inline bool ge_mask_has(uint32_t mask, int32_t bit) {
    return mask >> bit & 1;
}

/* The mask of the items that are below `bound`. A negative count says that they are not known. */
static inline uint32_t ge_mask_below(const int64_t *items, int32_t count, int64_t bound) {
    uint32_t mask = count < 0 ? UINT32_MAX : 0;
    for (int32_t i = 0; i < count; i++) {
        mask |= (uint32_t)(items[i] < bound) << i;
    }
    return mask;
}

/* The axis of an entry, where only the entries in `counted` have one. */
static inline int64_t ge_subscript_axis(const ge_subscripts *self, int32_t entry,
                                        uint32_t counted) {
    uint32_t before = (UINT32_C(1) << entry) - 1;
    return self->ellipsis & before ? -__builtin_popcount(counted & ~before)
                                   : __builtin_popcount(counted & before);
}

/* `stated`, with the entries in `mask` taken from `open` instead. */
static inline ge_value *ge_subscripts_open(ge_graph *graph, const ge_subscripts *self,
                                           uint32_t mask, ge_value *open, ge_value *stated) {
    uint8_t is_open[GE_MAX_SUBSCRIPTS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (ge_mask_has(self->ranges, i)) {
            is_open[count++] = ge_mask_has(mask, i);
        }
    }
    ge_tensor flags = {is_open, GE_BOOL, 1, {count}};
    return mask & self->ranges
               ? GE_EMIT(graph, "Where", ge_graph_add_constant(graph, NULL, &flags, false), open,
                         stated)
               : stated;
}

/* The position of the first element: from -1 if the step is negative, else up to the size. */
static inline ge_value *ge_subscripts_clamp(ge_graph *graph, ge_value *starts, ge_value *sizes,
                                            ge_value *reverses) {
    ge_value *back = GE_EMIT(graph, "Neg", ge_emit_cast(graph, reverses, GE_INT64));
    ge_value *wraps = GE_EMIT(graph, "Less", starts, GE_EMIT_INTS(graph, 0));
    starts = GE_EMIT(graph, "Where", wraps, GE_EMIT(graph, "Add", starts, sizes), starts);
    return GE_EMIT(graph, "Min", GE_EMIT(graph, "Max", starts, back),
                   GE_EMIT(graph, "Add", sizes, back));
}

static inline ge_value *ge_subscripts_slice(ge_graph *graph, const ge_subscripts *self,
                                            ge_value *x) {
    int64_t entries[GE_MAX_SUBSCRIPTS];
    int64_t positions[GE_MAX_SUBSCRIPTS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (ge_mask_has(self->ranges, i)) {
            positions[count] = ge_subscript_axis(self, i, self->ranges | self->shrunk);
            entries[count++] = i;
        }
    }
    ge_value *axes = ge_emit_ints(graph, count, positions);
    ge_value *picks = ge_emit_ints(graph, count, entries);
    ge_value *zero = GE_EMIT_INTS(graph, 0);
    ge_value *before = GE_EMIT_INTS(graph, INT64_MIN);
    ge_value *beyond = GE_EMIT_INTS(graph, INT64_MAX);
    ge_value *steps = GE_EMIT(graph, "Gather", self->steps, picks);
    ge_value *reverses = GE_EMIT(graph, "Less", steps, zero);
    ge_value *starts = ge_subscripts_open(graph, self, self->open_starts,
                                          GE_EMIT(graph, "Where", reverses, beyond, zero),
                                          GE_EMIT(graph, "Gather", self->starts, picks));
    ge_value *ends = GE_EMIT(graph, "Gather", self->ends, picks);
    ge_value *first = ge_subscripts_clamp(
        graph, starts, GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", x), axes), reverses);
    if (self->ends_are_offsets) {
        ends = GE_EMIT(graph, "Add", first, ends);
        ends = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", ends, zero), before, ends);
    }
    ends = ge_subscripts_open(graph, self, self->open_ends,
                              GE_EMIT(graph, "Where", reverses, before, beyond), ends);
    /* Slice would move a start of -1 up to the first element, and take that. */
    if (self->ranges & self->may_reverse & self->may_underrun) {
        ends = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", first, zero), zero, ends);
    }
    return GE_EMIT(graph, "Slice", x, starts, ends, axes, steps);
}

/* An index before the first element is moved up to it. */
static inline ge_value *ge_subscript_gather(ge_graph *graph, const ge_subscripts *self, ge_value *x,
                                            int32_t entry, int64_t axis) {
    ge_value *index = ge_mask_has(self->open_starts, entry)
                          ? ge_emit_scalar(graph, GE_INT64, &(int64_t){0})
                          : ge_emit_gather(graph, self->starts, entry, 0);
    if (ge_mask_has(self->may_underrun, entry)) {
        ge_value *size = ge_emit_gather(graph, GE_EMIT(graph, "Shape", x), axis, 0);
        index = GE_EMIT(graph, "Max", index, GE_EMIT(graph, "Neg", size));
    }
    return ge_emit(graph, "Gather", GE_INPUTS(x, index), GE_ATTRIBUTES(GE_INT("axis", axis)));
}

static inline ge_value *ge_emit_subscripts(ge_graph *graph, ge_value *x, ge_subscripts self) {
    uint32_t all = (UINT32_C(1) << self.count) - 1;
    self.ellipsis &= all;
    self.new_axes &= all & ~self.ellipsis;
    uint32_t remaining = all & ~self.ellipsis & ~self.new_axes;
    self.shrunk &= remaining;
    self.ranges = remaining & ~self.shrunk;
    self.may_underrun &= ~self.open_starts;
    x = self.ranges ? ge_subscripts_slice(graph, &self, x) : x;
    int64_t added[GE_MAX_SUBSCRIPTS];
    int32_t added_count = 0;
    for (int32_t i = 0; i < self.count; i++) {
        if (ge_mask_has(self.shrunk, i)) {
            x = ge_subscript_gather(graph, &self, x, i, ge_subscript_axis(&self, i, remaining));
            remaining &= ~(UINT32_C(1) << i);
        } else if (ge_mask_has(self.new_axes, i)) {
            added[added_count++] = ge_subscript_axis(&self, i, self.ranges | self.new_axes);
        }
    }
    return added_count ? GE_EMIT(graph, "Unsqueeze", x, ge_emit_ints(graph, added_count, added))
                       : x;
}

#endif
