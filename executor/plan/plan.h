/* A plan: one graph made ready for one set of input shapes.
 *
 * Its steps are the nodes that are left to run, in an order that one thread can follow. Each value
 * that they compute has a slot, and each slot's data lies in a storage: one range of memory. */
#ifndef GE_EXECUTOR_PLAN_PLAN_H
#define GE_EXECUTOR_PLAN_PLAN_H

#include "drift.h"
#include "kernel/kernel.h"
#include "memory/free_list.h"
#include "schedule.h"

/* A value of at most this size lies in its call frame, and is copied from call to call. */
#define GE_SMALL_BYTES 128

typedef struct ge_plan ge_plan;

typedef enum ge_storage_kind {
    GE_STORAGE_LOCAL,    /* part of the call frame */
    GE_STORAGE_ARENA,    /* a block that values use one after another */
    GE_STORAGE_ESCAPING, /* a block or a caller's buffer, for what outlives the call frame */
    GE_STORAGE_INPUT,    /* wherever an argument is */
    GE_STORAGE_DYNAMIC   /* assigned by a step or a call, and released after its last read */
} ge_storage_kind;

/* The storages that every plan starts with. */
enum { GE_LOCAL, GE_ARENA, GE_FIXED_STORAGES };

/* A slot, and where its data starts in its storage. */
typedef struct ge_member {
    int32_t slot;
    size_t offset;
} ge_member;

typedef struct ge_storage {
    ge_storage_kind kind;
    int32_t output; /* which of the graph's outputs fills it, or -1 */
    int32_t reads;  /* of a dynamic one or an input */
    int32_t member_count;
    ge_member *members;
    size_t bytes;
} ge_storage;

typedef enum ge_step_kind {
    GE_STEP_PLAIN,     /* a prepared kernel */
    GE_STEP_RELEASING, /* one that `reads_dynamic`, and so may release memory */
    GE_STEP_DYNAMIC,   /* a kernel whose shapes are known only when it runs */
    GE_STEP_APPEND,
    GE_STEP_CALL,
    /* These two have no node, and one operand. */
    GE_STEP_READ_STATE, /* waits for the previous run's value of a state */
    GE_STEP_WRITE_STATE /* hands a state's next value on, as soon as there is one */
} ge_step_kind;

/* A call's inline cache for one of its branches. */
typedef struct ge_inline_cache {
    ge_plan *_Atomic plan; /* the last used, published by release and acquire */
    bool has_fixed_shapes; /* the arguments' shapes never change */
    bool reuses_frame;     /* a loop, whose arguments can replace the inputs in order */
} ge_inline_cache;

typedef struct ge_step {
    ge_callback run;
    const ge_node *node;
    const void *state, *prepared;
    size_t scratch; /* its offset in the arena */
    int32_t in_count, out_count;
    int32_t inputs, outputs; /* where its operands start */
    ge_step_kind kind;
    bool reads_dynamic; /* whether an input lies in a dynamic storage */
    bool is_impure;     /* then in a stream it waits until the earlier frames are done */
} ge_step;

static_assert(sizeof(ge_step) <= 64, "the hot path reads one cache line's worth for each step");

/* The fields of a step that the hot path does not read. */
typedef struct ge_step_cold {
    const char *kernel;
    double flops;
    ge_inline_cache *caches; /* of a call, by branch */
    /* If a call is one Switch on a condition of one element: its operand, and otherwise -1; and
     * the branches for false and for true. */
    int32_t condition, targets[2];
    ge_free_list kernel_caches; /* of a dynamic step */
    int32_t state;              /* that the step reads or writes */
} ge_step_cold;

/* A copy of a small argument over the input that it replaces. */
typedef struct ge_move {
    size_t from, to; /* in the local storage */
    int32_t bytes;
} ge_move;

/* The back edge of a loop whose next iteration needs only a test and a few moves. */
typedef struct ge_back_edge {
    size_t condition; /* in the local storage */
    bool taken_if;
    int32_t move_count;
    ge_move moves[];
} ge_back_edge;

struct ge_plan {
    const ge_graph *graph;
    ge_step *steps; /* a tail call comes after the last, and runs once they all have */
    ge_step_cold *cold;
    int32_t step_count;
    bool has_calls, has_tail, has_impure_steps;
    const ge_back_edge *back_edge; /* NULL unless the tail call is such a loop */

    /* The slots, of which the graph's inputs are the first. Shapes may be unknown. */
    ge_tensor *tensors;
    int32_t *slot_storages;
    uint8_t *local_bytes; /* the size of a slot in the local storage, and 0 for any other */
    int32_t slot_count;
    bool *is_dynamic; /* for each input, whether the plan takes any shape */

    /* Each is NULL, a constant, or one of `tensors`; only the last have a slot other than -1. */
    const ge_tensor **operands;
    int32_t *operand_slots;
    int32_t operand_count;
    int32_t results; /* where the graph's outputs start among them */

    ge_storage *storages;
    int32_t storage_count;
    size_t task_scratch, task_scratch_stride; /* in the arena, for thread 0 and each next */

    ge_schedule *schedule;       /* NULL on one thread */
    ge_drift drift;              /* of runs that start with this plan */
    ge_free_list *frames;        /* idle ones by thread, GE_FREE_LIST_STRIDE apart */
    _Atomic int64_t frame_count; /* made so far; relaxed, for it only sizes the next slab */
    ge_plan *next;               /* of the same graph */
    _Atomic uint64_t last_run;   /* relaxed: it is read between runs */
    ge_arena memory;
};

/* `inputs` has an entry for each of the graph's. NULL, for one or for all, takes any shape that the
 * graph allows. `contexts` is NULL outside a session. */
ge_status ge_plan_create(ge_heap *heap, const ge_graph *graph, const ge_tensor *const *inputs,
                         int32_t threads, ge_session_contexts *contexts, ge_plan **plan,
                         ge_error *error);
/* Its call frames and kernel caches must be gone. */
void ge_plan_destroy(ge_plan *plan);
/* The memory for one call frame's values and scratch, as far as shapes are known. */
size_t ge_plan_bytes(const ge_plan *plan);

/* Words a step's error in the user's terms, if it was optimised. `operands` and `inputs` are the
 * plan's or a call frame's; `has_data` says that the data of the inputs is still there. */
void ge_plan_explain(const ge_plan *plan, const ge_step *failed, const ge_tensor *const *operands,
                     const ge_tensor *inputs, bool has_data, ge_error *error);

/* A saturating sum, which stops at a size that no allocator grants. */
static inline size_t ge_size_add(size_t a, size_t b) {
    const size_t most = SIZE_MAX / 4 + 1;
    return a < most && b < most - a ? a + b : most;
}

static inline size_t ge_size_align(size_t bytes, size_t alignment) {
    return ge_size_add(bytes, alignment - 1) & ~(alignment - 1);
}

/* The bytes of `count` times `each`, after `bytes`. */
static inline size_t ge_size_add_times(size_t bytes, size_t each, int32_t count) {
    size_t product = 0;
    return ge_size_add(bytes, __builtin_mul_overflow(each, count, &product) ? SIZE_MAX : product);
}

#endif
