/* Runs lists of compute dispatches on a Vulkan device. Only this folder calls Vulkan.
 *
 * Every function may be called from any thread, at the same time too. One that fails says why in
 * `error`, and leaves nothing to free. A function that frees takes NULL. */
#ifndef GE_VULKAN_RUNTIME_RUNTIME_H
#define GE_VULKAN_RUNTIME_RUNTIME_H

#include <gengine/kit/base.h>

/* The storage buffers of every shader. */
enum { GPU_BINDINGS = 8 };

/* Writes the message, and returns the status. */
GE_PRINTF(3, 4) ge_status gpu_fail(ge_error *error, ge_status status, const char *format, ...);

/* ---- Devices ---- */

typedef struct gpu_device gpu_device;

typedef struct gpu_options {
    int64_t device; /* its number in the list, or -1 for the best */
    bool software;  /* a device that is a CPU will do */
    bool float16;
} gpu_options;

typedef enum gpu_kind { GPU_DISCRETE, GPU_INTEGRATED, GPU_SOFTWARE } gpu_kind;

/* What the device reports, and what was enabled on it. */
typedef struct gpu_limits {
    gpu_kind kind;
    int64_t buffer_range;     /* the most bytes of one binding */
    int64_t allocation_bytes; /* the most bytes of one buffer; a multiple of `alignment` */
    int64_t alignment;        /* of a binding's offset; at least 64 */
    int64_t workgroup_size;   /* the most invocations of a workgroup with one dimension */
    int64_t workgroup_count[2];
    int64_t shared_bytes;
    bool float16; /* it was asked for, so shaders may load and store float16 */
    /* With `float16`: a cooperative matrix product of subgroup scope that takes float16 operands
     * and adds in float32, and the size of the full subgroups that it runs in. Otherwise zeros. */
    struct {
        int32_t rows, columns, depth, subgroup_size;
    } cooperative;
} gpu_limits;

/* GE_UNSUPPORTED if there is no loader or no device that will do, and GE_INVALID if the device that
 * was named is not there or will not do. `model` gives the log and the cache folder, and must
 * outlive the device. */
ge_status gpu_device_open(const ge_graph *model, const gpu_options *options, gpu_device **device,
                          ge_error *error);
void gpu_device_close(gpu_device *device);
const gpu_limits *gpu_device_limits(const gpu_device *device);

/* For ge_delegate.list_devices. GE_UNSUPPORTED if there is no loader or no driver. */
ge_status gpu_list_devices(void *data, ge_device_visitor visit, void *context, ge_error *error);

/* ---- Constants ---- */

/* Read-only device memory. */
typedef struct gpu_constants gpu_constants;

/* Calls `fill` once, with `bytes` of memory that is slow to read. At most `allocation_bytes`. */
ge_status gpu_constants_upload(gpu_device *device, int64_t bytes, ge_filler fill, void *context,
                               gpu_constants **constants, ge_error *error);
void gpu_constants_free(gpu_constants *constants);

/* ---- Programs ---- */

typedef enum gpu_space {
    GPU_POOL, /* intermediate tensors. No range crosses a multiple of `allocation_bytes` */
    GPU_INPUTS,
    GPU_OUTPUTS, /* starts with a 32-bit word that is 0 when a run begins */
    GPU_CONSTANTS
} gpu_space;

typedef struct gpu_range {
    gpu_space space;
    const gpu_constants *constants; /* for GPU_CONSTANTS; they outlive the executable */
    int64_t offset, bytes;          /* with 0 bytes, the shader must not use it */
} gpu_range;

/* SPIR-V that lasts as long as the plugin. */
typedef struct gpu_shader {
    const uint32_t *code;
    size_t bytes;
    bool is_cooperative; /* it needs full subgroups of cooperative.subgroup_size */
} gpu_shader;

typedef struct gpu_dispatch {
    const gpu_shader *shader;
    const uint32_t *constants; /* the specialisation constants, by their ids from 0 */
    int32_t constant_count;
    uint32_t workgroups[2];
    gpu_range bindings[GPU_BINDINGS];
} gpu_dispatch;

/* Each dispatch sees what the earlier ones wrote. */
typedef struct gpu_program {
    const gpu_dispatch *dispatches;
    int32_t dispatch_count; /* at least 1 */
    /* By gpu_space. The first two may be 0, and the last two are at most `allocation_bytes`. */
    int64_t bytes[GPU_CONSTANTS];
} gpu_program;

/* A program's pipelines, and the memory and the recorded commands of each run in flight. */
typedef struct gpu_executable gpu_executable;

/* Copies the program, and makes all that one run at a time needs. */
ge_status gpu_executable_create(gpu_device *device, const gpu_program *program,
                                gpu_executable **executable, ge_error *error);
void gpu_executable_free(gpu_executable *executable);
/* How many it has. Dispatches with the same shader and constants share one. */
int32_t gpu_executable_pipelines(const gpu_executable *executable);

/* Fills GPU_INPUTS, or reads GPU_OUTPUTS. */
typedef ge_status (*gpu_transfer)(ge_call *call, void *memory);

/* Calls `upload`, runs the program, sleeps until it is done, and calls `download`. A status other
 * than GE_OK from either is returned as it is, and its own failures go through ge_call_fail. */
ge_status gpu_executable_run(gpu_executable *executable, ge_call *call, gpu_transfer upload,
                             gpu_transfer download);

#endif
