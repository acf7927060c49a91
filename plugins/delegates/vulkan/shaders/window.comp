#version 450
// Depthwise convolutions, with weights [taps, channels] in input 2, and pools. An invocation
// computes four channels of a few pixels in a row. The results have their channels last.
#include "epilogue.glsl"
#include "window.glsl"

CONSTANT(PIXELS, GPU_ID_PIXELS);

vec4 load_channels(uint offset, uint count) {
    if (ACCESS1 == GPU_ACCESS_QUAD) {
        return load_quad1(offset);
    }
    uvec4 at = offset + min(uvec4(0, 1, 2, 3), count - 1) * CHANNEL_PITCH;
    return vec4(load1(at.x), load1(at.y), load1(at.z), load1(at.w));
}

void compute() {
    uint image = invocation_index();
    uint channel = take_axis(image, (CHANNELS + 3) / 4, 4);
    uint runs = (OUTPUT_SIZE.z + PIXELS - 1) / PIXELS;
    ivec3 first = take_position(image, ivec3(OUTPUT_SIZE.xy, runs));
    first.z *= int(PIXELS);
    uint row = (image * OUTPUT_SIZE.x + first.x) * OUTPUT_SIZE.y + first.y;
    if (row >= COUNT / CHANNELS / OUTPUT_SIZE.z) {
        return;
    }
    uint count = CHANNELS % 4 == 0 ? 4 : min(CHANNELS - channel, 4);
    uint base = offset_of1(image) + channel * CHANNEL_PITCH;
    vec4 results[PIXELS];
    float divisors[PIXELS];
    [[unroll]] for (uint i = 0; i < PIXELS; i++) {
        results[i] = KIND == GPU_WINDOW_MAXIMUM ? -INFINITY : ZERO;
        divisors[i] = 0;
    }
    for (uint number = 0; number < TAPS; number++) {
        uint rest = number;
        ivec3 tap = take_position(rest, KERNEL);
        vec4 weight =
            KIND == GPU_WINDOW_WEIGHTED ? fetch2(number * CHANNELS + channel, count, 0) : ONE;
        [[unroll]] for (uint i = 0; i < PIXELS; i++) {
            ivec3 origin = origin_of(ivec3(first.xy, min(first.z + int(i), OUTPUT_SIZE.z - 1)));
            uint offset;
            bool is_inside = locate(origin, tap, offset);
            vec4 x = load_channels(base + offset, count);
            vec4 next =
                KIND == GPU_WINDOW_MAXIMUM ? maximum(results[i], x) : results[i] + x * weight;
            results[i] = is_inside ? next : results[i];
            bool is_padding = all(lessThan(origin + tap * DILATION, INPUT_SIZE + AFTER));
            divisors[i] += float(KIND == GPU_WINDOW_PADDED_MEAN ? is_padding : is_inside);
        }
    }
    [[unroll]] for (uint i = 0; i < PIXELS; i++) {
        if (first.z + i < OUTPUT_SIZE.z) {
            vec4 x = results[i];
            x = KIND >= GPU_WINDOW_MEAN ? divide(x, vec4(max(divisors[i], 1))) : x;
            finish((row * OUTPUT_SIZE.z + first.z + i) * CHANNELS + channel, count, x);
        }
    }
}
