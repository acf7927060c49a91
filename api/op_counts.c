/* Histograms by name, and the counts of a module's ops and parameters. */
#include "op_counts.h"

#include <stdlib.h>

ge_bin *ge_histogram_add(ge_histogram *histogram, ge_arena *arena, const char *name) {
    ge_bin *bin = ge_map_get(&histogram->by_name, name);
    if (!bin) {
        bin = ge_arena_allocate(arena, 1, sizeof *bin);
        if (!bin || !ge_map_put(&histogram->by_name, arena, name, bin) ||
            !GE_PUSH(arena, &histogram->list, bin)) {
            return NULL;
        }
        bin->name = name;
    }
    bin->count++;
    histogram->total++;
    return bin;
}

static int compare_bins(const void *a, const void *b) {
    const ge_bin *first = *(const ge_bin *const *)a;
    const ge_bin *second = *(const ge_bin *const *)b;
    int order = (first->count < second->count) - (first->count > second->count);
    return order ? order : strcmp(first->name, second->name);
}

void ge_histogram_sort(ge_histogram *histogram) {
    if (histogram->list.count > 0) {
        qsort(histogram->list.items, histogram->list.count, sizeof(ge_bin *), compare_bins);
    }
}

bool ge_count_ops(ge_op_counts *counts, ge_module *module) {
    for (int32_t i = 0; i < module->graphs.count; i++) {
        const ge_graph *graph = module->graphs.items[i];
        for (int32_t k = 0; k < graph->nodes.count; k++) {
            const char *op = graph->nodes.items[k]->schema->op.name;
            if (!ge_histogram_add(&counts->ops, &module->arena, op)) {
                return false;
            }
        }
    }
    ge_histogram_sort(&counts->ops);
    for (const ge_constant *constant = module->constants; constant; constant = constant->next) {
        if (constant->references > 0) {
            counts->parameters += (double)ge_tensor_count(&constant->tensor);
            counts->parameter_bytes += (double)ge_tensor_bytes(&constant->tensor);
        }
    }
    return true;
}
