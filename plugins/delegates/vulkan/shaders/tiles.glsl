// Moves the operands of a matrix product through shared memory, a tile at a time. The includer
// defines DEPTH_OF_TILE, PADDING and the type QUAD of four elements there.
//
// A row of A is a window of input 1, with the channels of each tap side by side, so a convolution
// needs no im2col buffer. A plain product has one tap. Input 2 is B, as [batch, depth, columns].
#include "window.glsl"

CONSTANT(ROWS, GPU_ID_ROWS);
CONSTANT(COLUMNS, GPU_ID_COLUMNS);
CONSTANT(ROW_PITCH, GPU_ID_ROW_PITCH);
CONSTANT(BATCH_PITCH, GPU_ID_BATCH_PITCH);
CONSTANT(SPLITS, GPU_ID_SPLITS);
CONSTANT(SPLIT_DEPTH, GPU_ID_SPLIT_DEPTH);
layout(constant_id = GPU_ID_TILE_ROWS) const uint TILE_ROWS = 16;
layout(constant_id = GPU_ID_TILE_COLUMNS) const uint TILE_COLUMNS = 16;
layout(constant_id = GPU_ID_BLOCK_ROWS) const uint BLOCK_ROWS = 16;
layout(constant_id = GPU_ID_BLOCK_COLUMNS) const uint BLOCK_COLUMNS = 16;

const uint DEPTH = TAPS * CHANNELS;
// From here on, widths are in quads.
const uint A_WIDTH = DEPTH_OF_TILE / 4, B_WIDTH = TILE_COLUMNS / 4;
const uint A_PITCH = A_WIDTH + PADDING / 4, B_PITCH = B_WIDTH + PADDING / 4;
const uint A_QUADS = TILE_ROWS * A_WIDTH, B_QUADS = DEPTH_OF_TILE * B_WIDTH;
const uint A_LOADS = (A_QUADS + gl_WorkGroupSize.x - 1) / gl_WorkGroupSize.x;
const uint B_LOADS = (B_QUADS + gl_WorkGroupSize.x - 1) / gl_WorkGroupSize.x;

shared QUAD a_tile[TILE_ROWS * A_PITCH];
shared QUAD b_tile[DEPTH_OF_TILE * B_PITCH];

uint batch, split, first_row, first_column;
// This invocation's share of the next tiles, which it loads while it multiplies the current ones.
uint a_images[A_LOADS];
ivec3 a_origins[A_LOADS];
vec4 a_next[A_LOADS], b_next[B_LOADS];

uint place_of_load(uint i) {
    return gl_LocalInvocationID.x + i * gl_WorkGroupSize.x;
}

// Rows and columns beyond the edge repeat others, and their results are dropped.
void find_tile() {
    batch = workgroup_index();
    first_column = take_axis(batch, (COLUMNS + TILE_COLUMNS - 1) / TILE_COLUMNS, TILE_COLUMNS);
    first_row = take_axis(batch, (ROWS + TILE_ROWS - 1) / TILE_ROWS, TILE_ROWS);
    split = take_axis(batch, SPLITS, 1);
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) {
        uint image = batch * ROWS + min(first_row + place_of_load(i) / A_WIDTH, ROWS - 1);
        a_origins[i] = origin_of(take_position(image, OUTPUT_SIZE));
        a_images[i] = offset_of1(image);
    }
}

bool is_within_depth(uint depth) {
    return DEPTH == SPLITS * SPLIT_DEPTH || depth < DEPTH;
}

bool locate_a(uint i, uint depth, out uint offset) {
    bool is_inside = is_within_depth(depth);
    uint tap = is_inside ? depth : 0;
    uint channel = take_axis(tap, TAPS == 1 ? 0 : CHANNELS, CHANNEL_PITCH);
    is_inside = locate(a_origins[i], take_position(tap, KERNEL), offset) && is_inside;
    offset += a_images[i] + channel;
    return is_inside;
}

vec4 load_a(uint i, uint depth) {
    uint offset;
    if (ACCESS1 == GPU_ACCESS_QUAD) {
        bool is_inside = locate_a(i, depth, offset);
        return mix(ZERO, load_quad1(offset), bvec4(is_inside));
    }
    vec4 x;
    [[unroll]] for (uint k = 0; k < 4; k++) {
        bool is_inside = locate_a(i, depth + k, offset);
        x[k] = mix(0.0, load1(offset), is_inside);
    }
    return x;
}

uint columns_from(uint column) {
    return COLUMNS % 4 == 0 ? 4 : min(COLUMNS - column, 4);
}

vec4 load_b(uint depth, uint column) {
    bool is_inside = is_within_depth(depth);
    column = COLUMNS % TILE_COLUMNS == 0 || column < COLUMNS ? column : 0;
    uint index = (batch * DEPTH + (is_inside ? depth : 0)) * COLUMNS + column;
    return mix(ZERO, fetch2(index, columns_from(column), 0), bvec4(is_inside));
}

// `step` counts from the start of this workgroup's split.
void load_tiles(uint step) {
    uint depth = split * SPLIT_DEPTH + step;
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) {
        a_next[i] = load_a(i, depth + place_of_load(i) % A_WIDTH * 4);
    }
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) {
        uint place = place_of_load(i) % B_QUADS;
        b_next[i] = load_b(depth + place / B_WIDTH, first_column + place % B_WIDTH * 4);
    }
}

// Makes the tiles at `step` current, and starts to load the next.
void advance(uint step) {
    barrier();
    [[unroll]] for (uint i = 0; i < A_LOADS; i++) {
        uint place = place_of_load(i);
        if (A_QUADS % gl_WorkGroupSize.x == 0 || place < A_QUADS) {
            a_tile[place / A_WIDTH * A_PITCH + place % A_WIDTH] = to_quad(a_next[i]);
        }
    }
    [[unroll]] for (uint i = 0; i < B_LOADS; i++) {
        uint place = place_of_load(i);
        if (B_QUADS % gl_WorkGroupSize.x == 0 || place < B_QUADS) {
            b_tile[place / B_WIDTH * B_PITCH + place % B_WIDTH] = to_quad(b_next[i]);
        }
    }
    barrier();
    if (step + DEPTH_OF_TILE < SPLIT_DEPTH) {
        load_tiles(step + DEPTH_OF_TILE);
    }
}

// Finishes four results at this row and column of the tile.
void finish_quad(uint row, uint column, vec4 x) {
    row += first_row;
    column += first_column;
    if (row < ROWS && column < COLUMNS) {
        uint index = split * COUNT + batch * BATCH_PITCH + row * ROW_PITCH + column;
        finish(index, columns_from(column), x);
    }
}
