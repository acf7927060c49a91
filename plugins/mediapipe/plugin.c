/* The `mediapipe` plugin: the custom TFLite operators of MediaPipe's models. */
#include "mediapipe.h"

static ge_status init(ge_registry *registry) {
    static const ge_op *const families[] = {
#ifdef MEDIAPIPE_HAS_UNICODE
        mediapipe_ngram_hash,
#endif
        mediapipe_batch_norm, mediapipe_landmarks, mediapipe_pooling,
        mediapipe_sampling,   mediapipe_gathers,   mediapipe_sentencepiece};
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        for (const ge_op *op = families[i]; op->name; op++) {
            GE_TRY(ge_register_ops(registry, op, 1));
        }
    }
    return GE_OK;
}

GE_PLUGIN(mediapipe, "The custom TFLite operators of MediaPipe's models.", init);
