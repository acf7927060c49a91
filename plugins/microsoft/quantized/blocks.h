/* Rounds weights to blocks of few bits, as MatMulNBits takes them without zero points. */
#ifndef MICROSOFT_QUANTIZED_BLOCKS_H
#define MICROSOFT_QUANTIZED_BLOCKS_H

#include <stdint.h>

enum { MS_BLOCK = 32 };

/* Writes the 4 * `bits` bytes of a block of finite weights, and returns its scale as bfloat16. */
uint16_t ms_round_block(const float weights[MS_BLOCK], int bits, uint8_t *packed);

#endif
