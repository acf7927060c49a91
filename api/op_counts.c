/* Tallies by name, and the census of a module. */
#include "op_counts.h"

#include <stdlib.h>
#include <string.h>

ge_tally *ge_tallies_add(ge_tallies *tallies, ge_arena *arena, const char *name) {
    ge_tally *tally = ge_map_get(&tallies->by_name, name);
    if (!tally) {
        tally = ge_arena_allocate(arena, 1, sizeof *tally);
        if (!tally || !ge_map_put(&tallies->by_name, arena, name, tally) ||
            !GE_PUSH(arena, &tallies->list, tally)) {
            return NULL;
        }
        tally->name = name;
    }
    tally->count++;
    tallies->total++;
    return tally;
}

static int compare_tallies(const void *a, const void *b) {
    const ge_tally *first = *(const ge_tally *const *)a;
    const ge_tally *second = *(const ge_tally *const *)b;
    int order = (first->count < second->count) - (first->count > second->count);
    return order ? order : strcmp(first->name, second->name);
}

void ge_tallies_sort(ge_tallies *tallies) {
    if (tallies->list.count > 0) {
        qsort(tallies->list.items, tallies->list.count, sizeof(ge_tally *), compare_tallies);
    }
}

bool ge_census_take(ge_census *census, ge_module *module) {
    for (int32_t i = 0; i < module->graphs.count; i++) {
        const ge_graph *graph = module->graphs.items[i];
        for (int32_t k = 0; k < graph->nodes.count; k++) {
            const char *op = graph->nodes.items[k]->schema->op.name;
            if (!ge_tallies_add(&census->ops, &module->arena, op)) {
                return false;
            }
        }
    }
    ge_tallies_sort(&census->ops);
    for (const ge_constant *constant = module->constants; constant; constant = constant->next) {
        if (constant->references > 0) {
            census->parameters += (double)ge_tensor_count(&constant->tensor);
            census->parameter_bytes += (double)ge_tensor_bytes(&constant->tensor);
        }
    }
    return true;
}
