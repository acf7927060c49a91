/* The stages that make a plan, and what they hand to one another. */
#ifndef GE_EXECUTOR_PLAN_PLANNER_H
#define GE_EXECUTOR_PLAN_PLANNER_H

#include "plan.h"

/* A list of steps, linked through ge_planner.entries. Zeroed is empty, for entry 0 is unused. */
typedef struct ge_step_list {
    int32_t first, last, count;
} ge_step_list;

typedef struct ge_entry {
    int32_t step, next;
} ge_entry;

/* Each slot and each step's scratch starts as a buffer of its own. Aliasing joins buffers into the
 * trees of a union-find; the fields from `kind` on hold at the root, for the whole tree. */
typedef struct ge_buffer {
    int32_t parent;   /* itself at a root */
    int32_t producer; /* a step, or -1 for an input */
    size_t offset;    /* in the parent, or once a root is placed, in its storage */
    size_t bytes;
    ge_storage_kind kind;
    int32_t storage;
    int32_t output;     /* as in ge_storage */
    bool escapes;       /* it is an output, or an operand of the tail call */
    int32_t reads;      /* by steps, plus one if it escapes */
    int32_t reads_left; /* by the steps that aliasing has yet to visit */
    int32_t first_use, last_use;
    ge_step_list first_writers;         /* the steps that write bytes of it for the first time */
    ge_step_list users;                 /* with their ancestors, all steps that touch it */
    int32_t next_starting, next_ending; /* in the lists of ge_step_info */
} ge_buffer;

#define GE_WINDOW_WORDS 4

/* Some of a step's ancestors: exact for recent steps, and enough for older ones. */
typedef struct ge_ancestry {
    int32_t prefix;                   /* all steps below this are ancestors */
    uint64_t window[GE_WINDOW_WORDS]; /* bit i is for the step i + 1 places before */
} ge_ancestry;

/* What only the planner needs to know of a step. */
typedef struct ge_step_info {
    const ge_alias_request *aliases;
    int32_t alias_count;
    int32_t scratch; /* a buffer, or -1 */
    size_t scratch_bytes;
    double cost_ns;
    ge_step_list predecessors;
    int32_t starting, ending; /* the arena's buffers that do so here, linked by 1 + their index */
} ge_step_info;

typedef struct ge_planner {
    ge_plan *plan;
    int32_t threads;
    ge_session_contexts *contexts;
    ge_error *error;
    ge_arena temporary;
    ge_step_info *infos; /* for each step */
    ge_buffer *buffers;
    int32_t buffer_count;
    ge_ancestry *ancestry; /* for each step; NULL on one thread */
    GE_LIST(ge_entry) entries;
    size_t task_scratch_bytes;
    /* Above 0 it only infers the shapes of a callee's results, this many calls deep. */
    int32_t inference_depth;
    int32_t nodes_inferred;
    bool lacks_memory;
} ge_planner;

/* Zeroed, from the plan's memory or from `temporary`. NULL also sets `lacks_memory`. */
void *ge_planner_allocate(ge_planner *self, size_t count, size_t item_size);
void *ge_planner_temporary(ge_planner *self, size_t count, size_t item_size);
/* Adds a step to the end of a list, unless it is there already. */
void ge_planner_append(ge_planner *self, ge_step_list *list, int32_t step);

/* order.c. The graph's nodes in the order of the steps, or NULL. */
const ge_node **ge_planner_order(ge_planner *self);
/* Finds each step's predecessors and ancestors, from the data that it reads. */
void ge_planner_find_ancestors(ge_planner *self);
/* True only if `earlier` ends before `later` starts, whatever the schedule. */
bool ge_planner_precedes(const ge_planner *self, int32_t earlier, int32_t later);
/* Whether all of a buffer's users precede the step or are it. False beyond GE_MAX_USERS. */
bool ge_planner_is_done_with(const ge_planner *self, const ge_buffer *buffer, int32_t step);

/* state_order.c. Moves nodes so that the frames of a stream wait for each other as little as
 * they can. */
void ge_planner_order_by_state(ge_planner *self, const ge_node **order);

/* steps.c. Makes the steps, slots and operands. */
ge_status ge_planner_make_steps(ge_planner *self, const ge_tensor *const *inputs);
/* Whether the shapes of all of a step's outputs are known. */
bool ge_step_has_shapes(const ge_plan *plan, const ge_step *step);

/* call_shapes.c. Infers the shapes of a call's results, if its branch is known already. */
void ge_planner_infer_call(ge_planner *self, const ge_step *call);

/* alias.c. Makes the buffers, and joins those that may alias. */
void ge_planner_alias(ge_planner *self);
/* The root of a buffer's tree, and the buffer's offset in it. */
ge_buffer *ge_planner_root(ge_planner *self, int32_t buffer, size_t *offset);

/* placement.c. Gives the arena's buffers their offsets. The task scratch comes after them. */
void ge_planner_place(ge_planner *self);

/* storage.c. Gives each slot a storage, and an offset in it. */
void ge_planner_make_storages(ge_planner *self);

/* call_fast_paths.c. For the call at a step, once the storages are made. */
void ge_planner_find_fast_paths(ge_planner *self, int32_t step);

/* A buffer with more users is never reused on several threads, which keeps planning linear. */
#define GE_MAX_USERS 64

#endif
