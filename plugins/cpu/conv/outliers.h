/* Keeps an outlier of a Winograd convolution's input within its receptive field.
 *
 * Each output of a tile gets a rounding error in proportion to the whole tile's input, and a NaN
 * or an infinity reaches them all. So a tile that is far larger than the field of one of its
 * outputs is convolved directly. That depends on the tile's numbers alone, and not on the threads.
 */
#ifndef CPU_CONV_OUTLIERS_H
#define CPU_CONV_OUTLIERS_H

#include "winograd.h"

/* Tells for each tile whether it needs the direct convolution, once it has its energies. */
void cpu_find_outliers(const cpu_winograd *plan, const cpu_tiles *input, const cpu_tiles *output,
                       const float *image, bool *outliers);

/* Convolves tile `index` with one panel of filters, to which the operands' output and epilogue
 * belong. Their weights are as recover_weights gives them. `patch` has room for a tile's input. */
void cpu_convolve_tile(const cpu_winograd *plan, const cpu_tiles *input, const cpu_tiles *output,
                       int64_t index, const cpu_operands *operands, float *patch);

#endif
