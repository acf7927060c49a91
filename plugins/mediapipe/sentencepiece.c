/* TFSentencepieceTokenizeOp: the unigram tokeniser inside the Universal Sentence Encoder. Its first
 * input is a FlatBuffer, which is taken apart into the operands of a private op. */
#include "mediapipe.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/flatbuffer.h>

enum {
    IN_TEXT,
    IN_ADDS_START,
    IN_ADDS_END,
    IN_REVERSES,
    IN_PIECES,
    IN_SCORES,
    IN_PREFIXES,
    IN_REPLACEMENTS
};

/* ---- Tries ---- */

/* A walk through a double array of darts-clone, along the prefixes of a text. */
typedef struct walk {
    const uint32_t *units;
    size_t count, node;
    ge_string text;
    size_t length;  /* of the last key that was found */
    uint32_t value; /* of that key */
} walk;

static size_t children_of(uint32_t unit) {
    return (size_t)(unit >> 10) << (unit >> 6 & 8);
}

static walk start_walk(const ge_tensor *trie, const char *text, size_t length) {
    walk self = {trie->data, (size_t)ge_tensor_count(trie), 0, {text, length}, 0, 0};
    self.node = self.count ? children_of(self.units[0]) : 0;
    return self;
}

/* Moves on to the next longer key, if there is one. */
static bool find_key(walk *self) {
    enum { HAS_VALUE = 1 << 8 };
    for (size_t at = self->length; at < self->text.length; at++) {
        uint8_t byte = (uint8_t)self->text.text[at];
        size_t child = self->node ^ byte;
        if (child >= self->count || (self->units[child] & 0x800000ff) != byte) {
            break;
        }
        self->node = child ^ children_of(self->units[child]);
        if (self->units[child] & HAS_VALUE && self->node < self->count) {
            self->length = at + 1;
            self->value = self->units[self->node] & INT32_MAX;
            return true;
        }
    }
    return false;
}

/* ---- Normalising ---- */

/* Replaces the longest key at each place. Gives the length, and writes unless `to` is NULL. */
static size_t replace(const ge_call *call, ge_string text, char *to) {
    const char *table = call->in[IN_REPLACEMENTS]->data;
    size_t table_size = ge_tensor_bytes(call->in[IN_REPLACEMENTS]);
    size_t length = 0;
    int64_t done = 0;
    for (size_t at = 0; at < text.length && !ge_poll(call, &done, 1);) {
        walk keys = start_walk(call->in[IN_PREFIXES], text.text + at, text.length - at);
        while (find_key(&keys)) {
            done++;
        }
        ge_string part = {text.text + at, 1};
        bool is_found = keys.length > 0 && keys.value < table_size;
        if (is_found) {
            part = (ge_string){table + keys.value,
                               strnlen(table + keys.value, table_size - keys.value)};
        }
        if (to) {
            memcpy(to + length, part.text, part.length);
        }
        length += part.length;
        at += is_found ? keys.length : 1;
    }
    return length;
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* `to` has room for three times the text. */
static size_t rewrite_spaces(const ge_node *node, ge_string text, char *to) {
    static const char block[] = "\u2581";
    bool joins = ge_node_int(node, "joins_spaces");
    bool escapes = ge_node_int(node, "escapes_spaces");
    size_t length = 0;
    for (size_t at = 0, end; at < text.length; at = end) {
        bool is_blank = is_space(text.text[at]);
        for (end = at + 1; joins && is_blank && end < text.length && is_space(text.text[end]);) {
            end++;
        }
        if (is_blank && joins && end == text.length) {
            break;
        }
        ge_string part = is_blank && escapes ? (ge_string){block, sizeof block - 1}
                                             : (ge_string){end > at + 1 ? " " : text.text + at, 1};
        memcpy(to + length, part.text, part.length);
        length += part.length;
    }
    return length;
}

/* Working memory for this run, aligned for any type. */
static void *allocate(const ge_call *call, size_t bytes) {
    char *start = ge_call_allocate_text(call, bytes + sizeof(int64_t));
    return start ? start + -(uintptr_t)start % sizeof(int64_t) : NULL;
}

/* The text is NULL if memory ran out, or the run was cancelled. */
static ge_string normalize(const ge_call *call, ge_string text) {
    size_t prefix = text.length > 0 && ge_node_int(call->node, "adds_space");
    char *spaced = allocate(call, text.length + 1);
    if (!spaced || text.length == 0) {
        return (ge_string){spaced, 0};
    }
    *spaced = ' ';
    memcpy(spaced + prefix, text.text, text.length);
    text = (ge_string){spaced, prefix + text.length};
    size_t length = replace(call, text, NULL);
    char *replaced = ge_call_cancelled(call) ? NULL : allocate(call, 4 * length);
    if (!replaced) {
        return (ge_string){0};
    }
    text = (ge_string){replaced, replace(call, text, replaced)};
    return (ge_string){replaced + length, rewrite_spaces(call->node, text, replaced + length)};
}

/* ---- Encoding ---- */

/* The best way to cut the text up to some byte, by its last piece. */
typedef struct path {
    float score;
    int32_t id;
    int64_t start; /* of that piece; -1 if there is no way */
} path;

static void offer(path *best, path other) {
    if (best->start < 0 || best->score < other.score) {
        *best = other;
    }
}

/* Viterbi's search. Unknown bytes that follow one another are one piece. */
static void find_paths(const ge_call *call, ge_string text, path *paths) {
    const float *scores = call->in[IN_SCORES]->data;
    int64_t count = ge_tensor_count(call->in[IN_SCORES]);
    int32_t unknown = (int32_t)ge_node_int(call->node, "unknown");
    float penalty = (float)ge_node_float(call->node, "unknown_score");
    for (size_t i = 0; i <= text.length; i++) {
        paths[i] = (path){0, -1, -1};
    }
    int64_t done = 0;
    for (int64_t at = 0; at < (int64_t)text.length && !ge_poll(call, &done, 1); at++) {
        path last = paths[at];
        if (at > 0 && last.start < 0) {
            continue;
        }
        if (unknown >= 0) {
            offer(&paths[at + 1],
                  (path){last.score + penalty, unknown, last.id == unknown ? last.start : at});
        }
        walk keys = start_walk(call->in[IN_PIECES], text.text + at, text.length - at);
        for (; find_key(&keys) && keys.value < count; done++) {
            offer(&paths[at + keys.length],
                  (path){last.score + scores[keys.value], (int32_t)keys.value, at});
        }
    }
}

typedef struct encoding {
    int32_t *ids; /* the last one first */
    int64_t count;
} encoding;

static bool flag(const ge_call *call, int32_t input) {
    return *(const bool *)call->in[input]->data;
}

static ge_status encode(const ge_call *call, ge_string text, encoding *result) {
    text = normalize(call, text);
    path *paths = text.text ? allocate(call, (text.length + 1) * sizeof *paths) : NULL;
    int32_t *ids = paths ? allocate(call, (text.length + 2) * sizeof *ids) : NULL;
    if (!ids) {
        return GE_NO_MEMORY;
    }
    find_paths(call, text, paths);
    int64_t unknown = ge_node_int(call->node, "unknown");
    uint32_t offset = (uint32_t)ge_node_int(call->node, "offset");
    ids[0] = (int32_t)ge_node_int(call->node, "end");
    int64_t count = flag(call, IN_ADDS_END);
    for (int64_t at = (int64_t)text.length; paths[at].start >= 0; at = paths[at].start) {
        ids[count++] = (int32_t)((uint32_t)paths[at].id + (paths[at].id == unknown ? 0 : offset));
    }
    ids[count] = (int32_t)ge_node_int(call->node, "start");
    *result = (encoding){ids, count + flag(call, IN_ADDS_START)};
    return GE_OK;
}

static ge_status run(ge_call *call) {
    int64_t count = ge_tensor_count(call->in[IN_TEXT]);
    encoding *rows = allocate(call, count * sizeof *rows);
    if (!rows) {
        return GE_NO_MEMORY;
    }
    int32_t *splits = call->out[1]->data;
    splits[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        GE_TRY(encode(call, ((const ge_string *)call->in[IN_TEXT]->data)[i], &rows[i]));
        if (__builtin_add_overflow(splits[i], rows[i].count, &splits[i + 1])) {
            return ge_call_fail(call, "the text has 2^31 pieces or more");
        }
    }
    GE_TRY(ge_call_allocate_output(call, 0, GE_COUNTED(splits[count])));
    int32_t *ids = call->out[0]->data;
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < rows[i].count; j++) {
            *ids++ = rows[i].ids[flag(call, IN_REVERSES) ? j : rows[i].count - 1 - j];
        }
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    int64_t count = ge_tensor_count(call->in[IN_TEXT]);
    ge_set_shape(call->out[0], GE_COUNTED(GE_UNKNOWN));
    ge_set_shape(call->out[1], GE_COUNTED(count < 0 ? GE_UNKNOWN : count + 1));
    for (int32_t i = IN_ADDS_START; i <= IN_REVERSES; i++) {
        GE_TRY(ge_check_scalar(call, call->in[i], "a flag"));
    }
    return GE_OK;
}

/* ---- The FlatBuffer ---- */

static ge_value *list_of(ge_flatbuffer_table table, int field, ge_type type) {
    size_t count;
    const uint8_t *items = ge_flatbuffer_data(table, field, ge_type_size(type), &count);
    return ge_graph_add_constant(table.file->graph, NULL,
                                 &(ge_tensor){(void *)items, type, 1, {(int64_t)count}}, false);
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    /* Field numbers of MediaPipe's encoder_config.fbs. */
    enum { VERSION, START, END, UNKNOWN, UNKNOWN_SCORE, OFFSET, PIECES, SCORES, JOINS_SPACES };
    enum { ADDS_SPACE = JOINS_SPACES + 1, ESCAPES_SPACES, PREFIXES, REPLACEMENTS };
    const ge_value *model = ge_node_input(node, 0);
    const uint8_t *bytes = ge_value_is_constant(model) ? ge_value_data(model) : NULL;
    size_t size = bytes ? ge_tensor_bytes(ge_value_tensor(model)) : 0;
    ge_flatbuffer file = {bytes, size, graph, "SentencePiece", 0};
    ge_flatbuffer_table root = bytes ? ge_flatbuffer_root(&file) : (ge_flatbuffer_table){&file, 0};
    if (!bytes || ge_flatbuffer_byte(root, VERSION) != 0) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "its model must be a constant of version 0");
    }
    const ge_node *encoder = ge_emit_node(
        graph, "mediapipe.Sentencepiece", 2,
        GE_INPUTS(ge_node_input(node, 1), ge_node_input(node, 4), ge_node_input(node, 5),
                  ge_node_input(node, 6), list_of(ge_flatbuffer_child(root, PIECES), 0, GE_UINT32),
                  list_of(root, SCORES, GE_FLOAT32),
                  list_of(ge_flatbuffer_child(root, PREFIXES), 0, GE_UINT32),
                  list_of(root, REPLACEMENTS, GE_UINT8)),
        GE_ATTRIBUTES(GE_INT("start", ge_flatbuffer_int(root, START)),
                      GE_INT("end", ge_flatbuffer_int(root, END)),
                      GE_INT("unknown", ge_flatbuffer_scalar(root, UNKNOWN, 4, -1)),
                      GE_FLOAT("unknown_score", ge_flatbuffer_float(root, UNKNOWN_SCORE)),
                      GE_INT("offset", ge_flatbuffer_int(root, OFFSET)),
                      GE_INT("joins_spaces", ge_flatbuffer_byte(root, JOINS_SPACES)),
                      GE_INT("adds_space", ge_flatbuffer_byte(root, ADDS_SPACE)),
                      GE_INT("escapes_spaces", ge_flatbuffer_byte(root, ESCAPES_SPACES))));
    for (int32_t i = 0; i < 2; i++) {
        ge_graph_replace(graph, ge_node_output(node, i), ge_node_output(encoder, i));
    }
    return GE_OK;
}

const ge_op mediapipe_sentencepiece[] = {
    {.name = "tflite.TFSentencepieceTokenizeOp",
     .inputs = "model:uint8 text:string nbest_size?:number alpha?:number add_bos:bool add_eos:bool "
               "reverse:bool",
     .outputs = "ids:int32 splits:int32",
     .attributes = MEDIAPIPE_ATTRIBUTES,
     .summary = "The likeliest pieces of each text, and where each text's ids start.",
     .infer = mediapipe_infer_later,
     .expand = expand},
    {.name = "mediapipe.Sentencepiece",
     .flags = GE_OP_PRIVATE | GE_OP_INFERS_UNRANKED,
     .inputs = "text:string adds_start:bool adds_end:bool reverses:bool pieces:uint32 "
               "scores:float32 prefixes:uint32 replacements:uint8",
     .outputs = "ids:int32 splits:int32",
     .attributes = "start:int end:int unknown:int unknown_score:float offset:int joins_spaces:int "
                   "adds_space:int escapes_spaces:int",
     .infer = infer,
     .kernel = {.run = run}},
    {0},
};
