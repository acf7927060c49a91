/* Parallel loops. Each thread has a lane of adjacent indices, which it takes from the front; when
 * that is empty it takes from the back of the others.
 *
 * A loop cannot end while a claim is unreported, so a helper that has won a claim may read the
 * loop, and one that has not touches only the seat. The owner never runs anything else while it
 * waits, since its kernel's scratch is in use. */
#include "seat.h"
#include "spin.h"

#define UNIT_BITS 24
#define UNIT_MASK ((UINT64_C(1) << UNIT_BITS) - 1)

typedef struct claim {
    int64_t first, end;
} claim;

/* Indices in a unit: 1, unless there are too many for a lane's word. */
static int64_t unit_size(const ge_loop *loop) {
    return (loop->count >> (UNIT_BITS - 1)) + 1;
}

/* Takes a quarter of what is left, so that claims are few and the last ones are small. Acquiring
 * the word makes the loop visible. */
static bool take(ge_lane *lane, int32_t team, bool from_front, claim *result) {
    uint64_t range = atomic_load_explicit(&lane->range, memory_order_relaxed);
    for (;;) {
        int64_t first = (int64_t)(range & UNIT_MASK);
        int64_t end = (int64_t)(range >> UNIT_BITS & UNIT_MASK);
        if (first == end || (team != GE_ANY_TEAM && (int32_t)(range >> 2 * UNIT_BITS) != team)) {
            return false;
        }
        int64_t size = (end - first + 3) / 4;
        uint64_t rest = from_front ? range + size : range - (size << UNIT_BITS);
        if (atomic_compare_exchange_weak_explicit(&lane->range, &range, rest, memory_order_acquire,
                                                  memory_order_relaxed)) {
            *result = from_front ? (claim){first, first + size} : (claim){end - size, end};
            return true;
        }
    }
}

/* Returns the number of units that it did. */
static int64_t drain(const ge_seat *seat, ge_seat *owner, int32_t team) {
    int32_t lanes = seat->pool->lane_count;
    int32_t lane = seat->thread % GE_MAX_LANES;
    int64_t units = 0;
    for (int32_t i = 0; i < lanes; i++, lane = lane + 1 < lanes ? lane + 1 : 0) {
        claim part;
        while (take(&owner->lanes[lane], team, i == 0, &part)) {
            ge_loop *loop = atomic_load_explicit(&owner->loop, memory_order_relaxed);
            int64_t size = unit_size(loop);
            int64_t end = part.end * size;
            loop->run(loop, part.first * size, end < loop->count ? end : loop->count, seat->thread);
            units += part.end - part.first;
        }
    }
    return units;
}

bool ge_seat_help(ge_seat *seat, ge_seat *owner, int32_t team) {
    /* Relaxed: these are hints, and the claim decides. */
    if (atomic_load_explicit(&owner->open_team, memory_order_relaxed) == 0) {
        return false;
    }
    __builtin_prefetch(atomic_load_explicit(&owner->loop, memory_order_relaxed));
    int64_t units = drain(seat, owner, team);
    if (units > 0) {
        atomic_fetch_add(&owner->helped,
                         units); /* publishes the results, and is a reason to wake */
        ge_seat_wake(owner, GE_JOINING);
    }
    return units > 0;
}

static bool is_joined(ge_seat *seat) {
    return atomic_load(&seat->helped) == seat->awaited;
}

void ge_seat_loop(ge_seat *seat, ge_loop *loop, int64_t cost_ns) {
    int64_t size = unit_size(loop);
    uint32_t units = (uint32_t)(size == 1 ? loop->count : (loop->count - 1) / size + 1);
    uint32_t lanes = (uint32_t)seat->pool->lane_count;
    atomic_store_explicit(&seat->loop, loop, memory_order_relaxed);
    uint64_t first = 0;
    for (uint32_t i = 0; i < lanes; i++) {
        uint64_t end = (units * (i + 1) + lanes - 1) / lanes;
        uint64_t range = (uint64_t)seat->team << 2 * UNIT_BITS | end << UNIT_BITS | first;
        atomic_store_explicit(&seat->lanes[i].range, range, memory_order_release);
        first = end;
    }
    atomic_store(&seat->open_team, seat->team); /* a reason to wake */
    ge_seat_invite(seat, units - 1, cost_ns);
    seat->awaited += units - drain(seat, seat, GE_ANY_TEAM);
    atomic_store_explicit(&seat->open_team, 0, memory_order_relaxed);
    ge_spinner spinner = {0};
    while (!is_joined(seat)) {
        if (!ge_spin(&spinner, 1)) {
            ge_seat_sleep(seat, GE_JOINING, is_joined);
        }
    }
}
