/* TfIdfVectorizer: counts the n-grams of a vocabulary in rows of strings or integers.
 *
 * The n-grams form a trie. Its first level is the tokens themselves, so a row costs one look-up of
 * text for each token, and longer n-grams only look-ups of numbers. */
#include "strings/strings.h"

#include <gengine/kit/element.h>
#include <gengine/kit/map.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>

typedef enum weighting { TF, IDF, TFIDF } weighting;

enum { MOST_ITEMS = 1 << 29 };

typedef struct gram {
    int32_t column; /* plus 1; 0 for a node that only starts n-grams, or is part of some */
    float weight;
} gram;

typedef struct vectorizer {
    weighting mode;
    int64_t shortest, longest, most_skips;
    const float *weights; /* in the order of the pool, or NULL */
    ge_lookup tokens;     /* to nodes */
    ge_lookup children;   /* from a node and a token's node */
    int32_t node_count;
    gram *grams; /* of each node */
} vectorizer;

static ge_lookup_key edge(int32_t node, int32_t token) {
    return ge_lookup_number((uint64_t)node << 32 | (uint32_t)token);
}

static ge_status find_width(const ge_call *call, int64_t *width) {
    int32_t count;
    const int64_t *columns = ge_node_ints(call->node, "ngram_indexes", &count);
    *width = 0;
    for (int32_t i = 0; i < count; i++) {
        if (columns[i] < 0 || columns[i] >= MOST_ITEMS) {
            return ge_call_fail(call, "ngram_indexes cannot hold %" PRId64, columns[i]);
        }
        *width = ge_max(*width, columns[i] + 1);
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    if (x->rank < 1 || x->rank > 2) {
        return ge_call_fail(call, "X must be [tokens] or [rows, tokens], but has the shape %s",
                            GE_SHAPE_TEXT(x));
    }
    ge_copy_shape(call->out[0], x);
    return find_width(call, &call->out[0]->shape[x->rank - 1]);
}

/* ---- The vocabulary ---- */

static int32_t add_node(vectorizer *self, ge_lookup *table, ge_lookup_key key) {
    int32_t node = ge_lookup_add(table, key, self->node_count);
    self->node_count += node == self->node_count;
    return node;
}

static int32_t add_gram(vectorizer *self, const ge_attribute *pool, int64_t first, int64_t length) {
    int32_t node = 0;
    for (int64_t i = first; i < first + length; i++) {
        ge_lookup_key key =
            pool->kind == GE_ATTRIBUTE_STRINGS
                ? ge_lookup_text(&self->tokens, strings_view(((const char **)pool->pointer)[i]))
                : ge_lookup_number(((const int64_t *)pool->pointer)[i]);
        int32_t token = add_node(self, &self->tokens, key);
        node = i == first ? token : add_node(self, &self->children, edge(node, token));
    }
    return node;
}

static ge_status add_grams(const ge_call *call, vectorizer *self, const ge_attribute *pool) {
    int32_t lengths, count, index = 0;
    const int64_t *starts = ge_node_ints(call->node, "ngram_counts", &lengths);
    const int64_t *columns = ge_node_ints(call->node, "ngram_indexes", &count);
    for (int32_t length = 1; length <= lengths; length++) {
        int64_t first = starts[length - 1], end = length < lengths ? starts[length] : pool->count;
        if (first < 0 || first > end || end > pool->count || (end - first) % length != 0) {
            return ge_call_fail(call, "ngram_counts does not cut whole %d-grams from %s", length,
                                pool->name);
        }
        if ((end - first) / length > count - index) {
            return ge_call_fail(call, "%s has more n-grams than ngram_indexes", pool->name);
        }
        for (; first < end; first += length, index++) {
            if (length >= self->shortest && length <= self->longest) {
                self->grams[add_gram(self, pool, first, length)] =
                    (gram){(int32_t)columns[index] + 1, self->weights ? self->weights[index] : 1};
            }
        }
    }
    return GE_OK;
}

static ge_status read_settings(const ge_call *call, vectorizer *self) {
    const ge_attribute *weights = ge_node_attribute(call->node, "weights");
    int32_t count = ge_node_attribute(call->node, "ngram_indexes")->count;
    *self = (vectorizer){.mode = ge_node_int(call->node, "mode"),
                         .shortest = ge_node_int(call->node, "min_gram_length"),
                         .longest = ge_node_int(call->node, "max_gram_length"),
                         .most_skips = ge_node_int(call->node, "max_skip_count")};
    if (self->shortest < 1 || self->longest < self->shortest || self->most_skips < 0) {
        return ge_call_fail(call, "it needs 1 <= min_gram_length <= max_gram_length, and a "
                                  "max_skip_count of 0 or more");
    }
    if (self->mode != TF && weights && weights->count > 0) {
        self->weights = weights->pointer;
        if (weights->count != count) {
            return ge_call_fail(call, "there are %d weights for %d n-grams", weights->count, count);
        }
    }
    return GE_OK;
}

static ge_status create(ge_call *call) {
    ge_type type = call->in[0]->type;
    const char *name = type == GE_STRING ? "pool_strings" : "pool_int64s";
    const ge_attribute *pool = ge_node_attribute(call->node, name);
    if (!pool || pool->count > MOST_ITEMS) {
        return ge_call_fail(call, "X is %s, so it needs %s, of at most %d items",
                            ge_type_name(type), name, MOST_ITEMS);
    }
    vectorizer *self = ge_call_allocate(call, sizeof *self);
    GE_TRY(self ? read_settings(call, self) : GE_NO_MEMORY);
    call->state = self;
    GE_TRY(ge_call_lookup(call, &self->tokens, pool->count));
    GE_TRY(ge_call_lookup(call, &self->children, self->longest > 1 ? pool->count : 0));
    self->grams = ge_call_allocate(call, (2 * pool->count + 1) * sizeof *self->grams);
    return self->grams ? add_grams(call, self, pool) : GE_NO_MEMORY;
}

/* ---- Counting ---- */

/* Each token's node, or -1. Padding repeats one string, which is looked up once. */
static void find_tokens(const vectorizer *self, const ge_tensor *x, int64_t first, int64_t count,
                        int32_t *nodes) {
    for (int64_t i = 0; i < count; i++) {
        const void *element = (const char *)x->data + (first + i) * ge_type_size(x->type);
        const ge_string *text = element;
        if (x->type != GE_STRING) {
            uint64_t number = ge_load_integer(x->type, element);
            nodes[i] = ge_lookup_find(&self->tokens, ge_lookup_number(number));
        } else if (i > 0 && text->text == text[-1].text && text->length == text[-1].length) {
            nodes[i] = nodes[i - 1];
        } else {
            nodes[i] = ge_lookup_find(&self->tokens, ge_lookup_text(&self->tokens, *text));
        }
    }
}

static void count_gram(const vectorizer *self, int32_t node, float *y) {
    gram found = self->grams[node];
    if (found.column > 0) {
        y[found.column - 1] = found.weight + (self->mode == IDF ? 0 : y[found.column - 1]);
    }
}

/* The n-grams that start at the first token and take every `stride`th. Returns how many it tried.
 */
static int64_t count_longer(const vectorizer *self, const int32_t *tokens, int64_t count,
                            int64_t stride, float *y) {
    int64_t at = stride, length = 2;
    for (int32_t node = tokens[0]; at < count && length <= self->longest; at += stride, length++) {
        node = tokens[at] < 0 ? -1 : ge_lookup_find(&self->children, edge(node, tokens[at]));
        if (node < 0) {
            break;
        }
        count_gram(self, node, y);
    }
    return length;
}

static void count_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    const vectorizer *self = context;
    const ge_tensor *x = call->in[0];
    int64_t count = x->shape[x->rank - 1], width = call->out[0]->shape[x->rank - 1], done = 0;
    int64_t strides = self->longest > 1 ? ge_min(self->most_skips, count) + 1 : 0;
    int32_t *tokens = scratch;
    for (int64_t row = first; row < end; row++) {
        float *y = memset((float *)call->out[0]->data + row * width, 0, width * sizeof *y);
        find_tokens(self, x, row * count, count, tokens);
        for (int64_t i = 0; i < count; i++) {
            if (tokens[i] < 0) {
                continue;
            }
            count_gram(self, tokens[i], y);
            for (int64_t stride = 1; stride <= strides; stride++) {
                if (ge_poll(call, &done, count_longer(self, tokens + i, count - i, stride, y))) {
                    return;
                }
            }
        }
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    setup->task_scratch_bytes = (call->in[0]->shape[call->in[0]->rank - 1] + 1) * sizeof(int32_t);
    return GE_OK;
}

static ge_status run(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int32_t last = x->rank - 1;
    double row_ns = 20 * (double)(x->shape[last] + 1) + 0.1 * (double)call->out[0]->shape[last];
    ge_parallel_items(call, last ? x->shape[0] : 1, row_ns, true, count_rows, call->state);
    return GE_OK;
}

const ge_op strings_tfidf = {
    .name = "TfIdfVectorizer",
    .since = 9,
    .inputs = "X:string|int32|int64",
    .outputs = "Y:float32",
    .attributes = "mode:TF|IDF|TFIDF min_gram_length:int max_gram_length:int max_skip_count:int "
                  "ngram_counts:ints ngram_indexes:ints pool_strings?:strings pool_int64s?:ints "
                  "weights?:floats",
    .summary = "Counts and weighs the n-grams of a vocabulary in each row of tokens.",
    .infer = infer,
    .kernel = {.run = run, .prepare = prepare, .create = create}};
