/* What MediaPipe's operators share. The importer hands each over as the op `tflite.NAME`, with its
 * stored options. The two versions of an operator have different options, which tell them apart. */
#ifndef GE_MEDIAPIPE_MEDIAPIPE_H
#define GE_MEDIAPIPE_MEDIAPIPE_H

#include <gengine/kit/flexbuffer.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>

/* The families, each ended by an entry without a name. */
extern const ge_op mediapipe_batch_norm[], mediapipe_landmarks[], mediapipe_pooling[],
    mediapipe_sampling[], mediapipe_gathers[], mediapipe_sentencepiece[], mediapipe_ngram_hash[];

#define MEDIAPIPE_ATTRIBUTES "options?:tensor"

/* The axes of an image. */
enum { AXIS_BATCH, AXIS_HEIGHT, AXIS_WIDTH, AXIS_CHANNELS };
/* A transform is a 4x4 matrix, by rows. Only its first two rows count, without their third column.
 */
enum { MATRIX_ROW = 4, MATRIX_SIZE = 16 };

enum { MEDIAPIPE_LANES = 16 };
/* Calls function(..., first, count) for runs of channels. All but the last have a constant count,
 * so that a loop over one vectorises where the function is inlined. */
#define MEDIAPIPE_FOR_CHANNELS(channels, function, ...)                                            \
    do {                                                                                           \
        int64_t run_start = 0;                                                                     \
        for (; run_start + MEDIAPIPE_LANES <= (channels); run_start += MEDIAPIPE_LANES) {          \
            function(__VA_ARGS__, run_start, MEDIAPIPE_LANES);                                     \
        }                                                                                          \
        if (run_start < (channels)) {                                                              \
            function(__VA_ARGS__, run_start, (int)((channels) % MEDIAPIPE_LANES));                 \
        }                                                                                          \
    } while (0)
#define MEDIAPIPE_INLINE static inline __attribute__((always_inline))

/* -- operands.c -- */

/* A node's options while they are read. The first failure is remembered in `status`. */
typedef struct mediapipe_options {
    const ge_call *call;
    ge_flexbuffer file;
    ge_status status;
} mediapipe_options;

mediapipe_options mediapipe_open_options(const ge_call *call);
bool mediapipe_has_option(mediapipe_options *options, const char *key);
/* Unless it `holds`, fails with "the option 'KEY' must WHAT". Damage fails too. */
void mediapipe_require(mediapipe_options *options, bool holds, const char *key, const char *what);
/* A whole number from `least` to INT32_MAX; `least` after a failure. */
int64_t mediapipe_int_option(mediapipe_options *options, const char *key, int32_t least);
/* The same for an item of `list`, which is the option `key`. */
int64_t mediapipe_int_item(mediapipe_options *options, ge_flexbuffer_value list, const char *key,
                           int64_t index, int32_t least);
/* The same for a list of a height and a width. */
void mediapipe_size_option(mediapipe_options *options, const char *key, int32_t least,
                           int64_t size[2]);
/* A positive, finite number; 1 after a failure. */
double mediapipe_factor_option(mediapipe_options *options, const char *key);

/* Infer: leaves the shapes to the ops into which a node is expanded. */
ge_status mediapipe_infer_later(ge_call *call);
/* Infer: fails unless the first input has four axes. */
ge_status mediapipe_check_image(const ge_call *call);
/* Infer: fails unless the second input may hold a transform for each of the first's batch. */
ge_status mediapipe_check_matrices(const ge_call *call);

#endif
