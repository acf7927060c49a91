/* A Spin model of the deque (deque.h in executor/pool) and of the sleep and wake protocol
 * (sleep.c and worker.c). The C code makes these accesses sequentially consistent, which is
 * what Promela assumes, so each statement here that touches shared state is one atomic access.
 *
 * The caller pushes jobs through a deque with room for two, works, and sleeps until the thread that
 * ends the last job wakes it. Then it closes the pool. Spin checks that each job runs exactly once,
 * that no post is left over, and that no thread stays asleep for ever. With AWAITS_HELP the caller
 * takes no job itself, so a worker that misses one is a deadlock too.
 *
 * FAULT plants a mistake, which the search must find:
 *   1  the owner takes the last job without racing the thieves for it
 *   2  a sleeper does not look for work again after announcing itself
 *   3  a sleeper that finds work leaves without checking whether it has been woken
 *   4  a waker looks for sleepers before it publishes its job */

#define SIZE 2
#define JOBS 3
#define CALLER 0
#define NONE 255

short top, bottom;
byte deque[SIZE];
byte runs[JOBS];
byte jobs_left = JOBS;

bool is_asleep[WORKERS + 1];
byte posts[WORKERS + 1];
byte sleepers;
bool is_finished, is_closing;

#define is_done (me == CALLER -> is_finished : is_closing)

inline claim_wakeup(slot) {
    atomic {
        won = is_asleep[slot];
        is_asleep[slot] = false
    };
    if
    :: won -> sleepers--
    :: else
    fi
}

inline wake(slot) {
    claim_wakeup(slot);
    if
    :: won -> posts[slot]++
    :: else
    fi
}

inline notify() {
    if
    :: sleepers > 0 ->
        won = false;
        other = 1;
        do
        :: !won && other <= WORKERS -> wake(other); other++
        :: else -> break
        od;
        other = 0
    :: else
    fi
}

inline sleep() {
    sleepers++;
    is_asleep[me] = true;
    t = top;
    if
    :: FAULT != 2 && ((bottom > t && !(AWAITS_HELP && me == CALLER)) || is_done) ->
        claim_wakeup(me);
        won = won || FAULT == 3
    :: else -> won = false
    fi;
    t = 0;
    if
    :: won
    :: else -> atomic { posts[me] > 0 -> posts[me]-- }
    fi;
    assert(posts[me] == 0)
}

inline claim() {
    atomic {
        if
        :: top == t -> top++
        :: else -> job = NONE
        fi
    }
}

inline pop() {
    b = bottom - 1;
    bottom = b;
    t = top;
    if
    :: t < b -> job = deque[b % SIZE]
    :: t == b ->
        job = deque[b % SIZE];
        if
        :: FAULT == 1 -> top = t + 1
        :: else -> claim()
        fi;
        bottom = b + 1
    :: t > b -> bottom = b + 1
    fi
}

inline steal() {
    t = top;
    if
    :: t < bottom -> job = deque[t % SIZE]; claim()
    :: else
    fi
}

inline run_job() {
    atomic {
        assert(runs[job] == 0);
        runs[job]++;
        jobs_left--;
        won = jobs_left == 0;
        job = NONE;
        t = 0
    };
    if
    :: won -> is_finished = true; wake(CALLER)
    :: else
    fi
}

/* A thread with nothing to do may spin again or sleep: its bound is a matter of time alone. */
inline work() {
    do
    :: is_done -> break
    :: else ->
        if
        :: me != CALLER -> steal()
        :: me == CALLER && !AWAITS_HELP -> if :: pop() :: steal() fi
        :: else
        fi;
        if
        :: job != NONE -> run_job()
        :: job == NONE -> sleep()
        :: job == NONE -> t = 0
        fi
    od
}

active proctype caller() {
    byte me = CALLER, job = NONE, next, other;
    short t, b;
    bool won;
    do
    :: next < JOBS && bottom - top < SIZE ->
        if
        :: FAULT == 4 -> notify()
        :: else
        fi;
        deque[bottom % SIZE] = next;
        bottom++;
        next++;
        if
        :: FAULT != 4 -> notify()
        :: else
        fi
    :: next < JOBS && !AWAITS_HELP && bottom > top ->
        pop();
        if
        :: job != NONE -> run_job()
        :: else
        fi
    :: next == JOBS -> break
    od;
    work();
    assert(jobs_left == 0);
    is_closing = true;
    for (other : 1 .. WORKERS) {
        wake(other)
    }
}

active [WORKERS] proctype worker() {
    byte me = _pid, job = NONE;
    short t, b;
    bool won;
    work()
}
