/* Starts and stops the worker threads, and gives callers their slots. */
#include "topology.h"
#include "worker.h"

#include <signal.h>
#include <unistd.h>

static ge_pool *make_pool(ge_heap *heap, int32_t threads) {
    int32_t slot_count = threads > 1 ? 2 * threads - 1 : 0;
    int32_t shard_count = (int32_t)ge_min(threads, GE_MAX_SHARDS);
    size_t bytes =
        sizeof(ge_pool) + slot_count * (sizeof(ge_worker_slot) + shard_count * sizeof(ge_shard));
    ge_pool *pool = ge_heap_zeroed(heap, 1, bytes);
    if (!pool) {
        return NULL;
    }
    *pool = (ge_pool){.heap = heap,
                      .bytes = bytes,
                      .process = getpid(),
                      .threads = threads,
                      .shard_count = shard_count,
                      .slots = (ge_worker_slot *)(pool + 1),
                      .slot_count = slot_count,
                      .slots_used = threads};
    for (int32_t i = 0; i < slot_count; i++) {
        ge_worker_slot *slot = &pool->slots[i];
        slot->pool = pool;
        slot->shards = (ge_shard *)(pool->slots + slot_count) + i * shard_count;
        slot->index = i;
        slot->thread = i < threads - 1 ? i + 1 : 0;
        slot->group = i + 1;
        atomic_init(&slot->deque.group, slot->group);
        sem_init(&slot->wakeup, 0, 0);
    }
    return pool;
}

static ge_status pin(pthread_t handle, const ge_machine *machine, const ge_cpu_list *order,
                     int32_t thread, ge_error *error) {
    if (order->count == 0) {
        return GE_OK;
    }
    int cpu = order->cpus[thread % order->count];
    const ge_cpu_set *set = &machine->scratch;
    CPU_ZERO_S(set->bytes, set->bits);
    CPU_SET_S(cpu, set->bytes, set->bits);
    int code = pthread_setaffinity_np(handle, set->bytes, set->bits);
    return code == 0 ? GE_OK
                     : GE_FAIL(error, GE_FAILED, "cannot bind to CPU %d: %s", cpu, strerror(code));
}

/* Workers inherit a mask that leaves the embedder's signals to the embedder's threads. */
static ge_status start_workers(ge_pool *pool, const ge_machine *machine, const ge_cpu_list *order,
                               ge_error *error) {
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    static const int kept[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    for (size_t i = 0; i < GE_COUNT_OF(kept); i++) {
        sigdelset(&blocked, kept[i]);
    }
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    ge_status status = GE_OK;
    while (status == GE_OK && pool->workers_started < pool->threads - 1) {
        ge_worker_slot *slot = &pool->slots[pool->workers_started];
        int code = pthread_create(&slot->handle, NULL, ge_worker_main, slot);
        if (code != 0) {
            status = GE_FAIL(error, GE_FAILED, "cannot start thread %d of %d: %s; ask for fewer",
                             slot->thread + 1, pool->threads, strerror(code));
        } else {
            pool->workers_started++;
            status = pin(slot->handle, machine, order, slot->thread, error);
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

/* What it learns of the machine goes into `arena`. */
static ge_status start_pool(ge_arena *arena, const ge_engine_options *options, ge_pool **pool,
                            ge_error *error) {
    ge_machine machine;
    ge_cpu_list order;
    GE_TRY(ge_machine_here(arena, &machine, error));
    GE_TRY(ge_machine_bind(&machine, options->bind, &order, error));
    *pool = make_pool(arena->heap,
                      options->threads ? options->threads : ge_machine_threads(&machine, &order));
    if (!*pool) {
        return ge_heap_fail(arena->heap, error);
    }
    GE_TRY(start_workers(*pool, &machine, &order, error));
    return options->bind_caller ? pin(pthread_self(), &machine, &order, 0, error) : GE_OK;
}

ge_status ge_pool_create(ge_heap *heap, const ge_engine_options *options, ge_pool **pool,
                         ge_error *error) {
    *pool = NULL;
    if (options->threads < 0 || options->threads > GE_MAX_THREADS) {
        return GE_FAIL(error, options->threads < 0 ? GE_INVALID : GE_LIMIT,
                       "the number of threads must be from 1 to %d, and is %d", GE_MAX_THREADS,
                       options->threads);
    }
    ge_arena arena = {.heap = heap};
    ge_status status = start_pool(&arena, options, pool, error);
    ge_arena_clear(&arena);
    if (status != GE_OK) {
        ge_pool_destroy(*pool);
        *pool = NULL;
    }
    return status;
}

void ge_pool_destroy(ge_pool *pool) {
    if (!pool) {
        return;
    }
    atomic_store(&pool->is_closing, true);
    int32_t workers = getpid() == pool->process ? pool->workers_started : 0;
    assert(workers == 0 || pool->callers == 0);
    for (int32_t i = 0; i < workers; i++) {
        ge_worker_wake(&pool->slots[i], GE_IDLE);
    }
    for (int32_t i = 0; i < workers; i++) {
        pthread_join(pool->slots[i].handle, NULL);
    }
    for (int32_t i = 0; i < pool->slot_count; i++) {
        sem_destroy(&pool->slots[i].wakeup);
    }
    ge_heap_free(pool->heap, pool, pool->bytes);
}

int32_t ge_pool_threads(const ge_pool *pool) {
    return pool->threads;
}

ge_worker_slot *ge_pool_enter(ge_pool *pool, int32_t group) {
    for (int32_t i = pool->threads - 1; i < pool->slot_count; i++) {
        ge_worker_slot *slot = &pool->slots[i];
        /* Acquires what the worker slot's last caller left in it. */
        if (!atomic_load_explicit(&slot->is_taken, memory_order_relaxed) &&
            !atomic_exchange_explicit(&slot->is_taken, true, memory_order_acquire)) {
            int32_t used = atomic_load(&pool->slots_used);
            while (used <= i && !atomic_compare_exchange_weak(&pool->slots_used, &used, i + 1)) {
            }
            atomic_fetch_add_explicit(&pool->callers, 1, memory_order_relaxed);
            group = group ? group : i + 1;
            if (slot->group != group) { /* thieves are reading that line */
                ge_worker_set_group(slot, group);
            }
            return slot;
        }
    }
    return NULL;
}

void ge_pool_leave(ge_worker_slot *slot) {
    assert(slot->is_taken && !slot->is_finished && ge_worker_backlog(slot) == 0 && !slot->overflow);
    atomic_fetch_sub_explicit(&slot->pool->callers, 1, memory_order_relaxed);
    atomic_store_explicit(&slot->is_taken, false, memory_order_release);
}
