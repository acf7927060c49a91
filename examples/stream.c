/* Streams three frames of two numbers through a graph, and prints the first output of each.
 *
 *     cc stream.c $(pkg-config --cflags --libs gengine) -o stream
 *     ./stream graphs/total.yaml
 */
#include <gengine/gengine.h>

#include <stdio.h>

static ge_status push_and_take(ge_stream *stream, ge_error *error) {
    float samples[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    ge_status status = GE_OK;
    for (int pushed = 0; status == GE_OK;) {
        if (pushed < 3 && ge_stream_room(stream) > 0) {
            ge_tensor input = {samples[pushed++], GE_FLOAT32, 1, {2}};
            const ge_tensor *inputs[] = {&input};
            status = ge_stream_push(stream, inputs, error);
            continue;
        }
        const ge_frame *frame = NULL;
        status = ge_stream_take(stream, &frame, error);
        if (status != GE_OK || !frame) {
            break;
        }
        printf("frame %lld: %g\n", (long long)frame->number, *(float *)frame->outputs[0].data);
    }
    return status;
}

int main(int argc, char **argv) {
    ge_engine *engine = NULL;
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_stream *stream = NULL;
    ge_error error = {GE_INVALID, "usage: stream GRAPH, which has one input"};
    bool failed = argc != 2 || ge_engine_create(NULL, &engine, &error) ||
                  ge_model_load(engine, argv[1], NULL, &model, &error) ||
                  ge_model_input_count(model) != 1 || ge_session_create(model, &session, &error) ||
                  ge_stream_create(session, NULL, &stream, &error) || push_and_take(stream, &error);
    if (failed) {
        fprintf(stderr, "%s\n", error.message);
    }
    ge_stream_destroy(stream);
    ge_session_destroy(session);
    ge_model_destroy(model);
    ge_engine_destroy(engine);
    return failed;
}
