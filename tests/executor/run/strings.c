/* Strings and containers through the C interface: who keeps their text, and for how long. */
#include "../stream/frames.h"
#include "allocator.h"

#include <gengine/kit/container.h>

static const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};

/* Gives its words with those of earlier runs, and with the text that it makes of their number. */
static const char diary[] = "gengine: 1\ninputs: {words: {type: string, shape: [1]}}\n"
                            "state: {seen: {type: string, value: [first], next: all}}\nnodes:\n"
                            "- {op: Shape, in: seen, out: count}\n"
                            "- {op: Cast, in: count, to: string, out: digits}\n"
                            "- {op: Concat, in: [seen, digits, words], axis: 0, out: all}\n"
                            "outputs: [all, words]";

static const char *joined(const ge_tensor *tensor) {
    const char *all = "";
    const ge_string *strings = tensor->data;
    for (int64_t i = 0; i < ge_tensor_count(tensor); i++) {
        cr_assert_eq(strlen(strings[i].text), strings[i].length);
        all = test_format("%s%s;", all, strings[i].text);
    }
    return all;
}

Test(strings, outputs_and_state_outlast_the_callers_text) {
    for (size_t i = 0; i < GE_COUNT_OF(modes); i++) {
        ge_session *session = test_session(test_model(test_engine(2, NULL), diary, modes[i]));
        char text[] = "ab?";
        ge_tensor words = {&(ge_string){text, 2}, GE_STRING, 1, {1}};
        test_run(session, &words, 1);
        text[0] = 'c';
        cr_assert_str_eq(joined(ge_session_output(session, 1)), "ab;");
        test_run(session, &words, 1);
        text[0] = 'x';
        cr_assert_str_eq(joined(ge_session_output(session, 0)), "first;1;ab;3;cb;");
        ge_error error;
        ASSERT_OK(ge_session_set_state(session, 0, &words, &error));
        text[0] = 'y';
        ge_session_trim(session);
        cr_assert_str_eq(joined(ge_session_state(session, 0)), "xb;");
    }
}

Test(strings, an_output_or_a_part_of_its_text_can_be_the_next_input) {
    ge_session *session = test_session(test_model(test_engine(1, NULL), diary, 0));
    ge_string bound[16];
    cr_assert_eq(ge_session_bind_output(session, 0, bound, sizeof bound, NULL), GE_OK);
    test_run(session, &(ge_tensor){&(ge_string){"abc", 3}, GE_STRING, 1, {1}}, 1);
    test_run(session, ge_session_output(session, 1), 1);
    ge_string part = {bound[4].text + 1, 2};
    const ge_tensor *all = test_run(session, &(ge_tensor){&part, GE_STRING, 1, {1}}, 1);
    cr_assert_eq(all->data, bound);
    cr_assert_str_eq(joined(all), "first;1;abc;3;abc;5;bc;");
}

Test(strings, a_push_copies_their_text) {
    ge_session *session = test_session(test_model(test_engine(2, NULL), diary, 0));
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    ge_error error;
    for (char text[] = "a"; text[0] < 'd'; text[0]++) {
        ge_tensor words = {&(ge_string){text, 1}, GE_STRING, 1, {1}};
        ASSERT_OK(ge_stream_push(stream, (const ge_tensor *[]){&words}, &error));
    }
    const ge_frame *frame = NULL;
    for (int i = 0; i < 3; i++) {
        ASSERT_OK(ge_stream_take(stream, &frame, &error));
    }
    cr_assert_str_eq(joined(frame->outputs), "first;1;a;3;b;5;c;");
    ge_stream_destroy(stream);
}

Test(strings, a_warm_run_allocates_nothing_for_them) {
    static counting_allocator allocator;
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .allocator = counting_hook(&allocator)};
    ge_engine *engine = NULL;
    cr_assert_eq(ge_engine_create(&options, &engine, NULL), GE_OK);
    const char *graph = "gengine: 1\ninputs: {x: {type: float32, shape: [n]}}\n"
                        "nodes: [{op: Cast, in: x, to: string, out: y}]\noutputs: [y]";
    ge_session *session = test_session(test_model(engine, graph, 0));
    ge_tensor x = test_gaussian(1, 1, SHAPE(5000));
    size_t before = 0;
    for (int i = 0; i < 6; i++) {
        before = i == 3 ? allocator.requests : before;
        test_run(session, &x, 1);
    }
    cr_assert_eq(allocator.requests, before);
    test_release();
    ge_engine_destroy(engine);
    cr_assert_eq(allocator.bytes, 0);
}

static const char appender[] =
    "gengine: 1\ninputs: {list: sequence(string), extra: optional(string)}\nnodes:\n"
    "- {op: OptionalHasElement, in: extra, out: has}\n"
    "- {op: If, in: has, out: longer, else: {outputs: [list]}, then: {outputs: [b], nodes: [\n"
    "    {op: OptionalGetElement, in: extra, out: a}, {op: SequenceInsert, in: [list, a], out: "
    "b}]}}\n"
    "outputs: [longer]";

Test(containers, carry_strings_in_and_out) {
    for (size_t i = 0; i < GE_COUNT_OF(modes); i++) {
        ge_session *session = test_session(test_model(test_engine(2, NULL), appender, modes[i]));
        char text[] = "one";
        ge_tensor pair = {(ge_string[]){{text, 3}, {NULL, 0}}, GE_STRING, 1, {2}};
        int64_t words[8];
        int64_t count = ge_item_write(words, &pair) - words;
        cr_assert_eq(count, ge_item_words(&pair));
        ge_tensor inputs[] = {{words, GE_SEQUENCE | GE_STRING, 1, {count}},
                              {words, GE_OPTIONAL | GE_STRING, 1, {count}}};
        cr_assert_eq(ge_container_length(test_run(session, inputs, 1)), 1);
        const ge_tensor *longer = test_run(session, inputs, 2);
        text[0] = '?';
        ge_tensor item;
        int64_t offset = 0;
        for (int k = 0; k < 2; k++) {
            cr_assert(ge_container_next(longer, &offset, &item));
            cr_assert_str_eq(joined(&item), "one;;");
        }
        cr_assert(!ge_container_next(longer, &offset, &item) && offset == longer->shape[0]);
    }
}

Test(containers, that_are_malformed_are_refused) {
    ge_session *session = test_session(test_model(test_engine(1, NULL), appender, 0));
    struct {
        int64_t words[6], count;
        const char *message;
    } cases[] = {{{11}, 1, "whole items"},
                 {{-1}, 1, "whole items"},
                 {{2, 1}, 2, "whole items"},
                 {{1, -1}, 2, "whole items"},
                 {{1, 1, 0}, 3, "whole items"},
                 {{2, INT64_C(1) << 32, INT64_C(1) << 32}, 3, "whole items"},
                 {{0, 0, 5}, 3, "a length, but no text"},
                 {{1, 0, 1, 0}, 4, "one item at most"}};
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        ge_tensor extra = {cases[i].words, GE_OPTIONAL | GE_STRING, 1, {cases[i].count}};
        ge_error error;
        cr_assert_eq(ge_session_set_input(session, 1, &extra, &error), GE_INVALID);
        ASSERT_CONTAINS(error.message, cases[i].message);
    }
}
