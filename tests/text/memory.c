/* The tokenizer's memory: none is taken by a warm run, and sessions share its cache safely. */
#include "allocator.h"
#include "support.h"

#include <pthread.h>
#include <stdio.h>

static const char graph[] = "{gengine: 1, inputs: {text: string}, outputs: back, nodes: ["
                            "{op: text.Encode, tokenizer: tokenizer.json, in: text, out: ids},"
                            "{op: text.Decode, tokenizer: tokenizer.json, in: ids, out: back}]}";

/* It gives back any numbers with single spaces between them. */
static const char tokenizer[] =
    "{\"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"_\"},"
    "\"decoder\": {\"type\": \"Metaspace\", \"replacement\": \"_\"},"
    "\"model\": {\"merges\": [\"_ 1\", \"0 0\"], \"vocab\": {\"0\": 0, \"1\": 1, \"2\": 2, \"3\": "
    "3,"
    "\"4\": 4, \"5\": 5, \"6\": 6, \"7\": 7, \"8\": 8, \"9\": 9, \"_\": 10, \"_1\": 11, \"00\": "
    "12}}}";

enum { NUMBERS = 30000 };

static ge_model *load(int32_t threads, counting_allocator *allocator) {
    ge_error error;
    ge_engine *engine = NULL;
    ge_model *model = NULL;
    ge_engine_options options = {.size = sizeof options,
                                 .threads = threads,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .allocator = counting_hook(allocator)};
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    test_defer((void (*)(void *))ge_engine_destroy, engine);
    test_write_file("tokenizer.json", tokenizer, strlen(tokenizer));
    ASSERT_OK(ge_model_load(engine, test_write_file("graph.yaml", graph, strlen(graph)), NULL,
                            &model, &error));
    test_defer((void (*)(void *))ge_model_destroy, model);
    return model;
}

static bool gives_back_numbers(ge_session *session, int first) {
    char *text = malloc((size_t)NUMBERS * 8), *end = text;
    for (int i = 0; text && i < NUMBERS; i++) {
        end += sprintf(end, i ? " %d" : "%d", first + i);
    }
    ge_tensor input = {&(ge_string){text, (size_t)(end - text)}, GE_STRING, 0, {0}};
    bool is_same = text && ge_session_set_input(session, 0, &input, NULL) == GE_OK &&
                   ge_session_run(session, NULL) == GE_OK &&
                   strcmp(((ge_string *)ge_session_output(session, 0)->data)->text, text) == 0;
    free(text);
    return is_same;
}

Test(tokenizer, a_warm_run_allocates_nothing) {
    static counting_allocator allocator;
    ge_session *session = test_session(load(1, &allocator));
    size_t requests = 0;
    for (int run = 0; run < 6; run++) {
        requests = run == 3 ? allocator.requests : requests;
        /* New words, with as many tokens. */
        cr_assert(gives_back_numbers(session, 200000 + run * 100000));
    }
    cr_assert_eq(allocator.requests, requests);
}

/* Enough new words to fill the cache, and to have it emptied. Returns NULL if one is wrong. */
static void *count_on(void *session) {
    for (int run = 0; session && run < 12; run++) {
        session = gives_back_numbers(session, run * NUMBERS) ? session : NULL;
    }
    return session;
}

Test(tokenizer, sessions_share_the_cache) {
    static counting_allocator allocator;
    ge_model *model = load(2, &allocator);
    pthread_t other;
    void *results[2];
    cr_assert_eq(pthread_create(&other, NULL, count_on, test_session(model)), 0);
    results[0] = count_on(test_session(model));
    pthread_join(other, &results[1]);
    cr_assert(results[0] && results[1]);
}
