/* Compiles a region for one set of shapes. */
#include "plan.h"

#include "compiler/kernels.h"
#include "lower.h"

static void destroy_plan(const void *prepared) {
    gpu_plan *plan = (gpu_plan *)prepared;
    gpu_executable_free(plan->executable);
    gpu_store_clear(&plan->tables);
}

static int64_t find_offset(const gpu_buffer *buffer) {
    return buffer && buffer->last_step > 0 ? buffer->range.offset : -1;
}

/* Adds all steps, plans their memory and sets the plan's ports. */
static void build(gpu_builder *builder, ge_call *call, const ge_tensor *tensors, gpu_plan *plan,
                  gpu_program *program) {
    const ge_graph *graph = ((const gpu_region *)call->state)->graph;
    gpu_buffer **outputs = gpu_allocate(builder, call->out_count, sizeof *outputs);
    const gpu_view *views = gpu_lower_region(builder, graph, tensors);
    for (int32_t i = 0; views && i < call->out_count; i++) {
        int32_t index = ge_value_index(ge_graph_output(graph, i));
        if (!tensors[index].data) {
            gpu_view output = gpu_add_buffer(builder, GPU_OUTPUTS,
                                             gpu_dense(views[index], gpu_row_major()), false);
            gpu_copy(builder, output, views[index]);
            outputs[i] = output.buffer;
        }
    }
    if (builder->error.status != GE_OK || !views) {
        return;
    }
    gpu_fuse(builder);
    gpu_plan_memory(builder, program);
    for (int32_t i = 0; i < call->in_count; i++) {
        plan->inputs[i].offset =
            find_offset(views[ge_value_index(ge_graph_input(graph, i))].buffer);
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        plan->outputs[i].offset = find_offset(outputs[i]);
    }
}

static void compile(gpu_builder *builder, ge_call *call, const ge_tensor *tensors, gpu_plan *plan) {
    gpu_region *region = (gpu_region *)call->state;
    gpu_program program = {0};
    build(builder, call, tensors, plan, &program);
    pthread_mutex_lock(&region->lock);
    int64_t uploaded = gpu_store_constants(builder, region->device, &region->weights, true);
    pthread_mutex_unlock(&region->lock);
    uploaded += gpu_store_constants(builder, region->device, &plan->tables, false);
    gpu_traffic traffic = gpu_list_dispatches(builder, &program);
    if (builder->error.status == GE_OK && program.dispatch_count > 0 &&
        gpu_executable_create(region->device, &program, &plan->executable, &builder->error) ==
            GE_OK) {
        ge_graph_log(region->graph, GE_LOG_INFO,
                     "vulkan: %d dispatches, %d pipelines, %" PRId64 " bytes moved, %" PRId64
                     " bytes of weights uploaded, %" PRId64 " bytes in the pool",
                     program.dispatch_count, traffic.pipelines, traffic.bytes, uploaded,
                     program.bytes[GPU_POOL]);
    }
}

static ge_status keep_known_outputs(ge_call *call, const ge_tensor *tensors, gpu_plan *plan) {
    const ge_graph *graph = ((const gpu_region *)call->state)->graph;
    for (int32_t i = 0; i < call->out_count; i++) {
        const ge_tensor *tensor = &tensors[ge_value_index(ge_graph_output(graph, i))];
        if (tensor->data && ge_tensor_count(tensor) > 0) {
            void *copy = ge_call_allocate(call, ge_tensor_bytes(tensor));
            if (!copy) {
                return GE_NO_MEMORY;
            }
            plan->outputs[i].known = memcpy(copy, tensor->data, ge_tensor_bytes(tensor));
        }
    }
    return GE_OK;
}

ge_status gpu_resize(ge_call *call, ge_setup *setup) {
    const gpu_region *region = call->state;
    const ge_tensor *tensors;
    GE_TRY(ge_call_region_tensors(call, &tensors));
    size_t ports = (size_t)call->in_count + (size_t)call->out_count;
    gpu_plan *plan = ge_call_allocate(call, sizeof *plan + ports * sizeof(gpu_port));
    if (!plan) {
        return GE_NO_MEMORY;
    }
    plan->inputs = (gpu_port *)(plan + 1);
    plan->outputs = plan->inputs + call->in_count;
    GE_TRY(keep_known_outputs(call, tensors, plan));
    gpu_builder builder = {.limits = gpu_device_limits(region->device)};
    compile(&builder, call, tensors, plan);
    gpu_builder_clear(&builder);
    if (builder.error.status != GE_OK) {
        destroy_plan(plan);
        return ge_call_fail(call, "%s", builder.error.message);
    }
    call->prepared = plan;
    setup->destroy = destroy_plan;
    setup->flops = builder.flops;
    return GE_OK;
}
