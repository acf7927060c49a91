#version 450
// Matrix products and convolutions. An invocation keeps a block of sums in registers, whose rows
// and quads of columns are spread over the tile so that neighbours read neighbouring memory.
#include "epilogue.glsl"

#define DEPTH_OF_TILE GPU_TILE_DEPTH
#define PADDING 0
#define QUAD vec4
#define to_quad(x) (x)
#include "tiles.glsl"

const uint BLOCK_WIDTH = BLOCK_COLUMNS / 4;
const uint ACROSS = TILE_COLUMNS / BLOCK_COLUMNS, DOWN = TILE_ROWS / BLOCK_ROWS;

void compute() {
    if (workgroup_index() >= WORKGROUPS) {
        return;
    }
    uint x = gl_LocalInvocationID.x % ACROSS, y = gl_LocalInvocationID.x / ACROSS;
    vec4 sums[BLOCK_ROWS * BLOCK_WIDTH];
    [[unroll]] for (uint i = 0; i < BLOCK_ROWS * BLOCK_WIDTH; i++) {
        sums[i] = ZERO;
    }
    find_tile();
    load_tiles(0);
    for (uint step = 0; step < SPLIT_DEPTH; step += DEPTH_OF_TILE) {
        advance(step);
        [[unroll]] for (uint quad = 0; quad < A_WIDTH; quad++) {
            vec4 b[4 * BLOCK_WIDTH];
            [[unroll]] for (uint i = 0; i < 4 * BLOCK_WIDTH; i++) {
                b[i] = b_tile[(quad * 4 + i % 4) * B_PITCH + x + i / 4 * ACROSS];
            }
            [[unroll]] for (uint row = 0; row < BLOCK_ROWS; row++) {
                vec4 a = a_tile[(y + row * DOWN) * A_PITCH + quad];
                [[unroll]] for (uint i = 0; i < 4 * BLOCK_WIDTH; i++) {
                    sums[row * BLOCK_WIDTH + i / 4] += a[i % 4] * b[i];
                }
            }
        }
    }
    [[unroll]] for (uint i = 0; i < BLOCK_ROWS * BLOCK_WIDTH; i++) {
        finish_quad(y + i / BLOCK_WIDTH * DOWN, (x + i % BLOCK_WIDTH * ACROSS) * 4, sums[i]);
    }
}
