/* Classifies a picture with a graph that takes the bytes of a file and gives one score a class.
 *
 *     cc embed.c $(pkg-config --cflags --libs gengine) -o embed
 *     ./embed graphs/digits.yaml graphs/digit.png
 */
#include <gengine/gengine.h>

#include <stdio.h>

static void print_best(const ge_tensor *output) {
    const float *scores = (const float *)output->data;
    int64_t best = 0;
    for (int64_t i = 1; i < ge_tensor_count(output); i++) {
        best = scores[i] > scores[best] ? i : best;
    }
    printf("class %lld, score %.2f\n", (long long)best, scores[best]);
}

int main(int argc, char **argv) {
    ge_engine *engine = NULL;
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_tensor *picture = NULL;
    ge_error error = {GE_INVALID, "usage: embed GRAPH PICTURE"};
    bool failed = argc != 3 || ge_engine_create(NULL, &engine, &error) ||
                  ge_model_load(engine, argv[1], NULL, &model, &error) ||
                  ge_session_create(model, &session, &error) ||
                  ge_tensor_load(engine, argv[2], ge_model_input(model, 0), &picture, &error) ||
                  ge_session_set_input(session, 0, picture, &error) ||
                  ge_session_run(session, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    } else {
        print_best(ge_session_output(session, 0));
    }
    ge_tensor_destroy(picture);
    ge_session_destroy(session);
    ge_model_destroy(model);
    ge_engine_destroy(engine);
    return failed;
}
