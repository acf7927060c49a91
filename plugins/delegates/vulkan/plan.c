/* Compiles a region for one set of shapes, or finds that it has been. */
#include "plan.h"

#include "compiler/kernels.h"
#include "lower.h"

#include <stdlib.h>

static void free_plan(gpu_plan *plan) {
    gpu_executable_free(plan->executable);
    gpu_store_clear(&plan->tables);
    for (int32_t i = 0; i < plan->port_count; i++) {
        free(plan->ports[i].tensor.data);
    }
    free(plan);
}

static int64_t find_offset(const gpu_buffer *buffer) {
    return buffer && buffer->last_step > 0 ? buffer->range.offset : -1;
}

/* Returns the buffer that the output is copied to, or NULL if the port has its data. */
static gpu_buffer *add_output(gpu_builder *builder, const ge_tensor *tensor, gpu_view view,
                              gpu_port *port) {
    if (!tensor->data) {
        gpu_view to = gpu_add_buffer(builder, GPU_OUTPUTS, gpu_dense(view, gpu_row_major()), false);
        gpu_copy(builder, to, view);
        return to.buffer;
    }
    size_t bytes = ge_tensor_bytes(tensor);
    port->tensor.data = bytes > 0 ? malloc(bytes) : NULL;
    if (port->tensor.data) {
        memcpy(port->tensor.data, tensor->data, bytes);
    } else if (bytes > 0) {
        gpu_lack_memory(builder);
    }
    return NULL;
}

/* Adds all steps, plans their memory and sets the plan's ports. */
static void build(gpu_builder *builder, const ge_call *call, const ge_tensor *tensors,
                  gpu_plan *plan, gpu_program *program) {
    const ge_graph *graph = plan->region->graph;
    gpu_buffer **buffers = gpu_allocate(builder, plan->port_count, sizeof *buffers);
    const gpu_view *views = gpu_lower_region(builder, graph, tensors);
    if (!buffers || !views) {
        return;
    }
    for (int32_t i = 0; i < call->in_count; i++) {
        plan->ports[i].tensor = *call->in[i];
        plan->ports[i].tensor.data = NULL;
        buffers[i] = views[ge_value_index(ge_graph_input(graph, i))].buffer;
    }
    for (int32_t i = call->in_count; i < plan->port_count; i++) {
        int32_t index = ge_value_index(ge_graph_output(graph, i - call->in_count));
        buffers[i] = add_output(builder, &tensors[index], views[index], &plan->ports[i]);
    }
    if (builder->error.status == GE_OK) {
        gpu_fuse(builder);
        gpu_plan_memory(builder, program);
    }
    for (int32_t i = 0; i < plan->port_count; i++) {
        plan->ports[i].offset = find_offset(buffers[i]);
    }
}

static void compile(gpu_builder *builder, const ge_call *call, const ge_tensor *tensors,
                    gpu_plan *plan) {
    gpu_region *region = plan->region;
    gpu_program program = {0};
    build(builder, call, tensors, plan, &program);
    int64_t uploaded = gpu_store_constants(builder, region->device, &region->weights, true);
    uploaded += gpu_store_constants(builder, region->device, &plan->tables, false);
    int64_t moved = gpu_list_dispatches(builder, &program);
    if (builder->error.status == GE_OK && program.dispatch_count > 0 &&
        gpu_executable_create(region->device, &program, &plan->executable, &builder->error) ==
            GE_OK) {
        ge_graph_log(region->graph, GE_LOG_INFO,
                     "vulkan: %d dispatches, %d pipelines, %" PRId64 " bytes moved, %" PRId64
                     " bytes of weights uploaded, %" PRId64 " bytes in the pool",
                     program.dispatch_count, gpu_executable_pipelines(plan->executable), moved,
                     uploaded, program.bytes[GPU_POOL]);
    }
    plan->flops = builder->flops;
}

static ge_status add_plan(gpu_region *region, ge_call *call, gpu_plan **added) {
    const ge_tensor *tensors;
    GE_TRY(ge_call_region_tensors(call, &tensors));
    int32_t ports = call->in_count + call->out_count;
    gpu_plan *plan = calloc(1, sizeof *plan + (size_t)ports * sizeof *plan->ports);
    if (!plan) {
        return GE_NO_MEMORY;
    }
    *plan = (gpu_plan){.next = region->plans, .region = region, .port_count = ports};
    gpu_builder builder = {.limits = gpu_device_limits(region->device)};
    compile(&builder, call, tensors, plan);
    gpu_builder_clear(&builder);
    if (builder.error.status != GE_OK) {
        free_plan(plan);
        return ge_call_fail(call, "%s", builder.error.message);
    }
    *added = region->plans = plan;
    return GE_OK;
}

static bool has_shapes(const gpu_plan *plan, const ge_call *call) {
    bool has = true;
    for (int32_t i = 0; has && i < call->in_count; i++) {
        has = ge_same_shape(&plan->ports[i].tensor, call->in[i]);
    }
    return has;
}

static void release_plan(const void *prepared) {
    gpu_plan *plan = (gpu_plan *)prepared;
    gpu_region *region = plan->region;
    pthread_mutex_lock(&region->lock);
    if (--plan->users == 0) {
        gpu_plan **link = &region->plans;
        while (*link != plan) {
            link = &(*link)->next;
        }
        *link = plan->next;
        free_plan(plan);
    }
    pthread_mutex_unlock(&region->lock);
}

ge_status gpu_resize(ge_call *call, ge_setup *setup) {
    gpu_region *region = (gpu_region *)call->state;
    pthread_mutex_lock(&region->lock);
    gpu_plan *plan = region->plans;
    while (plan && !has_shapes(plan, call)) {
        plan = plan->next;
    }
    ge_status status = plan ? GE_OK : add_plan(region, call, &plan);
    if (plan) {
        plan->users++;
        call->prepared = plan;
        setup->destroy = release_plan;
        setup->flops = plan->flops;
    }
    pthread_mutex_unlock(&region->lock);
    return status;
}
