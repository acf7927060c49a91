// A window that slides over three spatial axes of input 1, whose index map finds each image.

// The vector is no constant, since glslang writes invalid code for comparisons of such.
#define CONSTANTS(NAME, ID)                                                                        \
    layout(constant_id = ID) const int NAME##_DEPTH = 1;                                           \
    layout(constant_id = ID + 1) const int NAME##_HEIGHT = 1;                                      \
    layout(constant_id = ID + 2) const int NAME##_WIDTH = 1;                                       \
    ivec3 NAME = ivec3(NAME##_DEPTH, NAME##_HEIGHT, NAME##_WIDTH)

CONSTANTS(INPUT_SIZE, GPU_ID_INPUT);
CONSTANTS(OUTPUT_SIZE, GPU_ID_OUTPUT);
CONSTANTS(KERNEL, GPU_ID_KERNEL);
CONSTANTS(STRIDE, GPU_ID_STRIDE);
CONSTANTS(DILATION, GPU_ID_DILATION);
CONSTANTS(BEFORE, GPU_ID_BEFORE);
CONSTANTS(AFTER, GPU_ID_AFTER);
CONSTANTS(PITCH, GPU_ID_PITCH);
CONSTANT(CHANNEL_PITCH, GPU_ID_CHANNEL_PITCH);
CONSTANT(CHANNELS, GPU_ID_CHANNELS);
CONSTANT(IS_TRANSPOSED, GPU_ID_IS_TRANSPOSED);

const uint TAPS = uint(KERNEL_DEPTH * KERNEL_HEIGHT * KERNEL_WIDTH);

// Takes three axes of these sizes off the inner end of an index.
ivec3 take_position(inout uint index, ivec3 sizes) {
    uint x = take_axis(index, sizes[2], 1), y = take_axis(index, sizes[1], 1);
    return ivec3(take_axis(index, sizes[0], 1), y, x);
}

ivec3 origin_of(ivec3 output_position) {
    return IS_TRANSPOSED != 0 ? output_position + BEFORE : output_position * STRIDE - BEFORE;
}

// Whether a tap meets the input, and its offset from the image if so. Otherwise the offset is 0.
bool locate(ivec3 origin, ivec3 tap, out uint offset) {
    uvec3 at = uvec3(origin + tap * (IS_TRANSPOSED != 0 ? -DILATION : DILATION));
    bool is_inside = true;
    if (IS_TRANSPOSED != 0) {
        is_inside = at % uvec3(STRIDE) == uvec3(0) && all(greaterThanEqual(ivec3(at), ivec3(0)));
        at /= uvec3(STRIDE);
    }
    // Without padding, every tap of a window is inside.
    if (IS_TRANSPOSED != 0 || BEFORE != ivec3(0) ||
        any(greaterThanEqual((OUTPUT_SIZE - 1) * STRIDE + (KERNEL - 1) * DILATION, INPUT_SIZE))) {
        is_inside = is_inside && all(lessThan(at, uvec3(INPUT_SIZE)));
    }
    at *= uvec3(PITCH);
    offset = is_inside ? at.x + at.y + at.z : 0;
    return is_inside;
}
