/* text.Encode: shares the texts among threads, and lays their ids out in rows. */
#include "base/characters.h"
#include "stages/layout.h"
#include "tokenizer/ops.h"
#include "tokenizer/pipeline.h"

#include <gengine/kit/shape.h>

typedef struct encode_state {
    text_regexes regexes;
    text_pipeline pipeline;
    text_layout layout;
    text_cache *cache; /* NULL in the reference kernel, which takes no shortcuts */
} encode_state;

/* A task has about this many bytes of text. A row costs as much as ROW_BYTES more. */
enum { TASK_BYTES = 16 << 10, ROW_BYTES = 32 };
/* Room for the lists of a run that has few texts. */
enum { PLAN_BYTES = 8 << 10 };

/* A text, or a stretch of a long one. */
typedef struct part {
    ge_string text;
    bool is_first;
    const uint32_t *ids;
    size_t count;
} part;

typedef struct task {
    size_t first_part;
    text_work work;
    size_t failed_part;
} task;

/* One run. A pair's texts follow each other. Both lists have one more entry, for their end. */
typedef struct encoding {
    ge_call *call;
    const encode_state *state;
    text_work work;
    text_cache *cache;
    size_t texts_per_row, text_count, task_count;
    size_t enough;       /* ids of a text, after which the rest would be truncated */
    size_t *first_parts; /* of each text */
    task *tasks;
    part *parts;
    size_t width; /* of the outputs */
} encoding;

static ge_string text_at(const encoding *self, size_t index) {
    const ge_string *texts = self->call->in[index % self->texts_per_row]->data;
    ge_string text = texts[index / self->texts_per_row];
    return text.length ? text : TEXT_LITERAL("");
}

static void plan_tasks(encoding *self) {
    size_t bytes = 0;
    for (size_t i = 0; i < self->text_count; i++) {
        bytes += text_at(self, i).length + ROW_BYTES;
    }
    size_t most = bytes / TASK_BYTES + 2;
    self->tasks = text_reserve(&self->work, &(text_buffer){0}, most * sizeof(task));
    self->parts =
        text_reserve(&self->work, &(text_buffer){0}, (self->text_count + most) * sizeof(part));
    self->first_parts =
        text_reserve(&self->work, &(text_buffer){0}, (self->text_count + 1) * sizeof(size_t));
    if (self->work.status != GE_OK) {
        return;
    }
    bool may_cut = self->cache && self->enough > TASK_BYTES;
    size_t count = 0, filled = TASK_BYTES;
    for (size_t i = 0; i < self->text_count; i++) {
        ge_string text = text_at(self, i);
        self->first_parts[i] = count;
        for (size_t start = 0, end = 0; start == 0 || start < text.length; start = end + !end) {
            end = may_cut ? text_next_cut(&self->state->pipeline, text, start + TASK_BYTES)
                          : text.length;
            if (filled >= TASK_BYTES) {
                self->tasks[self->task_count++] = (task){.first_part = count};
                filled = 0;
            }
            self->parts[count++] = (part){text_slice(text, start, end), start == 0, NULL, 0};
            filled += end - start + (start == 0 ? ROW_BYTES : 0);
        }
    }
    self->first_parts[self->text_count] = self->tasks[self->task_count].first_part = count;
}

static void run_task(void *context, int64_t index, void *scratch) {
    const encoding *self = context;
    task *own = &self->tasks[index];
    text_work work = {.call = self->call, .spare = scratch, .spare_bytes = TEXT_SPARE_BYTES};
    text_encoder encoder = {
        .work = &work, .pipeline = &self->state->pipeline, .cache = self->cache};
    part *first = &self->parts[own->first_part], *end = &self->parts[own[1].first_part];
    for (part *each = first; each < end && work.status == GE_OK; each++) {
        size_t before = encoder.ids.length;
        if (text_is_utf8(each->text)) {
            text_encode(&encoder, each->text, each->is_first, self->enough);
        } else {
            text_fail(&work, "it is not valid UTF-8");
        }
        each->count = (encoder.ids.length - before) / sizeof *each->ids;
        own->failed_part = (size_t)(each - self->parts);
    }
    /* The scratch goes to the next task. */
    const void *ids = encoder.ids.data;
    if (encoder.ids.length && (uintptr_t)ids - (uintptr_t)scratch < TEXT_SPARE_BYTES) {
        ids = text_keep(&work, text_of(&encoder.ids)).text;
    }
    for (part *each = first; each < end && encoder.ids.length && work.status == GE_OK; each++) {
        each->ids = ids;
        ids = each->ids + each->count;
    }
    own->work = work;
}

static ge_status fail_row(const encoding *self, const text_work *work, size_t row) {
    return work->failure ? ge_call_fail(self->call, "text %zu: %s", row, work->failure)
                         : work->status;
}

static ge_status run_tasks(encoding *self) {
    ge_parallel_for(self->call, (int64_t)self->task_count, run_task, self);
    if (ge_call_cancelled(self->call)) {
        return GE_FAILED;
    }
    for (const task *each = self->tasks; each < self->tasks + self->task_count; each++) {
        if (each->work.status != GE_OK) {
            size_t text = 0;
            while (self->first_parts[text + 1] <= each->failed_part) {
                text++;
            }
            return fail_row(self, &each->work, text / self->texts_per_row);
        }
    }
    return GE_OK;
}

/* Sets how many ids each text of a row has and how many it keeps, and returns the row's length. */
static size_t measure_row(const encoding *self, text_work *work, size_t row, size_t counts[2],
                          size_t kept[2]) {
    counts[0] = counts[1] = 0;
    for (size_t i = 0; i < self->texts_per_row; i++) {
        const size_t *first = &self->first_parts[row * self->texts_per_row + i];
        for (size_t j = first[0]; j < first[1]; j++) {
            counts[i] += self->parts[j].count;
        }
    }
    memcpy(kept, counts, 2 * sizeof *kept);
    return text_truncate(work, &self->state->layout, kept);
}

typedef int64_t two_outputs __attribute__((vector_size(16)));

static void widen(const uint32_t *from, size_t count, int64_t *to) {
    size_t i = 0;
    for (; i + 2 <= count; i += 2) {
        memcpy(to + i, &(two_outputs){from[i], from[i + 1]}, sizeof(two_outputs));
    }
    if (i < count) {
        to[i] = from[i];
    }
}

/* Copies `count` ids of the text that starts with `from`, after its first `skipped`. */
static void copy_ids(const part *from, size_t skipped, size_t count, int64_t *to) {
    for (; count > 0; from++) {
        size_t start = skipped < from->count ? skipped : from->count;
        size_t taken = from->count - start < count ? from->count - start : count;
        if (taken > 0) {
            widen(from->ids + start, taken, to);
        }
        skipped -= start;
        count -= taken;
        to += taken;
    }
}

/* Does nothing for an output that the node leaves out. */
static void fill(const ge_tensor *output, size_t start, size_t count, int64_t value) {
    if (!output || count == 0) {
        return;
    }
    int64_t *to = (int64_t *)output->data + start;
    for (size_t i = count % 2; i < count; i += 2) {
        memcpy(to + i, &(two_outputs){value, value}, sizeof(two_outputs));
    }
    to[0] = value;
}

static void write_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const encoding *self = context;
    const text_layout *layout = &self->state->layout;
    const ge_tensor *ids = call->out[0], *mask = call->out[1], *types = call->out[2];
    for (size_t row = (size_t)first; row < (size_t)end; row++) {
        size_t counts[2], kept[2], at = row * self->width;
        size_t length = measure_row(self, &(text_work){0}, row, counts, kept);
        fill(mask, at, length, 1);
        for (const text_slot *slot = layout->slots; slot < layout->slots + layout->slot_count;
             slot++) {
            size_t text = slot->kind, count = text == TEXT_SLOT_SPECIAL ? 1 : kept[text];
            if (text == TEXT_SLOT_SPECIAL) {
                fill(ids, at, 1, slot->id);
            } else if (count > 0) {
                copy_ids(&self->parts[self->first_parts[row * self->texts_per_row + text]],
                         layout->truncates_left ? counts[text] - count : 0, count,
                         (int64_t *)ids->data + at);
            }
            fill(types, at, count, slot->type_id);
            at += count;
        }
        fill(ids, at, self->width - length, layout->pad_id);
        fill(mask, at, self->width - length, 0);
        fill(types, at, self->width - length, layout->pad_type_id);
    }
}

static ge_status write_outputs(encoding *self, int64_t rows) {
    for (size_t row = 0; row < (size_t)rows; row++) {
        size_t counts[2], kept[2], length = measure_row(self, &self->work, row, counts, kept);
        GE_TRY(fail_row(self, &self->work, row));
        self->width = length > self->width ? length : self->width;
    }
    ge_tensor result = *self->call->in[0];
    result.shape[result.rank++] = (int64_t)self->width;
    for (int32_t i = 0; i < self->call->out_count; i++) {
        if (self->call->out[i]) {
            GE_TRY(ge_call_allocate_output(self->call, i, result.rank, result.shape));
        }
    }
    if (self->width > 0) {
        ge_parallel_items(self->call, rows, 20 + (double)self->width, false, write_rows, self);
    }
    return GE_OK;
}

static ge_status run(ge_call *call) {
    const encode_state *state = call->state;
    const text_layout *layout = &state->layout;
    int64_t rows = ge_tensor_count(call->in[0]);
    /* One id more than there is room for still shows that the text was too long. */
    bool keeps_start = !layout->is_pair && !layout->truncates_left && layout->room < UINT32_MAX;
    encoding self = {.call = call,
                     .state = state,
                     .work = {.call = call, .spare = call->scratch, .spare_bytes = PLAN_BYTES},
                     .cache = state->cache ? text_cache_enter(state->cache) : NULL,
                     .texts_per_row = 1 + layout->is_pair,
                     .text_count = (size_t)rows << layout->is_pair,
                     .enough = keeps_start ? layout->room + 1 : SIZE_MAX};
    plan_tasks(&self);
    ge_status status = self.work.status == GE_OK ? run_tasks(&self) : text_report(&self.work);
    text_cache_leave(self.cache);
    return status == GE_OK ? write_outputs(&self, rows) : status;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    (void)call;
    setup->scratch_bytes = PLAN_BYTES;
    setup->task_scratch_bytes = TEXT_SPARE_BYTES;
    return GE_OK;
}

static ge_status create_plain(ge_call *call) {
    encode_state *state = ge_call_allocate(call, sizeof *state);
    if (!state) {
        return GE_NO_MEMORY;
    }
    call->state = state;
    state->layout.is_pair = call->in[1];
    state->layout.adds_specials = ge_node_int(call->node, "add_special_tokens");
    text_characters_init();
    text_reader reader;
    text_reader_open(&reader, call, &state->regexes);
    text_read_pipeline(&reader, &state->pipeline);
    text_read_layout(&reader, &state->layout);
    return text_reader_close(&reader);
}

static void destroy(const void *state) {
    text_regexes_free(&((const encode_state *)state)->regexes);
}

static ge_status create_cached(ge_call *call) {
    GE_TRY(create_plain(call));
    encode_state *state = (encode_state *)call->state;
    state->cache = ge_call_allocate(call, sizeof *state->cache);
    if (!state->cache) {
        destroy(state);
    }
    return state->cache ? GE_OK : GE_NO_MEMORY;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *text = call->in[0], *pair = call->in[1];
    ge_tensor result = *text;
    GE_TRY(ge_set_rank(call, &result, text->rank + 1));
    bool agrees = !pair || pair->rank == text->rank;
    for (int32_t i = 0; i < text->rank; i++) {
        result.shape[i] = text->shape[i];
        agrees = agrees && (!pair || ge_unify_dimension(&result.shape[i], pair->shape[i]));
    }
    if (!agrees) {
        return ge_call_fail(call, "text is %s, but pair is %s", ge_tensor_text(text).text,
                            ge_tensor_text(pair).text);
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i]) {
            ge_copy_shape(call->out[i], &result);
        }
    }
    return GE_OK;
}

ge_status text_register_encode(ge_registry *registry) {
    static const ge_op op = {
        .name = "text.Encode",
        .inputs = "text:string pair?:string",
        .outputs = "ids:int64 mask?:int64 type_ids?:int64",
        .attributes = "tokenizer:file add_special_tokens:int=1",
        .summary = "Turns each text into a row of token ids, as a tokenizer.json says. Rows are "
                   "padded on the right to the longest.",
        .infer = infer,
        .kernel = {run, prepare, create_plain, destroy}};
    static const ge_kernel cached = {.name = "text.encode_cached",
                                     .op = "text.Encode",
                                     .priority = 100,
                                     .phases = {run, prepare, create_cached, destroy}};
    GE_TRY(ge_register_ops(registry, &op, 1));
    return ge_register_kernels(registry, &cached, 1);
}
