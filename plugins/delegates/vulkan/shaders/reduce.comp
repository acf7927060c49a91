#version 450
// Works along the lines of input 1, seen as [outer, length, inner]: reductions, Softmax,
// normalisations and running sums. LANES invocations share a line, and meet in shared memory, so
// that the size of a subgroup does not matter.
#include "epilogue.glsl"

CONSTANT(LENGTH, GPU_ID_LENGTH);
CONSTANT(INNER, GPU_ID_INNER);
CONSTANT(LANES, GPU_ID_LANES);
CONSTANT(VECTORS, GPU_ID_VECTORS);
CONSTANT(EPSILON, GPU_ID_EPSILON);
CONSTANT(RANKS, GPU_ID_RANKS);

const uint LINES = gl_WorkGroupSize.x / LANES;
const uint STEP = VECTORS == GPU_VECTORS_ALONG ? 4 : 1;
const uint WIDTH = VECTORS == GPU_VECTORS_NONE ? 1 : 4;
// Neighbouring invocations read neighbouring elements.
const uint LANE_PITCH = INNER == 1 ? 1 : LINES;

shared vec4 partial[gl_WorkGroupSize.x];

uint lane, first;

#define FOR_LINE(at) for (uint at = lane * STEP; at < LENGTH; at += LANES * STEP)

vec4 element(uint at) {
    return fetch1(first + at * INNER, WIDTH, 0);
}

vec4 join(uint kind, vec4 a, vec4 b) {
    return kind == GPU_REDUCE_SUM       ? a + b
           : kind == GPU_REDUCE_PRODUCT ? a * b
           : kind == GPU_REDUCE_MAXIMUM ? maximum(a, b)
                                        : minimum(a, b);
}

// Joins the values of a line's lanes, and gives each of them the result.
vec4 join_lanes(uint kind, vec4 x) {
    if (VECTORS == GPU_VECTORS_ALONG) {
        x = join(kind, x, x.zwxy);
        x = join(kind, x.xxxx, x.yyyy);
    }
    if (LANES == 1) {
        return x;
    }
    uint own = gl_LocalInvocationID.x;
    barrier();
    partial[own] = x;
    [[unroll]] for (uint distance = LANES / 2; distance > 0; distance /= 2) {
        barrier();
        if (lane < distance) {
            partial[own] = join(kind, partial[own], partial[own + distance * LANE_PITCH]);
        }
    }
    barrier();
    return partial[own - lane * LANE_PITCH];
}

vec4 reduce(uint kind) {
    vec4 x = kind == GPU_REDUCE_SUM       ? ZERO
             : kind == GPU_REDUCE_PRODUCT ? ONE
             : kind == GPU_REDUCE_MAXIMUM ? -INFINITY
                                          : INFINITY;
    FOR_LINE(at) {
        x = join(kind, x, element(at));
    }
    return join_lanes(kind, x);
}

// A NaN counts as the greatest.
vec4 find(vec4 greatest) {
    const uint kind = KIND == GPU_REDUCE_ARGMAX ? GPU_REDUCE_MINIMUM : GPU_REDUCE_MAXIMUM;
    vec4 found = vec4(KIND == GPU_REDUCE_ARGMAX ? LENGTH : 0);
    FOR_LINE(at) {
        vec4 x = element(at), position = vec4(at + uvec4(0, 1, 2, 3) % STEP);
        found = mix(found, join(kind, found, position), either(equal(x, greatest), is_nan(x)));
    }
    return join_lanes(kind, found);
}

// How many elements come before the one at `own`, with the greatest and then the earliest first.
uint find_rank(uint own) {
    vec4 number = vec4(load1(offset_of1(first + own))), count = ZERO;
    FOR_LINE(at) {
        vec4 x = element(at);
        bvec4 is_earlier = lessThan(at + uvec4(0, 1, 2, 3) % STEP, uvec4(own));
        count += vec4(either(greaterThan(x, number), both(equal(x, number), is_earlier)));
    }
    return uint(join_lanes(GPU_REDUCE_SUM, count).x);
}

// The sum of exp(x - shift), less 1. The terms that are 1 are counted apart, as they would swallow
// tiny ones.
vec4 sum_exponentials(vec4 shift) {
    vec4 sum = ZERO, ones = ZERO;
    FOR_LINE(at) {
        vec4 x = element(at) - shift;
        bvec4 is_one = both(equal(x, ZERO), bvec4(KIND == GPU_REDUCE_LOG_SOFTMAX));
        sum += mix(exponential(x), ZERO, is_one);
        ones += vec4(is_one);
    }
    ones = KIND == GPU_REDUCE_LOG_SOFTMAX ? join_lanes(GPU_REDUCE_SUM, ones) : ZERO;
    precise vec4 total = join_lanes(GPU_REDUCE_SUM, sum) + (ones - 1.0);
    return total;
}

// Finds the inverse of the standard deviation. `error` is what rounding left of the mean in
// x - mean, which matters where the mean is far larger than the deviation.
vec4 find_scale(vec4 mean, out vec4 error) {
    vec4 sum = ZERO, squares = ZERO;
    FOR_LINE(at) {
        vec4 x = element(at) - mean;
        sum += x;
        squares += x * x;
    }
    error = KIND == GPU_REDUCE_RMS ? ZERO : join_lanes(GPU_REDUCE_SUM, sum) / LENGTH;
    vec4 variance = join_lanes(GPU_REDUCE_SUM, squares) / LENGTH - error * error;
    leave_to_cpu_if(!all(is_finite(variance)));
    return reciprocal(square_root(max(variance, 0.0) + uintBitsToFloat(EPSILON)));
}

void compute() {
    if (workgroup_index() >= WORKGROUPS) {
        return;
    }
    uint own = gl_LocalInvocationID.x;
    lane = own / LANE_PITCH % LANES;
    uint line = workgroup_index() * LINES + (INNER == 1 ? own / LANES : own % LINES);
    line *= WIDTH / STEP;
    // Invocations beyond the last line repeat the first, since all must reach the barriers.
    bool is_used = line < COUNT;
    line = is_used ? line : 0;
    first = line / INNER * LENGTH * INNER + line % INNER;

    // An element's result is (x - shift - error) * scale, with exp in between for Softmax.
    vec4 result = ZERO, shift = ZERO, error = ZERO, scale = ONE;
    if (KIND <= GPU_REDUCE_MINIMUM) {
        result = reduce(KIND);
    } else if (KIND == GPU_REDUCE_RANK) {
        uint rank = find_rank(line % LENGTH);
        result = vec4(line % LENGTH);
        is_used = is_used && rank < RANKS;
        line = line / LENGTH * RANKS + rank;
    } else if (KIND <= GPU_REDUCE_LOG_SOFTMAX) {
        shift = reduce(GPU_REDUCE_MAXIMUM);
        if (KIND == GPU_REDUCE_ARGMAX || KIND == GPU_REDUCE_LAST_ARGMAX) {
            result = find(shift);
        } else {
            bvec4 is_hidden =
                both(equal(shift, -INFINITY), bvec4(KIND == GPU_REDUCE_MASKED_SOFTMAX));
            shift = mix(shift, ZERO, is_hidden);
            vec4 others = sum_exponentials(shift);
            result = if_finite(shift, shift + log1p(others));
            if (KIND == GPU_REDUCE_LOG_SOFTMAX) {
                error = log1p(others);
            } else {
                scale = mix(reciprocal(others + 1.0), ZERO, is_hidden);
            }
        }
    } else if (KIND <= GPU_REDUCE_RMS) {
        shift = KIND == GPU_REDUCE_RMS ? ZERO : reduce(GPU_REDUCE_SUM) / LENGTH;
        scale = find_scale(shift, error);
    }
    if (!is_used) {
        return;
    }
    if (KIND < GPU_REDUCE_SOFTMAX) {
        if (lane == 0) {
            finish(line, WIDTH / STEP, result);
        }
        return;
    }
    FOR_LINE(at) {
        precise vec4 x = element(at) - shift - error;
        vec4 before = result;
        result += x;
        x = KIND == GPU_REDUCE_RUNNING_SUM      ? result
            : KIND == GPU_REDUCE_SUM_BEFORE     ? before
            : KIND <= GPU_REDUCE_MASKED_SOFTMAX ? exponential(x) * scale
                                                : x * scale;
        finish(first + at * INNER, WIDTH, x);
    }
}
