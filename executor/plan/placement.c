/* Lays buffers out in the arena, reusing bytes only in ways that hold under any schedule.
 *
 * It goes through the steps in order and keeps the holes that dead buffers leave. A buffer may take
 * a hole if all users of the hole precede all first writers of the buffer. Where that would let the
 * arena outgrow a budget, it takes the hole anyway, and adds the edges that make it safe. */
#include "planner.h"

#define MOST_HOLES 1024
/* Parallel branches may always have this much beyond what one thread would need. */
#define SPARE_BYTES ((size_t)8 << 20)

typedef struct hole {
    size_t start, end;
    const ge_buffer *freed; /* the buffer that left it */
    bool is_safe;           /* for the buffer that is being placed */
} hole;

typedef struct placer {
    ge_planner *planner;
    hole *holes; /* by address */
    int32_t hole_count;
    size_t top, budget;
} placer;

static size_t extent(const ge_buffer *buffer) {
    return ge_size_align(buffer->bytes, GE_ALIGNMENT);
}

static void remove_hole(placer *self, int32_t index) {
    memmove(&self->holes[index], &self->holes[index + 1],
            (size_t)(--self->hole_count - index) * sizeof(hole));
}

static bool is_safe(const ge_planner *planner, const hole *gap, const ge_buffer *buffer) {
    const ge_entry *entries = planner->entries.items;
    for (int32_t at = buffer->first_writers.first; at; at = entries[at].next) {
        if (!ge_planner_is_done_with(planner, gap->freed, entries[at].step)) {
            return false;
        }
    }
    return true;
}

/* Adds the missing edges from the hole's users to the buffer's first writers. */
static void make_safe(ge_planner *planner, const hole *gap, const ge_buffer *buffer) {
    for (int32_t at = buffer->first_writers.first; at; at = planner->entries.items[at].next) {
        int32_t writer = planner->entries.items[at].step;
        for (int32_t use = gap->freed->users.first; use; use = planner->entries.items[use].next) {
            int32_t user = planner->entries.items[use].step;
            assert(user <= writer);
            if (user != writer && !ge_planner_precedes(planner, user, writer)) {
                ge_planner_append(planner, &planner->infos[writer].predecessors, user);
            }
        }
    }
}

/* Best fit: the start of the smallest run of adjacent safe holes that fits, or failing that the
 * lowest place at the top. */
static size_t find_best_fit(const placer *self, size_t bytes) {
    size_t best = self->top;
    size_t best_size = SIZE_MAX;
    for (int32_t i = 0; i < self->hole_count;) {
        size_t start = self->holes[i].start;
        size_t end = start;
        for (; i < self->hole_count && self->holes[i].is_safe && self->holes[i].start == end; i++) {
            end = self->holes[i].end;
        }
        if (end - start >= bytes && end - start < best_size) {
            best = start;
            best_size = end - start;
        } else if (end == self->top && best_size == SIZE_MAX) {
            best = start;
        }
        i += end == start;
    }
    return best;
}

/* The room within `limit` that has been free for longest, so that waiting for it costs least. */
static size_t find_oldest_fit(const placer *self, size_t bytes, size_t limit, size_t fallback) {
    size_t best = fallback;
    int32_t best_use = INT32_MAX;
    for (int32_t first = 0; first < self->hole_count; first++) {
        size_t start = self->holes[first].start;
        size_t end = start;
        int32_t last_use = -1;
        for (const hole *gap = &self->holes[first];
             gap < self->holes + self->hole_count && gap->start == end && end - start < bytes &&
             last_use < best_use;
             gap++) {
            end = gap->end;
            last_use = gap->is_safe ? last_use : (int32_t)ge_max(last_use, gap->freed->last_use);
        }
        bool fits = end - start >= bytes || (end == self->top && start + bytes <= limit);
        if (fits && last_use < best_use) {
            best = start;
            best_use = last_use;
        }
    }
    return best;
}

#ifndef NDEBUG
/* Whether no live buffer has any of these bytes: each is in a hole, or above the top. */
static bool is_free(const placer *self, size_t start, size_t end) {
    for (const hole *gap = self->holes; gap < self->holes + self->hole_count; gap++) {
        start = gap->start <= start && start < gap->end ? gap->end : start;
    }
    return start >= end || start >= self->top;
}
#endif

static void place(placer *self, ge_buffer *buffer) {
    for (int32_t i = 0; i < self->hole_count; i++) {
        self->holes[i].is_safe = is_safe(self->planner, &self->holes[i], buffer);
    }
    size_t start = find_best_fit(self, extent(buffer));
    size_t limit = self->top > self->budget ? self->top : self->budget;
    if (start + extent(buffer) > limit) {
        start = find_oldest_fit(self, extent(buffer), limit, start);
    }
    size_t end = ge_size_add(start, extent(buffer));
    assert(start % GE_ALIGNMENT == 0 && is_free(self, start, end));
    for (int32_t i = self->hole_count - 1; i >= 0; i--) {
        hole *gap = &self->holes[i];
        if (gap->start < start || gap->start >= end) {
            continue;
        }
        if (!gap->is_safe) {
            make_safe(self->planner, gap, buffer);
        }
        if (gap->end <= end) {
            remove_hole(self, i);
        } else {
            gap->start = end;
        }
    }
    buffer->offset = start;
    self->top = end > self->top ? end : self->top;
}

/* Makes room in the list: two neighbours become one if waiting for the later one's users implies
 * the other's, and otherwise the smallest hole is given up. */
static void drop_a_hole(placer *self) {
    int32_t smallest = 0;
    for (int32_t i = 1; i < self->hole_count; i++) {
        hole *low = &self->holes[i - 1];
        const hole *high = &self->holes[i];
        bool is_high_later = high->freed->last_use >= low->freed->last_use;
        const ge_buffer *later = is_high_later ? high->freed : low->freed;
        const ge_buffer *earlier = is_high_later ? low->freed : high->freed;
        if (low->end == high->start &&
            ge_planner_is_done_with(self->planner, earlier, later->last_use)) {
            *low = (hole){.start = low->start, .end = high->end, .freed = later};
            remove_hole(self, i);
            return;
        }
        const hole *least = &self->holes[smallest];
        smallest = high->end - high->start < least->end - least->start ? i : smallest;
    }
    remove_hole(self, smallest);
}

static void free_buffer(placer *self, const ge_buffer *buffer) {
    if (buffer->users.count > GE_MAX_USERS) {
        return;
    }
    int32_t at = self->hole_count++;
    for (; at > 0 && self->holes[at - 1].start > buffer->offset; at--) {
        self->holes[at] = self->holes[at - 1];
    }
    self->holes[at] = (hole){.start = buffer->offset,
                             .end = ge_size_add(buffer->offset, extent(buffer)),
                             .freed = buffer};
    assert(at == 0 || self->holes[at - 1].end <= self->holes[at].start);
    assert(at + 1 == self->hole_count || self->holes[at].end <= self->holes[at + 1].start);
    if (self->hole_count > MOST_HOLES) {
        drop_a_hole(self);
    }
}

/* The budget lets each thread hold as much as a sequential run does at its peak. */
static size_t find_budget(const ge_planner *planner) {
    const ge_buffer *buffers = planner->buffers;
    double live = 0;
    double peak = 0;
    for (int32_t s = 0; s < planner->plan->step_count; s++) {
        for (int32_t i = planner->infos[s].starting; i; i = buffers[i - 1].next_starting) {
            live += (double)extent(&buffers[i - 1]);
        }
        peak = live > peak ? live : peak;
        for (int32_t i = planner->infos[s].ending; i; i = buffers[i - 1].next_ending) {
            live -= (double)extent(&buffers[i - 1]);
        }
    }
    double budget = peak * planner->threads + (double)SPARE_BYTES;
    double affordable = (double)planner->plan->memory.heap->limit / 2;
    return (size_t)(budget < affordable ? budget : affordable);
}

void ge_planner_place(ge_planner *self) {
    ge_buffer *buffers = self->buffers;
    for (int32_t i = self->buffer_count - 1; i >= 0; i--) {
        ge_buffer *buffer = &buffers[i];
        if (buffer->parent == i && buffer->kind == GE_STORAGE_ARENA) {
            buffer->next_starting = self->infos[buffer->first_use].starting;
            self->infos[buffer->first_use].starting = i + 1;
            buffer->next_ending = self->infos[buffer->last_use].ending;
            self->infos[buffer->last_use].ending = i + 1;
        }
    }
    placer arena = {.planner = self, .budget = find_budget(self)};
    arena.holes =
        ge_planner_temporary(self, ge_min(self->buffer_count, MOST_HOLES) + 1, sizeof(hole));
    for (int32_t s = 0; arena.holes && s < self->plan->step_count; s++) {
        for (int32_t i = self->infos[s].starting; i; i = buffers[i - 1].next_starting) {
            place(&arena, &buffers[i - 1]);
        }
        for (int32_t i = self->infos[s].ending; i; i = buffers[i - 1].next_ending) {
            free_buffer(&arena, &buffers[i - 1]);
        }
    }
    self->plan->task_scratch = arena.top;
}
