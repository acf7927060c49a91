#version 450
// Picks elements of input 1 along an axis, at the positions in input 2. For resampling it adds up
// several, with the weights in input 3.
#include "epilogue.glsl"

CONSTANT(LENGTH, GPU_ID_LENGTH);
CONSTANT(AXIS_PITCH, GPU_ID_AXIS_PITCH);
CONSTANT(TAPS, GPU_ID_TAPS);
CONSTANT(TAP_PITCH, GPU_ID_TAP_PITCH);

vec4 pick(uint index, uint count, uint tap) {
    ivec4 stated = ivec4(fetch2(index, count, tap * TAP_PITCH));
    uvec4 position = uvec4(mix(stated, stated + int(LENGTH), lessThan(stated, ivec4(0))));
    leave_to_cpu_if(any(greaterThanEqual(position, uvec4(LENGTH))));
    uvec4 shift = min(position, LENGTH - 1) * AXIS_PITCH;
    if (ACCESS1 == GPU_ACCESS_QUAD) {
        return load_quad1(offset_of1(index) + shift.x);
    }
    vec4 x;
    [[unroll]] for (uint i = 0; i < 4; i++) {
        x[i] = load1(offset_of1(index + min(i, count - 1)) + shift[i]);
    }
    return x;
}

void compute() {
    uint index = invocation_index() * 4;
    if (index >= COUNT) {
        return;
    }
    uint count = COUNT % 4 == 0 ? 4 : min(COUNT - index, 4);
    vec4 sum = TAPS == 0 ? pick(index, count, 0) : ZERO;
    for (uint tap = 0; tap < TAPS; tap++) {
        vec4 weight = fetch3(index, count, tap * TAP_PITCH);
        sum += mix(weight * pick(index, count, tap), ZERO, equal(weight, ZERO));
    }
    finish(index, count, sum);
}
