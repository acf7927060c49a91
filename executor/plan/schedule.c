/* Cuts a plan's steps into tasks, and decides whether they are worth running in parallel. */
#include "schedule.h"

#include <assert.h>
#include <math.h>

/* Merging a step into a task may delay something by this much. */
#define GRAIN_NS 3000.0F
/* The overhead of running a call in parallel, and of each of its tasks. */
#define CALL_NS 2000.0F
#define TASK_NS 100.0F

ge_schedule *ge_schedule_create(ge_arena *arena, int32_t steps, size_t edges, int32_t threads) {
    ge_schedule *self = ge_arena_allocate(arena, 1, sizeof *self);
    if (!self) {
        return NULL;
    }
    *self = (ge_schedule){.threads = threads, .profiles_left = GE_PROFILED_CALLS};
    self->costs = ge_arena_allocate(arena, steps, sizeof *self->costs);
    self->tasks = ge_arena_allocate(arena, steps, sizeof *self->tasks);
    self->finish_ns = ge_arena_allocate(arena, steps, sizeof *self->finish_ns);
    self->predecessors = ge_arena_allocate(arena, edges, 2 * sizeof(int32_t));
    self->roots = ge_arena_allocate(arena, (size_t)steps + 1, 4 * sizeof(int32_t));
    if (!self->costs || !self->tasks || !self->finish_ns || !self->predecessors || !self->roots) {
        return NULL;
    }
    self->successors = self->predecessors + edges;
    self->marks = self->roots + steps;
    self->task_of = self->marks + steps;
    self->first_edges = self->task_of + steps;
    return self;
}

void ge_schedule_add_step(ge_schedule *schedule, double cost_ns) {
    int32_t step = schedule->step_count++;
    float cost = cost_ns > 0 ? (float)fmin(cost_ns, 1e12) : GE_UNKNOWN_COST_NS;
    ge_cost_set(&schedule->costs[step].serial_ns, cost);
    ge_cost_set(&schedule->costs[step].loop_ns, cost);
    schedule->first_edges[step + 1] = schedule->first_edges[step];
}

void ge_schedule_add_edge(ge_schedule *schedule, int32_t predecessor) {
    assert(predecessor >= 0 && predecessor < schedule->step_count - 1); /* edges run forwards */
    schedule->predecessors[schedule->first_edges[schedule->step_count]++] = predecessor;
}

static float larger(float a, float b) {
    return a > b ? a : b;
}

static float serial_cost(const ge_schedule *self, int32_t step) {
    return ge_cost_get(&self->costs[step].serial_ns);
}

/* When a step could start if threads were free. Parallel loops keep every thread busy wherever they
 * stand, so here they take no time, and a chain of them stays on one thread. */
static float ready_time(const ge_schedule *self, int32_t step, int32_t before) {
    float ready = 0;
    for (int32_t e = self->first_edges[step]; e < self->first_edges[step + 1]; e++) {
        int32_t predecessor = self->predecessors[e];
        ready = predecessor < before ? larger(ready, self->finish_ns[predecessor]) : ready;
    }
    return ready;
}

/* Takes steps from `first` on for as long as that delays neither them, nor the task's start, nor a
 * step outside that waits for one of them. Returns the end. */
static int32_t cut_task(const ge_schedule *self, int32_t first, const int32_t *last_successors) {
    float ideal_start = ready_time(self, first, first);
    float start = ideal_start;
    float length = serial_cost(self, first);
    int32_t awaited = first; /* the oldest step with a successor beyond the task */
    float until_awaited = length;
    int32_t next = first + 1;
    for (; next < self->step_count; next++) {
        while (awaited < next && last_successors[awaited] <= next) {
            until_awaited += serial_cost(self, ++awaited);
        }
        start = larger(start, ready_time(self, next, first));
        float delay = start + length - ready_time(self, next, next);
        length += serial_cost(self, next);
        if (start - ideal_start > GRAIN_NS || delay > GRAIN_NS ||
            length - until_awaited > GRAIN_NS) {
            break;
        }
    }
    return next;
}

static void cut_tasks(ge_schedule *self) {
    int32_t *last_successors = self->marks;
    for (int32_t s = 0; s < self->step_count; s++) {
        last_successors[s] = s;
        for (int32_t e = self->first_edges[s]; e < self->first_edges[s + 1]; e++) {
            last_successors[self->predecessors[e]] = s;
        }
        self->finish_ns[s] = ready_time(self, s, s) + serial_cost(self, s);
    }
    self->task_count = 0;
    for (int32_t first = 0; first < self->step_count; self->task_count++) {
        ge_plan_task *task = &self->tasks[self->task_count];
        *task = (ge_plan_task){.first = first, .end = cut_task(self, first, last_successors)};
        for (; first < task->end; first++) {
            self->task_of[first] = self->task_count;
            task->cost_ns += serial_cost(self, first) +
                             ge_cost_get(&self->costs[first].parallel_ns) / (float)self->threads;
        }
    }
}

/* Counts a task as a successor of each task that it waits for, once, and lists it in those that
 * have room for their successors already. `marks` must not hold `index`. */
static void link_predecessors(ge_schedule *self, int32_t index) {
    ge_plan_task *task = &self->tasks[index];
    task->predecessor_count = 0;
    for (int32_t e = self->first_edges[task->first]; e < self->first_edges[task->end]; e++) {
        int32_t other = self->task_of[self->predecessors[e]];
        assert(other <= index);
        if (other != index && self->marks[other] != index) {
            self->marks[other] = index;
            ge_plan_task *from = &self->tasks[other];
            if (from->successors) {
                from->successors[from->successor_count] = index;
            }
            from->successor_count++;
            from->critical_path_ns = larger(from->critical_path_ns, task->critical_path_ns);
            task->predecessor_count++;
        }
    }
}

/* Shell's sort, since qsort may allocate. */
static void sort_by_critical_path(const ge_plan_task *tasks, int32_t *order, int32_t count) {
    for (int32_t gap = count; gap > 1;) {
        gap = gap / 3 + 1;
        for (int32_t i = gap; i < count; i++) {
            int32_t moved = order[i];
            int32_t at = i;
            for (; at >= gap &&
                   tasks[order[at - gap]].critical_path_ns < tasks[moved].critical_path_ns;
                 at -= gap) {
                order[at] = order[at - gap];
            }
            order[at] = moved;
        }
    }
}

/* A backward pass finds critical paths and counts successors; a second lists them by priority. */
static void connect_tasks(ge_schedule *self) {
    int32_t count = self->task_count;
    int32_t *order = self->roots; /* filtered in place, down to the roots */
    int32_t *room = self->successors;
    self->root_count = self->sink_count = 0;
    memset(self->marks, -1, (size_t)count * sizeof *self->marks);
    for (int32_t i = count - 1; i >= 0; i--) {
        ge_plan_task *task = &self->tasks[i];
        task->critical_path_ns += task->cost_ns;
        link_predecessors(self, i);
        self->sink_count += task->successor_count == 0;
        task->successors = room;
        room += task->successor_count;
        task->successor_count = 0;
        order[i] = i;
    }
    sort_by_critical_path(self->tasks, order, count);
    memset(self->marks, -1, (size_t)count * sizeof *self->marks);
    for (int32_t i = 0; i < count; i++) {
        link_predecessors(self, order[i]);
        if (self->tasks[order[i]].predecessor_count == 0) {
            self->roots[self->root_count++] = order[i];
        }
    }
}

static float overhead(const ge_schedule *self) {
    return CALL_NS + TASK_NS * (float)self->task_count;
}

void ge_schedule_update(ge_schedule *schedule) {
    cut_tasks(schedule);
    connect_tasks(schedule);
    double serial = 0;
    double parallel = 0;
    for (int32_t s = 0; s < schedule->step_count; s++) {
        serial += serial_cost(schedule, s);
        parallel += ge_cost_get(&schedule->costs[s].parallel_ns);
    }
    schedule->work_ns = (float)(serial + parallel);
    double busy = (serial + parallel) / schedule->threads;
    serial += parallel / schedule->threads;
    double path =
        schedule->root_count > 0 ? schedule->tasks[schedule->roots[0]].critical_path_ns : 0;
    schedule->gain_ns = (float)(serial - fmax(busy, path)) - overhead(schedule);
    atomic_store_explicit(&schedule->is_parallel, schedule->gain_ns > 0.03 * serial,
                          memory_order_relaxed);
    atomic_store_explicit(&schedule->is_stale, false, memory_order_relaxed);
}

void ge_schedule_review(ge_schedule *schedule) {
    double total = 0;
    float longest = 0;
    for (int32_t s = 0; s < schedule->step_count; s++) {
        total += serial_cost(schedule, s);
        longest = larger(longest, serial_cost(schedule, s));
    }
    if (total - longest < 2 * overhead(schedule)) {
        atomic_store_explicit(&schedule->is_parallel, false, memory_order_relaxed);
    }
    atomic_store_explicit(&schedule->is_stale, true, memory_order_relaxed);
}
