/* Parallel loops. Each thread has a lane of adjacent indices, which it takes from the front; when
 * that is empty it takes from the back of the others.
 *
 * A loop cannot end while a claim is unreported, so a helper that has won a claim may read the
 * loop, and one that has not touches only the seat. The owner never runs anything else while it
 * waits, since its kernel's scratch is in use. */
#include "spin.h"
#include "worker.h"

#define UNIT_BITS 24
#define UNIT_MASK ((UINT64_C(1) << UNIT_BITS) - 1)

typedef struct claim {
    int64_t first, end;
} claim;

/* Indices in a unit: 1, unless there are too many for a lane's word. */
static int64_t unit_size(const ge_loop *loop) {
    return (loop->count >> (UNIT_BITS - 1)) + 1;
}

static int64_t first_of(uint64_t range) {
    return (int64_t)(range & UNIT_MASK);
}

static int64_t end_of(uint64_t range) {
    return (int64_t)(range >> UNIT_BITS & UNIT_MASK);
}

/* Relaxed: only a claim decides. */
static bool has_work(ge_lane *lane) {
    uint64_t range = atomic_load_explicit(&lane->range, memory_order_relaxed);
    return first_of(range) != end_of(range);
}

/* Takes a quarter of what is left, so that claims are few and the last ones are small. A thread
 * leaves other lanes alone while its own has work, as it has once the next loop has begun.
 * Acquiring the word makes the loop visible. */
static bool take(ge_lane *lane, ge_lane *own, int32_t team, claim *result) {
    uint64_t range = atomic_load_explicit(&lane->range, memory_order_relaxed);
    for (;;) {
        int64_t first = first_of(range);
        int64_t end = end_of(range);
        if (first == end || (team != GE_ANY_TEAM && (int32_t)(range >> 2 * UNIT_BITS) != team) ||
            (lane != own && has_work(own))) {
            return false;
        }
        __builtin_prefetch(atomic_load_explicit(&lane->loop, memory_order_relaxed));
        __builtin_prefetch(atomic_load_explicit(&lane->context, memory_order_relaxed));
        int64_t size = (end - first + 3) / 4;
        uint64_t rest = lane == own ? range + size : range - (size << UNIT_BITS);
        if (atomic_compare_exchange_weak_explicit(&lane->range, &range, rest, memory_order_acquire,
                                                  memory_order_relaxed)) {
            *result = lane == own ? (claim){first, first + size} : (claim){end - size, end};
            return true;
        }
    }
}

static bool drain(const ge_seat *seat, ge_seat *owner, ge_lane *lane, ge_lane *own, int32_t team) {
    int64_t units = 0;
    for (claim part; take(lane, own, team, &part); units += part.end - part.first) {
        ge_loop *loop = atomic_load_explicit(&lane->loop, memory_order_relaxed);
        int64_t size = unit_size(loop);
        int64_t end = part.end * size;
        loop->run(loop, part.first * size, end < loop->count ? end : loop->count, seat->thread);
    }
    /* This publishes the results, and is a reason to wake. */
    if (units > 0 && atomic_fetch_sub(&lane->unfinished, units) == units && seat != owner) {
        ge_seat_wake(owner, GE_JOINING);
    }
    return units > 0;
}

bool ge_seat_help(ge_seat *seat, ge_seat *owner, int32_t team) {
    int32_t count = seat->pool->lane_count;
    int32_t index = seat->thread % GE_MAX_LANES;
    ge_lane *own = &owner->lanes[index];
    bool has_helped = drain(seat, owner, own, own, team);
    for (int32_t i = 1; i < count && atomic_load_explicit(&owner->open_team, memory_order_relaxed);
         i++) {
        index = index + 1 < count ? index + 1 : 0;
        has_helped |= drain(seat, owner, &owner->lanes[index], own, team);
    }
    return has_helped;
}

static bool is_joined(ge_seat *seat) {
    for (int32_t i = 0; i < seat->pool->lane_count; i++) {
        if (atomic_load(&seat->lanes[i].unfinished) != 0) {
            return false;
        }
    }
    return true;
}

void ge_seat_loop(ge_seat *seat, ge_loop *loop, int64_t cost_ns) {
    int64_t size = unit_size(loop);
    uint32_t units = (uint32_t)(size == 1 ? loop->count : (loop->count - 1) / size + 1);
    uint32_t count = (uint32_t)seat->pool->lane_count;
    uint64_t end = units;
    for (uint32_t i = count; i-- > 0;) { /* the caller's lane last, as it has no way to go */
        ge_lane *lane = &seat->lanes[i];
        uint64_t first = (units * i + count - 1) / count;
        atomic_store_explicit(&lane->unfinished, (int64_t)(end - first), memory_order_relaxed);
        atomic_store_explicit(&lane->loop, loop, memory_order_relaxed);
        atomic_store_explicit(&lane->context, loop->context, memory_order_relaxed);
        atomic_store_explicit(&lane->range,
                              (uint64_t)seat->team << 2 * UNIT_BITS | end << UNIT_BITS | first,
                              memory_order_release);
        end = first;
    }
    atomic_store(&seat->open_team, seat->team); /* a reason to wake */
    ge_seat_invite(seat, units - 1, cost_ns);
    ge_seat_help(seat, seat, GE_ANY_TEAM);
    atomic_store_explicit(&seat->open_team, 0, memory_order_relaxed);
    ge_spinner spinner = {0};
    while (!is_joined(seat)) {
        if (!ge_spin(&spinner, (int32_t)count)) {
            ge_seat_sleep(seat, GE_JOINING, is_joined);
        }
    }
}
