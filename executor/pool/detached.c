/* Detached groups, and the injection queue through which their jobs reach the workers. */
#include "spin.h"
#include "worker.h"

#include <unistd.h>

#define MOST_GROUPS UINT16_MAX /* a shard's word has room for no more */

/* After fork there are no workers, and one of them may have held the lock. */
void ge_pool_add_group(ge_pool *pool, ge_detached_group *group) {
    group->id = 0;
    if (pool->threads == 1 || getpid() != pool->process) {
        return;
    }
    ge_spin_lock(&pool->is_locked);
    int32_t id = pool->slot_count + 1;
    ge_detached_group **at = &pool->groups;
    for (; *at && (*at)->id == id; at = &(*at)->next) {
        id++;
    }
    if (id <= MOST_GROUPS) {
        group->id = id;
        group->next = *at;
        *at = group;
    }
    ge_spin_unlock(&pool->is_locked);
}

void ge_pool_remove_group(ge_pool *pool, ge_detached_group *group) {
    if (group->id != 0) {
        ge_spin_lock(&pool->is_locked);
        ge_detached_group **at = &pool->groups;
        while (*at != group) {
            at = &(*at)->next;
        }
        *at = group->next;
        ge_spin_unlock(&pool->is_locked);
    }
}

/* `submitted` is sequentially consistent, since it is a sleeper's reason to wake. */
static void link_after(ge_pool *pool, ge_job *before, ge_job *job) {
    if (before) {
        before->next = job;
    } else {
        atomic_store(&pool->submitted, job);
    }
}

void ge_pool_submit(ge_pool *pool, ge_detached_group *group) {
    assert(group->id != 0);
    ge_spin_lock(&pool->is_locked);
    group->job.next = NULL;
    link_after(pool, pool->last_submitted, &group->job);
    pool->last_submitted = &group->job;
    ge_spin_unlock(&pool->is_locked);
}

/* Takes `wanted`, or with NULL the oldest job, out of the queue. */
static ge_job *take(ge_pool *pool, const ge_job *wanted) {
    ge_spin_lock(&pool->is_locked);
    ge_job *before = NULL;
    ge_job *job = atomic_load(&pool->submitted);
    for (; job && wanted && job != wanted; job = job->next) {
        before = job;
    }
    if (job) {
        link_after(pool, before, job->next);
        pool->last_submitted = job->next ? pool->last_submitted : before;
    }
    ge_spin_unlock(&pool->is_locked);
    return job;
}

bool ge_pool_retract(ge_pool *pool, ge_detached_group *group) {
    return take(pool, &group->job) != NULL;
}

bool ge_worker_run_submitted(ge_worker_slot *slot) {
    ge_job *job = atomic_load(&slot->pool->submitted) ? take(slot->pool, NULL) : NULL;
    if (job) {
        ge_worker_set_group(slot, ((const ge_detached_group *)job)->id);
        job->run(job, slot, false);
    }
    return job != NULL;
}
