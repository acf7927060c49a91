/* Random stateful graphs, streamed with delays and poisoned memory, against the interpreter.
 *
 * Whatever ends a stream, the frames that it delivered and the state that it leaves must be those
 * of one run after another, so that a new stream can go on from there. */
#include "frames.h"

enum { FRAMES = 24 };

typedef enum mishap { NONE, FAILURE, CANCEL, REFUSAL, LEAVE, RESET, MISHAPS } mishap;

typedef struct trial {
    uint64_t seed, dice;
    ge_session *got, *want;
    ge_stream *stream;
    ge_tensor inputs[FRAMES][2];
    bool resets[FRAMES]; /* before the frame */
    int32_t first,
        next; /* the frames that this stream started with, and that it should give next */
    int32_t pushed;
    mishap mishap;
    int32_t mishap_at;
    atomic_int cancel_in; /* nodes */
} trial;

static int32_t below(trial *self, int32_t limit) {
    return (int32_t)(test_random(&self->dice) % (uint64_t)limit);
}

static void count_down(void *user, const ge_event *event) {
    trial *self = user;
    if (event->kind == GE_EVENT_NODE && --self->cancel_in == 0) {
        ge_session_cancel(self->got);
    }
}

static void assert_same_state(const trial *self) {
    for (size_t i = 0; ge_session_state(self->want, i); i++) {
        if (!is_same_tensor(ge_session_state(self->got, i), ge_session_state(self->want, i))) {
            cr_assert_fail("seed %" PRIu64 ": state %zu before frame %d", self->seed, i,
                           self->next);
        }
    }
}

static void check_frame(trial *self, const ge_frame *frame) {
    cr_assert_eq(self->first + frame->number, self->next);
    if (self->resets[self->next]) {
        ge_session_reset(self->want);
    }
    test_run(self->want, self->inputs[self->next], 2);
    for (size_t i = 0; ge_session_output(self->want, i); i++) {
        if (!is_same_tensor(&frame->outputs[i], ge_session_output(self->want, i))) {
            cr_assert_fail("seed %" PRIu64 ": output %zu of frame %d", self->seed, i, self->next);
        }
    }
    self->next++;
    assert_same_state(self);
}

static bool push_next(trial *self) {
    static const int32_t failing_n = FAILING_N;
    int32_t at = self->pushed;
    ge_tensor n = self->inputs[at][1];
    if (at == self->mishap_at && self->mishap == FAILURE) {
        n.data = (void *)&failing_n;
    }
    if (self->resets[at]) {
        ge_session_reset(self->got);
    }
    ge_status status =
        ge_stream_push(self->stream, (const ge_tensor *[]){&self->inputs[at][0], &n}, NULL);
    self->pushed += status == GE_OK;
    return status == GE_OK;
}

static void *push_all(void *user) {
    trial *self = user;
    while (self->pushed < FRAMES && push_next(self)) {
    }
    ge_stream_close(self->stream);
    return NULL;
}

/* False once the stream has ended. */
static bool take_next(trial *self) {
    static const ge_status expected[MISHAPS] = {
        [FAILURE] = GE_INVALID, [CANCEL] = GE_CANCELLED, [REFUSAL] = GE_NO_MEMORY};
    const ge_frame *frame = NULL;
    ge_error error = {0};
    ge_status status = ge_stream_take(self->stream, &frame, &error);
    if (status != GE_OK) {
        cr_assert_eq(status, expected[self->mishap], "seed %" PRIu64 ": %s", self->seed,
                     error.message);
        cr_assert(self->mishap != FAILURE || self->next == self->mishap_at);
    } else if (frame) {
        cr_assert(self->mishap != FAILURE || self->next != self->mishap_at);
        check_frame(self, frame);
    }
    return status == GE_OK && frame && !(self->mishap == LEAVE && self->next > self->mishap_at);
}

static void choose_mishap(trial *self) {
    self->mishap = (mishap)below(self, MISHAPS);
    self->mishap_at = self->next + below(self, FRAMES - self->next);
    self->resets[self->mishap_at] |= self->mishap == RESET; /* only where all frames get taken */
    self->cancel_in = 1 + below(self, 200);
    ge_session_observe(self->got, self->mishap == CANCEL ? count_down : NULL, self);
}

/* Streams from the next frame on, until something ends it. */
static void stream_on(trial *self) {
    choose_mishap(self);
    bool has_pusher = self->mishap != REFUSAL && below(self, 2);
    ge_stream_options options = {.flags = (has_pusher ? GE_STREAM_WAIT : 0) |
                                          (below(self, 2) ? GE_STREAM_BORROW : 0),
                                 .in_flight = below(self, 2) ? 0 : 1 + below(self, 9),
                                 .queue = below(self, 4)};
    self->stream = open_stream(self->got, options);
    self->first = self->pushed = self->next;
    memory.refuse_at = self->mishap == REFUSAL ? memory.allocations + 1 + below(self, 150) : 0;
    pthread_t pusher;
    cr_assert(!has_pusher || pthread_create(&pusher, NULL, push_all, self) == 0);
    do {
        for (int32_t burst = 1 + below(self, 8); !has_pusher && burst > 0; burst--) {
            burst = self->pushed < FRAMES && ge_stream_room(self->stream) > 0 && push_next(self)
                        ? burst
                        : 0;
        }
    } while (take_next(self));
    ge_stream_close(self->stream);
    cr_assert(!has_pusher || pthread_join(pusher, NULL) == 0);
    ge_stream_destroy(self->stream);
    memory.refuse_at = 0;
    assert_same_state(self);
}

static void check_graph(ge_engine *engine, ge_engine *plain_engine, uint64_t seed) {
    const char *graph = random_stateful_graph(seed, 8 + seed % 23);
    static const uint32_t modes[] = {0, 0, 0, GE_MODEL_NO_OPTIMIZE, 0, 0, GE_MODEL_REFERENCE};
    trial self = {.seed = seed,
                  .dice = seed,
                  .got = test_session(model_of(engine, graph, modes[seed % GE_COUNT_OF(modes)])),
                  .want = test_session(model_of(plain_engine, graph, GE_MODEL_REFERENCE))};
    for (int32_t i = 0; i < FRAMES; i++) {
        int64_t length =
            seed % 2 && below(&self, 4) == 0 ? below(&self, 100) : 40 + (int64_t)(seed % 100);
        self.inputs[i][0] = seeded_values(seed + i, length);
        self.inputs[i][1] = test_tensor(GE_INT32, SCALAR, &(int32_t){below(&self, 3)});
    }
    while (self.next < FRAMES) {
        stream_on(&self);
    }
    /* The session can go on with plain runs too. */
    ge_session_observe(self.got, NULL, NULL);
    for (int32_t i = 0; i < 3; i++) {
        test_run(self.want, self.inputs[i], 2);
        test_run(self.got, self.inputs[i], 2);
        assert_same_outputs(self.got, self.want);
    }
}

static void check_graphs(int32_t threads) {
    has_delays = true;
    for (uint64_t i = 0; i < 2 * seed_count(); i++) {
        check_graph(logged_engine(threads, 0), test_engine(1, &ge_plugin_test),
                    100000 * (uint64_t)threads + i);
        test_release();
        cr_assert_eq(memory.bytes, 0);
    }
}

Test(random_streams, match_the_reference_on_1_thread) {
    check_graphs(1);
}

Test(random_streams, match_the_reference_on_2_threads) {
    check_graphs(2);
}

Test(random_streams, match_the_reference_on_7_threads) {
    check_graphs(7);
}
