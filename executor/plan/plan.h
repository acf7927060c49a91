/* A plan: one graph made ready for one set of input shapes.
 *
 * Its steps are the nodes that are left to run, in an order that one thread can follow. Each value
 * that they compute has a slot, and each slot lies in a store: one stretch of memory. */
#ifndef GE_EXECUTOR_PLAN_PLAN_H
#define GE_EXECUTOR_PLAN_PLAN_H

#include "autotune.h"
#include "kernel/kernel.h"
#include "memory/free_list.h"
#include "schedule.h"

/* A value of at most this size lies in its frame, and is copied from call to call. */
#define GE_SMALL_BYTES 128

typedef struct ge_plan ge_plan;

typedef enum ge_store_kind {
    GE_STORE_LOCAL,    /* part of the frame */
    GE_STORE_ARENA,    /* a block that values share, one after another */
    GE_STORE_ESCAPING, /* a block or a caller's buffer, for a value that outlives the frame */
    GE_STORE_INPUT,    /* wherever an argument is */
    GE_STORE_LATE      /* found while the frame runs, and let go after its last read */
} ge_store_kind;

/* The stores that every plan starts with. */
enum { GE_LOCAL, GE_ARENA, GE_FIXED_STORES };

typedef struct ge_member {
    int32_t slot;
    size_t offset;
} ge_member;

typedef struct ge_store {
    ge_store_kind kind;
    int32_t output; /* which of the graph's outputs fills it, or -1 */
    int32_t reads;  /* of a late one */
    int32_t member_count;
    ge_member *members;
    size_t bytes;
} ge_store;

typedef enum ge_step_kind {
    GE_STEP_PLAIN,     /* a prepared kernel */
    GE_STEP_RELEASING, /* one that `reads_late` */
    GE_STEP_DYNAMIC,   /* a kernel whose shapes are known only when it runs */
    GE_STEP_APPEND,
    GE_STEP_CALL
} ge_step_kind;

/* What a call knows of one of its branches. */
typedef struct ge_link {
    ge_plan *_Atomic plan; /* the one it last used, published by release and acquire */
    bool is_fixed;         /* the arguments' shapes never change */
    bool reuses_frame;     /* a loop's next turn, whose arguments can replace the inputs in order */
} ge_link;

typedef struct ge_step {
    ge_callback run;
    const ge_node *node;
    const void *state, *prepared;
    size_t scratch; /* its offset in the arena */
    int32_t in_count, out_count;
    int32_t inputs, outputs; /* where its operands start */
    ge_step_kind kind;
    bool reads_late; /* from a late store */
} ge_step;

/* What a step needs less often. */
typedef struct ge_detail {
    const char *kernel;
    double flops;
    ge_link *links; /* of a call, by branch */
    /* If a call is one Switch on a condition of one element: its operand, and otherwise -1; and
     * the branches for false and for true. */
    int32_t condition, targets[2];
    ge_shelf memos; /* of a dynamic step */
} ge_detail;

/* A small argument that replaces an input. */
typedef struct ge_move {
    size_t from, to; /* in the local store */
    int32_t bytes;
} ge_move;

/* A loop whose next turn takes nothing but a few moves. */
typedef struct ge_turn {
    size_t condition; /* in the local store */
    bool goes_on_if;
    int32_t move_count;
    ge_move moves[];
} ge_turn;

struct ge_plan {
    const ge_graph *graph;
    ge_step *steps; /* a tail call comes after the last, and runs once they all have */
    ge_detail *details;
    int32_t step_count;
    bool has_calls, has_tail;
    const ge_turn *turn; /* NULL unless the tail call is such a loop */

    /* The slots, of which the graph's inputs are the first. Shapes may be unknown. */
    ge_tensor *tensors;
    int32_t *slot_stores;
    uint8_t *local_bytes; /* the size of a slot in the local store, and 0 for any other */
    int32_t slot_count;
    bool *is_loose; /* for each input, whether the plan takes any shape */

    /* Each is NULL, a constant, or one of `tensors`; only the last have a slot other than -1. */
    const ge_tensor **operands;
    int32_t *operand_slots;
    int32_t operand_count;
    int32_t results; /* where the graph's outputs start among them */

    ge_store *stores;
    int32_t store_count;
    size_t task_scratch, task_scratch_stride; /* in the arena: thread 0's, and on to the next */

    ge_schedule *schedule;     /* NULL on one thread */
    ge_pace pace;              /* of runs that start with this plan */
    ge_shelf *frames;          /* a row, by thread */
    ge_plan *next;             /* of the same graph */
    _Atomic uint64_t last_run; /* relaxed: it is read between runs */
    ge_arena memory;
};

/* `inputs` has an entry for each of the graph's. NULL, for one or for all, takes any shape that the
 * graph allows. `contexts` is NULL outside a session. */
ge_status ge_plan_create(ge_heap *heap, const ge_graph *graph, const ge_tensor *const *inputs,
                         int32_t threads, ge_session_contexts *contexts, ge_plan **plan,
                         ge_error *error);
/* Its frames and memos must be gone. */
void ge_plan_destroy(ge_plan *plan);
/* The memory for one frame's values and scratch, as far as shapes are known. */
size_t ge_plan_bytes(const ge_plan *plan);

/* Words a step's error in the user's terms, if it was optimised. `operands` and `inputs` are the
 * plan's or a frame's; `has_data` says that the data of the inputs is still there. */
void ge_plan_explain(const ge_plan *plan, const ge_step *failed, const ge_tensor *const *operands,
                     const ge_tensor *inputs, bool has_data, ge_error *error);

/* Sums stop at a size that no allocator grants. */
static inline size_t ge_size_add(size_t a, size_t b) {
    const size_t most = SIZE_MAX / 4 + 1;
    return a < most && b < most - a ? a + b : most;
}

static inline size_t ge_size_align(size_t bytes, size_t alignment) {
    return ge_size_add(bytes, alignment - 1) & ~(alignment - 1);
}

#endif
