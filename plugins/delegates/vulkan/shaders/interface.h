/* The specialisation constants of the shaders, and their values. Both C and GLSL include this. */
#ifndef GE_VULKAN_SHADERS_INTERFACE_H
#define GE_VULKAN_SHADERS_INTERFACE_H

/* ---- Operands. Each has a binding, and GPU_OPERAND_IDS constants from that times its number. */

#define GPU_OPERANDS 7 /* the output, and then the inputs */
#define GPU_STATUS_BINDING 7
#define GPU_OPERAND_IDS 16
#define GPU_OPERAND_IS_HALF 0
#define GPU_OPERAND_ACCESS 1
/* An index map turns the index of an element of the work into an offset in the buffer. Its axes go
 * from the innermost outwards, and the outermost has the size 0. */
#define GPU_MAP_RANK 6
#define GPU_OPERAND_OFFSET 2
#define GPU_OPERAND_SIZES 3
#define GPU_OPERAND_STRIDES 9

/* Where the elements of four successive indices lie. */
#define GPU_ACCESS_SCATTERED 0
#define GPU_ACCESS_QUAD 1 /* in one aligned vector */
#define GPU_ACCESS_SAME 2

/* ---- The epilogue: instructions that every shader applies to its results before it stores them */

#define GPU_INSTRUCTIONS 16
#define GPU_IMMEDIATES 12
#define GPU_ID_INSTRUCTIONS 112 /* each is four bytes: the opcode, and the registers a, b and c */
#define GPU_ID_IMMEDIATES 128
#define GPU_ID_INSTRUCTION_COUNT 184
#define GPU_ID_FETCHED 185 /* a bit for each input that an instruction reads */
#define GPU_ID_OPCODES 186 /* two words, with a bit for each opcode that is used */

/* Register 0 is the shader's own result, and the next ones are the inputs. */
#define GPU_REGISTER_IMMEDIATES GPU_OPERANDS
#define GPU_REGISTER_RESULTS (GPU_REGISTER_IMMEDIATES + GPU_IMMEDIATES)

#define GPU_MOVE 1
#define GPU_ADD 2
#define GPU_SUBTRACT 3
#define GPU_MULTIPLY 4
#define GPU_DIVIDE 5
#define GPU_MINIMUM 6
#define GPU_MAXIMUM 7
#define GPU_POWER 8
#define GPU_MULTIPLY_ADD 9
#define GPU_CLAMP 10
#define GPU_SELECT 11 /* a ? b : c */
#define GPU_EQUAL 12
#define GPU_LESS 13
#define GPU_LESS_OR_EQUAL 14
#define GPU_IS_NAN 15
#define GPU_ABSOLUTE 16
#define GPU_SIGN 17
#define GPU_FLOOR 18
#define GPU_CEILING 19
#define GPU_ROUND 20
#define GPU_TRUNCATE 21
#define GPU_SQUARE_ROOT 22
#define GPU_EXP 23
#define GPU_EXPM1 24
#define GPU_LOG 25
#define GPU_LOG1P 26
#define GPU_TANH 27
#define GPU_SIGMOID 28
#define GPU_ERF 29
#define GPU_GELU 30
#define GPU_GELU_TANH 31
#define GPU_SOFTPLUS 32
#define GPU_PRELU 33
#define GPU_ELU 34              /* a, or b * expm1(a * c) if it is negative */
#define GPU_STANDARDIZE 35      /* a / sqrt(b + c) */
#define GPU_QUANTIZE 36         /* round(a / b) + c */
#define GPU_ROUND_TO_FLOAT16 37 /* to the nearest, and ties to even */
#define GPU_CHECK 38            /* a. Unless b <= a <= c, the run is left to the CPU */
#define GPU_CHECK_INTEGER 39    /* the same, and -0 becomes 0 */
#define GPU_SINE 40             /* of a + b * pi / 2, for a whole b */

/* ---- All shaders ---- */

#define GPU_ID_WORKGROUP_SIZE 140
#define GPU_ID_WORKGROUPS 141
#define GPU_ID_COUNT 142 /* of the results, or of the lines that reduce.comp works on */
#define GPU_ID_KIND 143

/* ---- Sliding windows. Those that are three ids apart have one for each of depth, height, width */

#define GPU_ID_INPUT 144
#define GPU_ID_OUTPUT 147
#define GPU_ID_KERNEL 150
#define GPU_ID_STRIDE 153
#define GPU_ID_DILATION 156
#define GPU_ID_BEFORE 159
#define GPU_ID_AFTER 162
#define GPU_ID_PITCH 165 /* the strides of the input in its buffer */
#define GPU_ID_CHANNEL_PITCH 168
#define GPU_ID_CHANNELS 169
#define GPU_ID_IS_TRANSPOSED 170

/* ---- window.comp ---- */

#define GPU_ID_PIXELS 171 /* that an invocation computes */

#define GPU_WINDOW_WEIGHTED 0
#define GPU_WINDOW_MAXIMUM 1
#define GPU_WINDOW_SUM 2
#define GPU_WINDOW_MEAN 3
#define GPU_WINDOW_PADDED_MEAN 4

/* ---- matmul.comp and cooperative.comp ---- */

#define GPU_ID_ROWS 171
#define GPU_ID_COLUMNS 172
#define GPU_ID_ROW_PITCH 173 /* of the results, as is the next */
#define GPU_ID_BATCH_PITCH 174
#define GPU_ID_SPLITS 175 /* of the depth, which give GPU_ID_COUNT partial sums each */
#define GPU_ID_SPLIT_DEPTH 176
#define GPU_ID_TILE_ROWS 177
#define GPU_ID_TILE_COLUMNS 178
#define GPU_ID_BLOCK_ROWS                                                                          \
    179 /* of the part of a tile that an invocation or a subgroup computes                         \
         */
#define GPU_ID_BLOCK_COLUMNS 180
#define GPU_ID_MATRIX_ROWS 181 /* of a cooperative matrix */
#define GPU_ID_MATRIX_COLUMNS 182
#define GPU_ID_MATRIX_DEPTH 183

#define GPU_TILE_DEPTH 16
#define GPU_COOPERATIVE_DEPTH 32
#define GPU_COOPERATIVE_PADDING 8 /* elements after each row of a tile, against bank conflicts */

/* ---- reduce.comp, on [outer, length, inner], and gather.comp ---- */

#define GPU_ID_LENGTH 171
#define GPU_ID_INNER 172
#define GPU_ID_LANES 173 /* invocations that share a line */
#define GPU_ID_VECTORS 174
#define GPU_ID_EPSILON 175
#define GPU_ID_RANKS 176 /* that GPU_REDUCE_RANK stores */

#define GPU_VECTORS_NONE 0
#define GPU_VECTORS_ALONG 1  /* four elements of a line */
#define GPU_VECTORS_ACROSS 2 /* one element of four lines */

#define GPU_REDUCE_SUM 0
#define GPU_REDUCE_PRODUCT 1
#define GPU_REDUCE_MAXIMUM 2
#define GPU_REDUCE_MINIMUM 3
#define GPU_REDUCE_LOG_SUM_EXP 4
#define GPU_REDUCE_ARGMAX 5
#define GPU_REDUCE_LAST_ARGMAX 6
/* Line i of each `length` is the same. If its element i is among the greatest, it stores i at that
 * element's rank. */
#define GPU_REDUCE_RANK 7
/* From here on each element has a result. */
#define GPU_REDUCE_SOFTMAX 8
#define GPU_REDUCE_MASKED_SOFTMAX 9 /* a line of minus infinities gives zeros */
#define GPU_REDUCE_LOG_SOFTMAX 10
#define GPU_REDUCE_STANDARDIZE 11
#define GPU_REDUCE_RMS 12
#define GPU_REDUCE_RUNNING_SUM 13
#define GPU_REDUCE_SUM_BEFORE 14

#define GPU_ID_AXIS_PITCH 172
#define GPU_ID_TAPS 173 /* 0 copies one element; more add up that many, with weights */
#define GPU_ID_TAP_PITCH 174

#define GPU_CONSTANT_COUNT 188

#endif
