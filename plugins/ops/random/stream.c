/* Makes the keys of random streams, and normal numbers by the Box-Muller transform. Its logarithm
 * and sines are short series without branches, so that they vectorise. */
#include "stream.h"

#include <gengine/kit/float16.h>

#define PAIRS (OPS_NORMAL_BLOCK / 2)

uint64_t ops_random_key(const ge_call *call) {
    const ge_attribute *seed = ge_node_attribute(call->node, "seed");
    uint64_t key = ge_call_seed(call);
    if (!seed) {
        return key;
    }
    uint64_t bits = (uint64_t)seed->integer;
    if (seed->kind == GE_ATTRIBUTE_FLOAT) {
        memcpy(&bits, &seed->real, sizeof bits);
    }
    return ge_random_bits(key, bits);
}

/* For a normal float: x = m * 2^e with m near 1, and log(m) = 2 atanh((m - 1) / (m + 1)). */
static float logarithm(float x) {
    const uint32_t root_of_half = 0x3f3504f3;
    uint32_t shifted = (ge_float_bits){.real = x}.bits + 0x3f800000 - root_of_half;
    float exponent = (float)((int32_t)(shifted >> 23) - 127);
    float m = (ge_float_bits){(shifted & 0x7fffff) + root_of_half}.real;
    float t = (m - 1) / (m + 1), u = t * t;
    return exponent * (float)M_LN2 + t * (2 + u * (2.0F / 3 + u * (2.0F / 5 + u * (2.0F / 7))));
}

/* For an angle from -pi/2 to pi/2. */
static float sine(float x) {
    float u = x * x;
    float tail = -1.0F / 5040 + u * (1.0F / 362880 - u * (1.0F / 39916800));
    return x + x * u * (-1.0F / 6 + u * (1.0F / 120 + u * tail));
}

void ops_random_normals(uint64_t key, int64_t block, float normals[OPS_NORMAL_BLOCK]) {
    int32_t radii[PAIRS], angles[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        uint64_t bits = ge_random_bits(key, (uint64_t)block * PAIRS + i);
        radii[i] = (int32_t)(bits >> 33);
        angles[i] = (int32_t)bits;
    }
    for (int i = 0; i < PAIRS; i++) {
        float radius = sqrtf(-2 * logarithm(((float)radii[i] + 0.5F) * 0x1p-31F));
        /* The angle covers half of the circle, and its lowest bit picks which half. */
        float angle = (float)angles[i] * (float)(M_PI * 0x1p-32);
        float cosine = sine((float)M_PI_2 - fabsf(angle));
        normals[i] = radius * sine(angle);
        normals[PAIRS + i] = radius * (angles[i] & 1 ? cosine : -cosine);
    }
}
