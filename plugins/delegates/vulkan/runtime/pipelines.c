/* Compiles a program's dispatches to pipelines, one for all that have a shader and its constants.
 */
#include "device.h"

#include <stdlib.h>

static bool share_pipeline(const gpu_dispatch *a, const gpu_dispatch *b) {
    return a->shader->code == b->shader->code && a->constant_count == b->constant_count &&
           (a->constant_count == 0 ||
            memcmp(a->constants, b->constants, a->constant_count * sizeof *a->constants) == 0);
}

static VkResult compile(const gpu_device *device, const gpu_dispatch *dispatch,
                        const VkSpecializationMapEntry *entries, VkPipeline *pipeline) {
    VkSpecializationInfo constants = {(uint32_t)dispatch->constant_count, entries,
                                      dispatch->constant_count * sizeof(uint32_t),
                                      dispatch->constants};
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .pName = "main",
                  .pSpecializationInfo = &constants},
        .layout = device->pipeline_layout};
    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        .requiredSubgroupSize = (uint32_t)device->adapter.limits.cooperative.subgroup_size};
    if (dispatch->shader->is_cooperative) {
        info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
        info.stage.pNext = device->adapter.can_require_subgroup_size ? &subgroup : NULL;
    }
    VkShaderModuleCreateInfo module = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = dispatch->shader->bytes,
                                       .pCode = dispatch->shader->code};
    GPU_TRY(GPU_CREATE(ShaderModule, device, &module, &info.stage.module));
    VkResult result = gpu_vk.CreateComputePipelines(device->handle, device->cache.handle, 1, &info,
                                                    NULL, pipeline);
    gpu_vk.DestroyShaderModule(device->handle, info.stage.module, NULL);
    return result;
}

static VkResult add_launches(const gpu_device *device, const gpu_program *program,
                             const VkSpecializationMapEntry *entries, gpu_launches *launches) {
    for (; launches->count < program->dispatch_count; launches->count++) {
        const gpu_dispatch *dispatch = &program->dispatches[launches->count];
        gpu_launch *launch = &launches->items[launches->count];
        memcpy(launch->workgroups, dispatch->workgroups, sizeof launch->workgroups);
        memcpy(launch->bindings, dispatch->bindings, sizeof launch->bindings);
        for (int32_t i = 0; i < launches->count && !launch->pipeline; i++) {
            if (launches->items[i].owns_pipeline &&
                share_pipeline(&program->dispatches[i], dispatch)) {
                launch->pipeline = launches->items[i].pipeline;
            }
        }
        if (!launch->pipeline) {
            GPU_TRY(compile(device, dispatch, entries, &launch->pipeline));
            launch->owns_pipeline = true;
        }
    }
    return VK_SUCCESS;
}

ge_status gpu_launches_create(gpu_device *device, const gpu_program *program,
                              gpu_launches *launches, ge_error *error) {
    int64_t entry_count = 1;
    for (int32_t i = 0; i < program->dispatch_count; i++) {
        entry_count = ge_max(entry_count, program->dispatches[i].constant_count);
    }
    VkSpecializationMapEntry *entries = calloc(entry_count, sizeof *entries);
    for (uint32_t i = 0; entries && i < entry_count; i++) {
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
    }
    memcpy(launches->bytes, program->bytes, sizeof launches->bytes);
    launches->items = calloc(ge_max(program->dispatch_count, 1), sizeof *launches->items);
    VkResult result = entries && launches->items ? add_launches(device, program, entries, launches)
                                                 : VK_ERROR_OUT_OF_HOST_MEMORY;
    free(entries);
    return gpu_check(result, "compile a shader", error);
}

void gpu_launches_destroy(gpu_device *device, gpu_launches *launches) {
    for (int32_t i = 0; i < launches->count; i++) {
        if (launches->items[i].owns_pipeline) {
            gpu_vk.DestroyPipeline(device->handle, launches->items[i].pipeline, NULL);
        }
    }
    free(launches->items);
}
