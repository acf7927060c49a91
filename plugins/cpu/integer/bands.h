/* An 8-bit convolution, band by band: each task stages the input of a few lines of output, and
 * multiplies that by some or all panels of the weights. */
#ifndef CPU_INTEGER_BANDS_H
#define CPU_INTEGER_BANDS_H

#include "weights.h"
#include "window.h"

/* `window` has two axes. Sets call->prepared and setup->run. */
ge_status cpu_prepare_integer_bands(ge_call *call, ge_setup *setup,
                                    const cpu_integer_weights *weights, int64_t images,
                                    const window_geometry *window);

#endif
