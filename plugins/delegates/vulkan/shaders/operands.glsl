// What every shader starts with: its workgroup, its buffers and the index maps into them.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require
#ifdef HALF
#extension GL_EXT_shader_16bit_storage : require
#endif

#include "interface.h"

// SignedZeroInfNanPreserve for 32 bits. Without it a driver may assume that all numbers are finite.
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4466], 4461, 32);

#define CONSTANT(NAME, ID) layout(constant_id = ID) const uint NAME = 1

layout(local_size_x_id = GPU_ID_WORKGROUP_SIZE) in;
CONSTANT(WORKGROUPS, GPU_ID_WORKGROUPS);
CONSTANT(COUNT, GPU_ID_COUNT);
CONSTANT(KIND, GPU_ID_KIND);

// A dispatch has two axes where one would pass the device's limit, and then may have more
// workgroups than WORKGROUPS.
uint workgroup_index() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

uint invocation_index() {
    return workgroup_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
}

layout(binding = GPU_STATUS_BINDING) buffer Status { uint status; };

bool needs_cpu = false;

void leave_to_cpu_if(bool condition) {
    needs_cpu = needs_cpu || condition;
}

// Each shader defines it.
void compute();

void main() {
    compute();
    if (needs_cpu) {
        atomicOr(status, 1);
    }
}

// Whether a finite number would become infinite in float16.
bool overflows_half(vec4 x) {
    uvec4 beyond = floatBitsToUint(abs(x)) - floatBitsToUint(65520.0);
    return any(lessThan(beyond, uvec4(0x7F800000 - floatBitsToUint(65520.0))));
}

// Takes the innermost axis off an index, and gives its share of the offset.
uint take_axis(inout uint index, uint size, uint stride) {
    uint rest = size == 0 ? 0 : index / max(size, 1);
    uint position = index - rest * size;
    index = rest;
    return position * stride;
}

#define FIELD(NAME, N, ID) CONSTANT(NAME##N, N * GPU_OPERAND_IDS + ID)
#define AXIS(NAME, N, I)                                                                           \
    FIELD(NAME##_SIZE, N, GPU_OPERAND_SIZES + I);                                                  \
    FIELD(NAME##_STRIDE, N, GPU_OPERAND_STRIDES + I)
#define TAKE(NAME, N) offset += take_axis(index, NAME##_SIZE##N, NAME##_STRIDE##N)

#ifdef HALF
#define HALF_BUFFERS(N, USE)                                                                       \
    layout(binding = N) USE buffer Halves##N { float16_t halves##N[]; };                           \
    layout(binding = N) USE buffer HalfQuads##N { f16vec4 half_quads##N[]; };
#define IF_HALF(N, STATEMENT) if (IS_HALF##N != 0) { STATEMENT; }
#else
#define HALF_BUFFERS(N, USE)
#define IF_HALF(N, STATEMENT)
#endif

// Declares operand N, and offset_ofN, its index map.
#define OPERAND(N, USE)                                                                            \
    FIELD(IS_HALF, N, GPU_OPERAND_IS_HALF);                                                        \
    FIELD(ACCESS, N, GPU_OPERAND_ACCESS);                                                          \
    FIELD(OFFSET, N, GPU_OPERAND_OFFSET);                                                          \
    AXIS(A, N, 0); AXIS(B, N, 1); AXIS(C, N, 2); AXIS(D, N, 3); AXIS(E, N, 4); AXIS(F, N, 5);      \
    layout(binding = N) USE buffer Floats##N { float floats##N[]; };                               \
    layout(binding = N) USE buffer Quads##N { vec4 quads##N[]; };                                  \
    HALF_BUFFERS(N, USE)                                                                           \
    uint offset_of##N(uint index) {                                                                \
        uint offset = OFFSET##N;                                                                   \
        TAKE(A, N); TAKE(B, N); TAKE(C, N); TAKE(D, N); TAKE(E, N); TAKE(F, N);                    \
        return offset;                                                                             \
    }

// fetchN gives the elements of `count` successive indices, and repeats the last one. `shift` moves
// them in the buffer.
#define INPUT(N)                                                                                   \
    OPERAND(N, readonly)                                                                           \
    float load##N(uint offset) {                                                                   \
        IF_HALF(N, return float(halves##N[offset]))                                                \
        return floats##N[offset];                                                                  \
    }                                                                                              \
    vec4 load_quad##N(uint offset) {                                                               \
        IF_HALF(N, return vec4(half_quads##N[offset / 4]))                                         \
        return quads##N[offset / 4];                                                               \
    }                                                                                              \
    vec4 fetch##N(uint index, uint count, uint shift) {                                            \
        if (ACCESS##N != GPU_ACCESS_SCATTERED) {                                                   \
            uint offset = offset_of##N(index) + shift;                                             \
            return ACCESS##N == GPU_ACCESS_QUAD ? load_quad##N(offset) : vec4(load##N(offset));    \
        }                                                                                          \
        vec4 x;                                                                                    \
        [[unroll]] for (uint i = 0; i < 4; i++) {                                                  \
            x[i] = load##N(offset_of##N(index + min(i, count - 1)) + shift);                       \
        }                                                                                          \
        return x;                                                                                  \
    }

OPERAND(0, writeonly)
INPUT(1)
INPUT(2)
INPUT(3)
INPUT(4)
INPUT(5)
INPUT(6)

void store_one(uint offset, float x) {
    IF_HALF(0, halves0[offset] = float16_t(x); return)
    floats0[offset] = x;
}

void store(uint index, uint count, vec4 x) {
    IF_HALF(0, leave_to_cpu_if(overflows_half(x)))
    if (ACCESS0 == GPU_ACCESS_QUAD) {
        IF_HALF(0, half_quads0[offset_of0(index) / 4] = f16vec4(x); return)
        quads0[offset_of0(index) / 4] = x;
        return;
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        if (i < count) {
            store_one(offset_of0(index + i), x[i]);
        }
    }
}
