/* The shaders' SPIR-V, which the build makes. Those that can load float16 are apart, since a device
 * without that feature rejects them. */
#include "passes.h"

/* clang-format off */
static const uint32_t map[] =
#include "map.inc"
, map_half[] =
#include "map_half.inc"
, gather[] =
#include "gather.inc"
, gather_half[] =
#include "gather_half.inc"
, window[] =
#include "window.inc"
, window_half[] =
#include "window_half.inc"
, reduce[] =
#include "reduce.inc"
, reduce_half[] =
#include "reduce_half.inc"
, matmul[] =
#include "matmul.inc"
, matmul_half[] =
#include "matmul_half.inc"
#ifdef GPU_COOPERATIVE
, cooperative_half[] =
#include "cooperative_half.inc"
#endif
;
/* clang-format on */

#define SHADER(CODE)                                                                               \
    { .code = (CODE), .bytes = sizeof(CODE) }

const gpu_shader *gpu_find_shader(gpu_kernel kernel, bool has_halves) {
    static const gpu_shader shaders[][2] = {
        [GPU_KERNEL_MAP] = {SHADER(map), SHADER(map_half)},
        [GPU_KERNEL_GATHER] = {SHADER(gather), SHADER(gather_half)},
        [GPU_KERNEL_WINDOW] = {SHADER(window), SHADER(window_half)},
        [GPU_KERNEL_REDUCE] = {SHADER(reduce), SHADER(reduce_half)},
        [GPU_KERNEL_MATMUL] = {SHADER(matmul), SHADER(matmul_half)},
#ifdef GPU_COOPERATIVE
        [GPU_KERNEL_COOPERATIVE][1] = {cooperative_half, sizeof cooperative_half, true},
#endif
    };
    return &shaders[kernel][has_halves || kernel == GPU_KERNEL_COOPERATIVE];
}
