#version 450
// Matrix products and convolutions by cooperative matrices, with float16 operands and float32 sums.
// Each subgroup computes a block of the tile.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#include "epilogue.glsl"

f16vec4 to_quad(vec4 x) {
    leave_to_cpu_if(overflows_half(x));
    return f16vec4(x);
}

#define DEPTH_OF_TILE GPU_COOPERATIVE_DEPTH
#define PADDING GPU_COOPERATIVE_PADDING
#define QUAD f16vec4
#include "tiles.glsl"

layout(constant_id = GPU_ID_MATRIX_ROWS) const uint M = 16;
layout(constant_id = GPU_ID_MATRIX_COLUMNS) const uint N = 16;
layout(constant_id = GPU_ID_MATRIX_DEPTH) const uint K = 16;

const uint DOWN = BLOCK_ROWS / M, ACROSS = BLOCK_COLUMNS / N;
const uint SUBGROUPS = TILE_ROWS / BLOCK_ROWS * (TILE_COLUMNS / BLOCK_COLUMNS);
const uint MATRIX_QUADS = M * N / 4;

#define SUM coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor

// Which invocation holds which element of a matrix is not specified, so results pass through here.
shared vec4 results[SUBGROUPS * MATRIX_QUADS];

void compute() {
    if (workgroup_index() >= WORKGROUPS) {
        return;
    }
    uint top = gl_SubgroupID / (TILE_COLUMNS / BLOCK_COLUMNS) * BLOCK_ROWS;
    uint left = gl_SubgroupID % (TILE_COLUMNS / BLOCK_COLUMNS) * BLOCK_COLUMNS;
    SUM sums[DOWN * ACROSS];
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) {
        sums[i] = SUM(0.0);
    }
    find_tile();
    load_tiles(0);
    for (uint step = 0; step < SPLIT_DEPTH; step += DEPTH_OF_TILE) {
        advance(step);
        [[unroll]] for (uint k = 0; k < DEPTH_OF_TILE; k += K) {
            coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB> b[ACROSS];
            [[unroll]] for (uint x = 0; x < ACROSS; x++) {
                coopMatLoad(b[x], b_tile, k * B_PITCH + (left + x * N) / 4, B_PITCH, BY_ROWS);
            }
            [[unroll]] for (uint y = 0; y < DOWN; y++) {
                coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA> a;
                coopMatLoad(a, a_tile, (top + y * M) * A_PITCH + k / 4, A_PITCH, BY_ROWS);
                [[unroll]] for (uint x = 0; x < ACROSS; x++) {
                    sums[y * ACROSS + x] = coopMatMulAdd(a, b[x], sums[y * ACROSS + x]);
                }
            }
        }
    }
    uint own = gl_SubgroupID * MATRIX_QUADS;
    [[unroll]] for (uint i = 0; i < DOWN * ACROSS; i++) {
        barrier();
        coopMatStore(sums[i], results, own, N / 4, BY_ROWS);
        barrier();
        for (uint quad = gl_SubgroupInvocationID; quad < MATRIX_QUADS; quad += gl_SubgroupSize) {
            finish_quad(top + i / ACROSS * M + quad / (N / 4),
                        left + i % ACROSS * N + quad % (N / 4) * 4, results[own + quad]);
        }
    }
}
