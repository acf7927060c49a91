/* Cells, which hold a state's value between the run that makes it and the one that reads it. */
#ifndef GE_EXECUTOR_MEMORY_STATE_CELL_H
#define GE_EXECUTOR_MEMORY_STATE_CELL_H

#include "block.h"
#include "pool/latch.h"

typedef struct ge_state_cell {
    ge_latch latch;   /* opened once the rest is final */
    ge_block *block;  /* with a reference; NULL for a first value, which is the model's */
    ge_tensor tensor; /* without a type while it is empty, as a failed run leaves it */
} ge_state_cell;

/* Empties and closes cells that no other thread is using. */
static inline void ge_state_cells_clear(ge_block_pool *blocks, ge_state_cell *cells,
                                        int32_t count) {
    for (ge_state_cell *cell = cells; cell < cells + count; cell++) {
        ge_block_release(blocks, 0, cell->block);
        cell->block = NULL;
        cell->tensor.type = GE_TYPE_UNKNOWN;
        ge_latch_reset(&cell->latch, false);
    }
}

/* Makes such cells share the values of others. */
static inline void ge_state_cells_copy(ge_block_pool *blocks, ge_state_cell *cells,
                                       const ge_state_cell *from, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        ge_block_release(blocks, 0, cells[i].block);
        cells[i].block = from[i].block ? ge_block_retain(from[i].block) : NULL;
        cells[i].tensor = from[i].tensor;
        ge_latch_reset(&cells[i].latch, true);
    }
}

#endif
