/* Parallel loops. Each thread has a home shard of adjacent indices, which it takes from the front;
 * when that is empty it takes from the back of the others.
 *
 * A loop cannot end while a claim is unreported, so a helper that has won a claim may read the
 * loop, and one that has not touches only the owner's slot. The owner never runs anything else
 * while it waits, since its kernel's scratch is in use. */
#include "denormals.h"
#include "spin.h"
#include "worker.h"

#define UNIT_BITS 24
#define UNIT_MASK ((UINT64_C(1) << UNIT_BITS) - 1)

typedef struct claim {
    int64_t first, end;
} claim;

/* Indices in a unit: 1, unless there are too many for a shard's word. */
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
static bool has_work(ge_shard *shard) {
    uint64_t range = atomic_load_explicit(&shard->range, memory_order_relaxed);
    return first_of(range) != end_of(range);
}

/* Takes a quarter of what is left, so that claims are few and the last ones are small. A thread
 * leaves other shards alone while its own has work, as it has once the next loop has begun.
 * Acquiring the word makes the loop visible. */
static bool take(ge_shard *shard, ge_shard *home, int32_t group, claim *result) {
    uint64_t range = atomic_load_explicit(&shard->range, memory_order_relaxed);
    for (;;) {
        int64_t first = first_of(range);
        int64_t end = end_of(range);
        if (first == end || (group != GE_ANY_GROUP && (int32_t)(range >> 2 * UNIT_BITS) != group) ||
            (shard != home && has_work(home))) {
            return false;
        }
        __builtin_prefetch(atomic_load_explicit(&shard->loop, memory_order_relaxed));
        __builtin_prefetch(atomic_load_explicit(&shard->context, memory_order_relaxed));
        int64_t size = (end - first + 3) / 4;
        uint64_t rest = shard == home ? range + size : range - (size << UNIT_BITS);
        if (atomic_compare_exchange_weak_explicit(&shard->range, &range, rest, memory_order_acquire,
                                                  memory_order_relaxed)) {
            *result = shard == home ? (claim){first, first + size} : (claim){end - size, end};
            return true;
        }
    }
}

static bool drain(const ge_worker_slot *slot, ge_worker_slot *owner, ge_shard *shard,
                  ge_shard *home, int32_t group) {
    int64_t units = 0;
    for (claim part; take(shard, home, group, &part); units += part.end - part.first) {
        ge_loop *loop = atomic_load_explicit(&shard->loop, memory_order_relaxed);
        assert(units + part.end - part.first <=
               atomic_load_explicit(&shard->unfinished, memory_order_relaxed));
        int64_t size = unit_size(loop);
        loop->run(loop, part.first * size, ge_min(part.end * size, loop->count), slot->thread);
    }
    /* Sequentially consistent: this publishes the results, and is the owner's reason to wake. */
    if (units > 0 && atomic_fetch_sub(&shard->unfinished, units) == units && slot != owner) {
        ge_worker_wake(owner, GE_JOINING);
    }
    return units > 0;
}

bool ge_worker_help(ge_worker_slot *slot, ge_worker_slot *owner, int32_t group) {
    int32_t count = slot->pool->shard_count;
    int32_t index = slot->thread % GE_MAX_SHARDS;
    ge_shard *home = &owner->shards[index];
    bool has_helped = drain(slot, owner, home, home, group);
    for (int32_t i = 1; i < count && atomic_load_explicit(&owner->loop_group, memory_order_relaxed);
         i++) {
        index = index + 1 < count ? index + 1 : 0;
        has_helped |= drain(slot, owner, &owner->shards[index], home, group);
    }
    return has_helped;
}

static bool is_joined(ge_worker_slot *slot) {
    for (int32_t i = 0; i < slot->pool->shard_count; i++) {
        if (atomic_load(&slot->shards[i].unfinished) != 0) {
            return false;
        }
    }
    return true;
}

void ge_worker_run_loop(ge_worker_slot *slot, ge_loop *loop, int64_t cost_ns) {
    int64_t size = unit_size(loop);
    uint32_t units = (uint32_t)(size == 1 ? loop->count : (loop->count - 1) / size + 1);
    uint32_t count = (uint32_t)slot->pool->shard_count;
    assert(ge_worker_is_mine(slot) && is_joined(slot) && units <= UNIT_MASK);
    uint64_t end = units;
    for (uint32_t i = count; i-- > 0;) { /* shard 0 last: a caller needs no head start */
        ge_shard *shard = &slot->shards[i];
        uint64_t first = (units * i + count - 1) / count;
        atomic_store_explicit(&shard->unfinished, (int64_t)(end - first), memory_order_relaxed);
        atomic_store_explicit(&shard->loop, loop, memory_order_relaxed);
        atomic_store_explicit(&shard->context, loop->context, memory_order_relaxed);
        atomic_store_explicit(&shard->range,
                              (uint64_t)slot->group << 2 * UNIT_BITS | end << UNIT_BITS | first,
                              memory_order_release);
        end = first;
    }
    atomic_store(&slot->loop_group, slot->group); /* the sleepers' reason to wake */
    ge_worker_notify(slot, units - 1, cost_ns);
    ge_worker_help(slot, slot, GE_ANY_GROUP);
    atomic_store_explicit(&slot->loop_group, 0, memory_order_relaxed);
    ge_spinner spinner = {0};
    while (!is_joined(slot)) {
        if (!ge_spin(&spinner, (int32_t)count)) {
            ge_worker_sleep(slot, GE_JOINING, is_joined);
        }
    }
}

typedef struct plain_loop {
    ge_loop loop;
    ge_task task;
} plain_loop;

static void run_plain(ge_loop *loop, int64_t first, int64_t end, int32_t thread) {
    (void)thread;
    const plain_loop *self = (const plain_loop *)loop;
    for (int64_t i = first; i < end; i++) {
        self->task(loop->context, i, NULL);
    }
}

void ge_pool_parallel_for(void *pool, int64_t count, ge_task task, void *context) {
    plain_loop self = {{run_plain, count, context}, task};
    uint64_t float_mode = ge_flush_denormals(); /* as workers do, so that all give the same bits */
    ge_worker_slot *slot = count > 1 ? ge_pool_enter(pool, 0) : NULL;
    if (slot) {
        ge_worker_run_loop(slot, &self.loop, GE_SPIN_NS);
        ge_pool_leave(slot);
    } else {
        run_plain(&self.loop, 0, count, 0);
    }
    ge_float_mode_set(float_mode);
}
