/* Asks each kernel of a compiled model what it would do at the inferred shapes. */
#include "report.h"

#define UNKNOWN_AMOUNT (-1.0)
#define MAX_DEPTH 1000 /* of calls; only a cycle of graphs can be longer */
#define MAX_FLOPS 1e40 /* of a node or a call, so that no sum is infinite */

typedef struct summarizer {
    ge_summary *summary;
    ge_arena scratch;
    ge_error error; /* a node that cannot be prepared is only a node with unknown FLOPs */
    bool is_out_of_memory;
} summarizer;

/* False if prepare would need something that only a run has. */
static bool can_prepare(const ge_node *node) {
    bool is_known = true;
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value && value->constant) {
            is_known &= node->phases || ge_constant_is_aligned(value->constant);
        } else if (value) {
            is_known &= ge_tensor_count(&value->tensor) >= 0 && !ge_node_reads_value(node, i);
        }
    }
    return is_known;
}

static void prepare_node(summarizer *self, ge_node_summary *entry) {
    const ge_node *node = entry->node;
    ge_arena *arena = &self->scratch;
    ge_arena_reset(arena);
    ge_operands operands;
    ge_status status =
        ge_operands_create(arena, node, NULL, &operands) ? GE_UNSUPPORTED : GE_NO_MEMORY;
    ge_prepared prepared;
    if (status != GE_NO_MEMORY && can_prepare(node) &&
        ge_node_infer(node, operands.in, operands.out, &self->error) == GE_OK) {
        int32_t threads = ge_engine_threads(self->summary->model->engine);
        status = ge_node_prepare(node, operands.in, operands.out, threads, NULL, arena, &prepared,
                                 &self->error);
    }
    self->is_out_of_memory |= status == GE_NO_MEMORY;
    bool is_known =
        status == GE_OK && prepared.setup.flops >= 0 && prepared.setup.flops <= MAX_FLOPS;
    entry->flops = is_known ? prepared.setup.flops : UNKNOWN_AMOUNT;
    self->summary->uncounted_nodes += !is_known;
    if (status == GE_OK && node->phases) {
        entry->kernel = prepared.setup.variant;
    }
}

static bool group_refusals(ge_summary *summary) {
    const ge_delegation *delegation = summary->model->program->delegation;
    for (int32_t i = 0; delegation && i < delegation->refusals.count; i++) {
        const ge_refused_node *refusal = &delegation->refusals.items[i];
        ge_bin *bin = ge_histogram_add(&summary->refusals, &summary->arena, refusal->reason);
        if (!bin || !GE_PUSH(&summary->arena, &bin->refusals, refusal)) {
            return false;
        }
    }
    ge_histogram_sort(&summary->refusals);
    return true;
}

static void summarize_graph(summarizer *self, ge_graph_summary *result, const ge_graph *graph,
                            const char *delegate);

static void summarize_region(summarizer *self, ge_node_summary *entry) {
    ge_summary *summary = self->summary;
    ge_graph_summary *inside = ge_arena_allocate(&summary->arena, 1, sizeof *inside);
    if (!inside || !GE_PUSH(&summary->arena, &summary->regions, entry)) {
        self->is_out_of_memory = true;
        return;
    }
    entry->kernel = entry->node->region->instance->delegate->name;
    entry->region = inside;
    entry->region_number = summary->regions.count;
    summarize_graph(self, inside, entry->node->region->graph, entry->kernel);
    entry->flops = inside->flops;
}

/* Leaves the FLOPs of calls out. */
static void summarize_graph(summarizer *self, ge_graph_summary *result, const ge_graph *graph,
                            const char *delegate) {
    result->graph = graph;
    result->nodes =
        ge_arena_allocate(&self->summary->arena, graph->nodes.count, sizeof *result->nodes);
    self->is_out_of_memory |= !result->nodes;
    for (int32_t i = 0; !self->is_out_of_memory && i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        ge_node_summary *entry = &result->nodes[i];
        *entry = (ge_node_summary){node, node->schema->op.name, node->kernel_name, 0, NULL, 0};
        if (node->region) {
            summarize_region(self, entry);
        } else if (node->dispatch) {
            entry->kernel = node->dispatch->is_tail ? "tail call" : "call";
        } else {
            prepare_node(self, entry);
            entry->kernel = delegate ? delegate : entry->kernel;
        }
        if (!node->region) {
            self->is_out_of_memory |=
                !ge_histogram_add(&self->summary->ops, &self->summary->arena, entry->op);
        }
        result->flops += entry->flops > 0 ? entry->flops : 0;
    }
}

typedef enum progress { NOT_STARTED, STARTED, FINISHED } progress;

/* A Map with an unknown number of rows counts once, as a loop does. */
static double count_rows(ge_summary *summary, const ge_node *call) {
    if (call->dispatch->over == 0) {
        return 1;
    }
    const ge_tensor *operand = &call->inputs[0]->tensor;
    bool is_known = operand->rank > 0 && operand->shape[0] >= 0;
    summary->repeats |= !is_known;
    return is_known ? (double)operand->shape[0] : 1;
}

/* The FLOPs of a graph with those of its callees. A call that recurses counts nothing. */
static double add_calls(ge_summary *summary, progress *states, int32_t index, int32_t depth) {
    ge_graph_summary *caller = &summary->graphs[index];
    if (states[index] != NOT_STARTED || depth > MAX_DEPTH) {
        summary->repeats |= states[index] == STARTED;
        return states[index] == FINISHED ? caller->flops : 0;
    }
    states[index] = STARTED;
    for (int32_t i = 0; i < caller->graph->nodes.count; i++) {
        ge_node_summary *entry = &caller->nodes[i];
        const ge_dispatch *dispatch = entry->node->dispatch;
        for (int32_t k = 0; dispatch && k < dispatch->branches.count; k++) {
            int32_t callee = dispatch->branches.items[k].graph->index;
            double flops =
                add_calls(summary, states, callee, depth + 1) * count_rows(summary, entry->node);
            if (flops > entry->flops) {
                entry->flops = flops < MAX_FLOPS ? flops : MAX_FLOPS;
            }
        }
        caller->flops += dispatch ? entry->flops : 0;
    }
    states[index] = FINISHED;
    return caller->flops;
}

/* Clear summary->arena afterwards, even on failure. */
static ge_status summarize(ge_summary *summary, ge_model *model, ge_error *error) {
    ge_heap *heap = &model->engine->heap;
    int32_t count = model->program->graphs.count;
    *summary = (ge_summary){.model = model, .arena.heap = heap, .graph_count = count};
    summarizer self = {.summary = summary, .scratch.heap = heap};
    summary->graphs = ge_arena_allocate(&summary->arena, count, sizeof *summary->graphs);
    progress *states = ge_arena_allocate(&summary->arena, count, sizeof *states);
    self.is_out_of_memory = !summary->graphs || !states || !group_refusals(summary);
    for (int32_t i = 0; !self.is_out_of_memory && i < count; i++) {
        summarize_graph(&self, &summary->graphs[i], model->program->graphs.items[i], NULL);
    }
    ge_arena_clear(&self.scratch);
    if (self.is_out_of_memory) {
        return ge_heap_fail(heap, error);
    }
    add_calls(summary, states, 0, 0);
    ge_histogram_sort(&summary->ops);
    size_t bytes = 0;
    ge_status status = ge_model_planned_bytes(model, &bytes, &self.error);
    summary->planned_bytes = status == GE_OK ? (double)bytes : UNKNOWN_AMOUNT;
    return status == GE_NO_MEMORY ? ge_heap_fail(heap, error) : GE_OK;
}

ge_status ge_model_report(ge_model *model, ge_report report, ge_writer writer, void *user,
                          ge_error *error) {
    if (!model || !writer || report < GE_REPORT_SUMMARY || report > GE_REPORT_DOT) {
        return GE_FAIL(error, GE_INVALID, "ge_model_report needs a model, a report and a writer");
    }
    ge_summary summary;
    ge_status status = summarize(&summary, model, error);
    if (status == GE_OK) {
        ge_printer out = {.report = report, .writer = writer, .user = user};
        (report == GE_REPORT_JSON  ? ge_summary_print_json
         : report == GE_REPORT_DOT ? ge_summary_print_dot
                                   : ge_summary_print_text)(&summary, &out);
        status = ge_printer_finish(&out, error);
    }
    ge_arena_clear(&summary.arena);
    return status;
}
