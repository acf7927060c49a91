/* Gives memory back once an input or a state has stayed small after a burst of large ones.
 *
 * It goes by the inputs, and not by idle memory alone, so that a stream whose frames have one size
 * never allocates again, however seldom it takes some branch. */
#include "executor.h"

/* An input is small at a quarter of its peak or less. It has stayed so after this many runs. */
#define SMALL_RUNS 16

static void track(ge_executor *self, ge_input_history *history, size_t bytes) {
    bool is_small = bytes < history->peak_bytes && bytes <= history->peak_bytes / 4;
    history->small_runs = is_small ? history->small_runs + 1 : 0;
    if (history->small_runs == 1) {
        history->epoch = ge_block_pool_mark(self->blocks);
    } else if (history->small_runs == SMALL_RUNS) {
        ge_plans_maintain(self, self->run_number - SMALL_RUNS + 1);
        ge_block_pool_trim_before(self->blocks, history->epoch);
    }
    if (bytes > history->peak_bytes || history->small_runs == SMALL_RUNS) {
        *history = (ge_input_history){.peak_bytes = bytes};
    }
}

void ge_bursts_track(ge_executor *executor) {
    const ge_ports *ports = &executor->run->ports;
    for (int32_t i = 0; i < ports->input_count + ports->state_count; i++) {
        int32_t state = i - ports->input_count;
        track(executor, &executor->inputs[i],
              ge_tensor_bytes(state < 0 ? &ports->inputs[i] : &ports->next[state].tensor));
    }
}
