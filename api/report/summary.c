/* Asks each kernel of a compiled model what it would do at the inferred shapes. */
#include "summary.h"

#define UNKNOWN_AMOUNT (-1.0)
#define MAX_DEPTH 1000 /* of calls; only a ring of graphs can be longer */
#define MAX_FLOPS 1e40 /* of a node or a call, so that no sum is infinite */

typedef struct surveyor {
    ge_survey *survey;
    ge_arena scratch;
    ge_error error; /* a node that cannot be prepared is only a node with unknown FLOPs */
    bool lacks_memory;
} surveyor;

/* False if prepare would need something that only a run has. */
static bool gather_operands(const ge_node *node, const ge_tensor **in, ge_tensor **out,
                            ge_tensor *results) {
    bool is_known = true;
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *value = node->inputs[i];
        if (value && value->constant) {
            in[i] = ge_node_constant_input(node, i);
            is_known &= node->phases || ge_constant_is_aligned(value->constant);
        } else if (value) {
            in[i] = &value->tensor;
            is_known &= ge_tensor_count(in[i]) >= 0 && !ge_node_reads_value(node, i);
        }
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        out[i] = node->outputs[i] ? &results[i] : NULL;
    }
    return is_known;
}

static void prepare_node(surveyor *self, ge_node_survey *entry) {
    const ge_node *node = entry->node;
    ge_arena *arena = &self->scratch;
    ge_arena_reset(arena);
    const ge_tensor **in = ge_arena_allocate(arena, node->input_slots, sizeof *in);
    ge_tensor **out = ge_arena_allocate(arena, node->output_slots, sizeof *out);
    ge_tensor *results = ge_arena_allocate(arena, node->output_slots, sizeof *results);
    ge_status status = in && out && results ? GE_UNSUPPORTED : GE_NO_MEMORY;
    ge_prepared prepared;
    if (status != GE_NO_MEMORY && gather_operands(node, in, out, results) &&
        ge_node_infer(node, in, out, &self->error) == GE_OK) {
        int32_t threads = ge_engine_threads(self->survey->model->engine);
        status = ge_node_prepare(node, in, out, threads, NULL, arena, &prepared, &self->error);
    }
    self->lacks_memory |= status == GE_NO_MEMORY;
    bool is_known =
        status == GE_OK && prepared.setup.flops >= 0 && prepared.setup.flops <= MAX_FLOPS;
    entry->flops = is_known ? prepared.setup.flops : UNKNOWN_AMOUNT;
    self->survey->uncounted_nodes += !is_known;
    if (status == GE_OK && node->phases) {
        entry->kernel = prepared.setup.variant;
    }
}

static bool group_refusals(ge_survey *survey) {
    const ge_delegation *delegation = survey->model->program->delegation;
    for (int32_t i = 0; delegation && i < delegation->refusals.count; i++) {
        const ge_refused_node *refusal = &delegation->refusals.items[i];
        ge_tally *tally = ge_tallies_add(&survey->refusals, &survey->arena, refusal->reason);
        if (!tally || !GE_PUSH(&survey->arena, &tally->refusals, refusal)) {
            return false;
        }
    }
    ge_tallies_sort(&survey->refusals);
    return true;
}

static void survey_graph(surveyor *self, ge_graph_survey *result, const ge_graph *graph,
                         const char *delegate);

static void survey_region(surveyor *self, ge_node_survey *entry) {
    ge_survey *survey = self->survey;
    ge_graph_survey *inside = ge_arena_allocate(&survey->arena, 1, sizeof *inside);
    if (!inside || !GE_PUSH(&survey->arena, &survey->regions, entry)) {
        self->lacks_memory = true;
        return;
    }
    entry->kernel = entry->node->region->instance->delegate->name;
    entry->region = inside;
    entry->region_number = survey->regions.count;
    survey_graph(self, inside, entry->node->region->graph, entry->kernel);
    entry->flops = inside->flops;
}

/* Leaves the FLOPs of calls out. */
static void survey_graph(surveyor *self, ge_graph_survey *result, const ge_graph *graph,
                         const char *delegate) {
    result->graph = graph;
    result->nodes =
        ge_arena_allocate(&self->survey->arena, graph->nodes.count, sizeof *result->nodes);
    self->lacks_memory |= !result->nodes;
    for (int32_t i = 0; !self->lacks_memory && i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        ge_node_survey *entry = &result->nodes[i];
        *entry = (ge_node_survey){node, node->schema->op.name, node->kernel_name, 0, NULL, 0};
        if (node->region) {
            survey_region(self, entry);
        } else if (node->dispatch) {
            entry->op = "Call";
            entry->kernel = node->dispatch->is_tail ? "tail call" : "call";
        } else {
            prepare_node(self, entry);
            entry->kernel = delegate ? delegate : entry->kernel;
        }
        if (!node->region) {
            self->lacks_memory |=
                !ge_tallies_add(&self->survey->ops, &self->survey->arena, entry->op);
        }
        result->flops += entry->flops > 0 ? entry->flops : 0;
    }
}

typedef enum progress { NOT_STARTED, STARTED, FINISHED } progress;

/* The FLOPs of a graph with those of its callees. A call that recurses counts nothing. */
static double add_calls(ge_survey *survey, progress *states, int32_t index, int32_t depth) {
    ge_graph_survey *caller = &survey->graphs[index];
    if (states[index] != NOT_STARTED || depth > MAX_DEPTH) {
        survey->repeats |= states[index] == STARTED;
        return states[index] == FINISHED ? caller->flops : 0;
    }
    states[index] = STARTED;
    for (int32_t i = 0; i < caller->graph->nodes.count; i++) {
        ge_node_survey *entry = &caller->nodes[i];
        const ge_dispatch *dispatch = entry->node->dispatch;
        for (int32_t k = 0; dispatch && k < dispatch->branches.count; k++) {
            int32_t callee = dispatch->branches.items[k].graph->index;
            double flops = add_calls(survey, states, callee, depth + 1);
            if (flops > entry->flops) {
                entry->flops = flops < MAX_FLOPS ? flops : MAX_FLOPS;
            }
        }
        caller->flops += dispatch ? entry->flops : 0;
    }
    states[index] = FINISHED;
    return caller->flops;
}

/* Clear survey->arena afterwards, even on failure. */
static ge_status take_survey(ge_survey *survey, ge_model *model, ge_error *error) {
    ge_heap *heap = &model->engine->heap;
    int32_t count = model->program->graphs.count;
    *survey = (ge_survey){.model = model, .arena.heap = heap, .graph_count = count};
    surveyor self = {.survey = survey, .scratch.heap = heap};
    survey->graphs = ge_arena_allocate(&survey->arena, count, sizeof *survey->graphs);
    progress *states = ge_arena_allocate(&survey->arena, count, sizeof *states);
    self.lacks_memory = !survey->graphs || !states || !group_refusals(survey);
    for (int32_t i = 0; !self.lacks_memory && i < count; i++) {
        survey_graph(&self, &survey->graphs[i], model->program->graphs.items[i], NULL);
    }
    ge_arena_clear(&self.scratch);
    if (self.lacks_memory) {
        return ge_heap_fail(heap, error);
    }
    add_calls(survey, states, 0, 0);
    ge_tallies_sort(&survey->ops);
    size_t bytes = 0;
    ge_status status = ge_model_planned_bytes(model, &bytes, &self.error);
    survey->planned_bytes = status == GE_OK ? (double)bytes : UNKNOWN_AMOUNT;
    return status == GE_NO_MEMORY ? ge_heap_fail(heap, error) : GE_OK;
}

ge_status ge_model_report(ge_model *model, ge_report report, ge_writer writer, void *user,
                          ge_error *error) {
    if (!model || !writer || report < GE_REPORT_SUMMARY || report > GE_REPORT_DOT) {
        return GE_FAIL(error, GE_INVALID, "ge_model_report needs a model, a report and a writer");
    }
    ge_survey survey;
    ge_status status = take_survey(&survey, model, error);
    if (status == GE_OK) {
        ge_printer out = {.report = report, .writer = writer, .user = user};
        (report == GE_REPORT_JSON  ? ge_survey_print_json
         : report == GE_REPORT_DOT ? ge_survey_print_dot
                                   : ge_survey_print_text)(&survey, &out);
        status = ge_printer_finish(&out, error);
    }
    ge_arena_clear(&survey.arena);
    return status;
}
