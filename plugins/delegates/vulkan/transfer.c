/* Runs a plan, and converts its inputs and outputs to and from the device's floats. */
#include "plan.h"

#include <gengine/kit/element.h>
#include <gengine/kit/float16.h>
#include <gengine/kit/parallel.h>
#include <stdatomic.h>

typedef struct transfer {
    const ge_tensor *tensor;
    float *floats;
    atomic_bool is_inexact; /* relaxed: it is read only after the loop has joined its threads */
} transfer;

static void upload_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)call;
    (void)scratch;
    transfer *self = (transfer *)context;
    ge_type type = self->tensor->type;
    const char *data = self->tensor->data;
    if (type == GE_FLOAT32) {
        memcpy(self->floats + first, data + 4 * first, 4 * (size_t)(end - first));
    } else if (type == GE_FLOAT16) {
        ge_widen_halves(false, end - first, data + 2 * first, self->floats + first);
    } else if (type == GE_UINT8) { /* pictures, in a loop that vectorises */
        for (int64_t i = first; i < end; i++) {
            self->floats[i] = (uint8_t)data[i];
        }
    } else {
        int64_t lowest = ge_type_is_signed(type) ? -GPU_INTEGER_LIMIT : 0;
        for (int64_t i = first, size = (int64_t)ge_type_size(type); i < end; i++) {
            int64_t number = ge_load_integer(type, data + i * size);
            self->floats[i] = (float)number;
            if (number < lowest || number > GPU_INTEGER_LIMIT) {
                atomic_store_explicit(&self->is_inexact, true, memory_order_relaxed);
            }
        }
    }
}

static void download_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)call;
    (void)scratch;
    const transfer *self = context;
    ge_type type = self->tensor->type;
    char *data = self->tensor->data;
    size_t size = ge_type_size(type);
    if (type == GE_FLOAT32) {
        memcpy(data + 4 * first, self->floats + first, 4 * (size_t)(end - first));
        return;
    }
    for (int64_t i = first; i < end; i++) {
        float number = self->floats[i];
        int64_t bits = type == GE_FLOAT16 ? ge_float16_from_float(number) : (int64_t)number;
        memcpy(data + (size_t)i * size, &bits, size); /* the low bytes */
    }
}

static ge_status leave_to_cpu(const ge_call *call, const char *reason) {
    ge_graph_log(((const gpu_region *)call->state)->graph, GE_LOG_INFO,
                 "vulkan: the CPU computes this run, since %s", reason);
    return GE_UNSUPPORTED;
}

/* About what an element costs to copy across the bus. */
#define ELEMENT_NS 0.5

static ge_status upload(ge_call *call, void *memory) {
    const gpu_plan *plan = call->prepared;
    for (int32_t i = 0; i < call->in_count; i++) {
        if (plan->ports[i].offset >= 0) {
            transfer self = {call->in[i], (float *)memory + plan->ports[i].offset / 4, false};
            ge_parallel_items(call, ge_tensor_count(self.tensor), ELEMENT_NS, false, upload_range,
                              &self);
            if (atomic_load_explicit(&self.is_inexact, memory_order_relaxed)) {
                return leave_to_cpu(call, "an input has an integer of 2^24 or more");
            }
        }
    }
    return GE_OK;
}

static ge_status download(ge_call *call, void *memory) {
    const gpu_port *outputs = ((const gpu_plan *)call->prepared)->ports + call->in_count;
    if (*(const uint32_t *)memory != 0) {
        return leave_to_cpu(call, "an index or a result is out of the device's range");
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        if (outputs[i].offset >= 0) {
            transfer self = {call->out[i], (float *)memory + outputs[i].offset / 4, false};
            ge_parallel_items(call, ge_tensor_count(self.tensor), ELEMENT_NS, false, download_range,
                              &self);
        }
    }
    return GE_OK;
}

ge_status gpu_execute(ge_call *call) {
    const gpu_plan *plan = call->prepared;
    GE_TRY(plan->executable ? gpu_executable_run(plan->executable, call, upload, download) : GE_OK);
    for (int32_t i = 0; i < call->out_count; i++) {
        const void *known = plan->ports[call->in_count + i].tensor.data;
        if (known) {
            memcpy(call->out[i]->data, known, ge_tensor_bytes(call->out[i]));
        }
    }
    return GE_OK;
}
