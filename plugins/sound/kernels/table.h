/* Defines the table of one instruction set. The file that includes this has defined:
 *
 *   TABLE, NAME, TARGET       its variable, its name in reports, and its functions' attribute
 *   LANES, vector             a vector of that many floats, which may alias any type
 *   load_quads, store_quads   four floats from `index` on, of every fourth of the rows
 *   zip_low, zip_high         which interleave two vectors, quad by quad
 *   square_root
 *   scale_pairs, weigh_pairs  optional macros, in place of the functions in fixed_point.h
 */
#include "bands.h"
#include "fixed_point.h"
#include "transforms.h"

const sound_kernels TABLE = {.name = NAME,
                             .lanes = LANES,
                             .gather = gather,
                             .scatter = scatter,
                             .scale = scale,
                             .accumulate = accumulate,
                             .load = load,
                             .transform = transform,
                             .transform_columns = transform_columns,
                             .transform_rows = transform_rows,
                             .condition = condition,
                             .magnitudes = magnitudes,
                             .filter = filter,
                             .logarithm = logarithm,
                             .find_peaks = find_peaks,
                             .clamp = clamp,
                             .fixed_energies = fixed_energies};
