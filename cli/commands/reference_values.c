/* Matches the values of two runs by name.
 *
 * A value in a subgraph is made once a call, and the two runs may make the calls in different
 * orders. So a tensor agrees if it agrees with any that the reference made under that name. */
#include "commands.h"

#include <gengine/kit/map.h>
#include <math.h>
#include <pthread.h>

/* Bounds the memory and the searching that a long loop takes. */
#define MAX_VERSIONS 1024
/* Rounding errors grow and shrink along a network. While the outputs agree, a value inside it must
 * be off by this many times the default atol to count, or if it has 8 bits, by this many steps on
 * average. */
#define LARGE_FACTOR 30
#define LARGE_STEPS 4

/* One of the tensors that the reference made under a name. */
typedef struct version {
    ge_tensor tensor;
    size_t order; /* among all that the reference made */
    const char *graph, *node, *op;
} version;

typedef struct named_value {
    const char *name;
    version *versions;
    size_t count, compared;
    bool is_partial; /* there were more than MAX_VERSIONS */
    bool was_seen, has_mismatch;
} named_value;

typedef struct mismatch {
    const version *wanted;
    const char *name;
    char *kernel;
    comparison result;
} mismatch;

struct reference_values {
    const options *arguments;
    pthread_mutex_t lock;
    ge_map by_name; /* of named_value */
    size_t version_count, seen_count;
    /* An importer may lower a node to several, and name only the last one's output. The costliest
     * op since the last name is reported for them. */
    const char *main_op;
    double main_flops;
    mismatch first;       /* of all */
    mismatch first_large; /* of those that are large, among values with all their versions kept */
};

/* Inlining puts the names of the calls before a value's own, with a slash after each. */
static named_value *find_value(const reference_values *values, const char *name) {
    for (const char *rest = name; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        named_value *found = ge_map_get(&values->by_name, rest);
        if (found) {
            return found;
        }
    }
    return NULL;
}

static named_value *add_value(ge_map *map, const char *name) {
    named_value *entry = ge_map_get(map, name);
    if (!entry) {
        entry = allocate_zeroed(1, sizeof *entry);
        entry->name = name;
        size_t needed = ge_map_slots_needed(map);
        ge_map_entry *old = needed ? map->entries : NULL;
        ge_map_set(map, needed ? allocate_zeroed(needed, sizeof *old) : NULL, name, entry);
        free(old);
    }
    return entry;
}

static void keep_version(reference_values *values, const ge_event *event, size_t output) {
    named_value *entry = add_value(&values->by_name, event->output_names[output]);
    entry->is_partial = entry->count == MAX_VERSIONS;
    if (!entry->is_partial) {
        version kept = {copy_tensor(event->outputs[output]), values->version_count++, event->graph,
                        event->node, values->main_op};
        entry->versions = grow(entry->versions, entry->count, sizeof *entry->versions);
        entry->versions[entry->count++] = kept;
    }
}

void reference_record(void *user, const ge_event *event) {
    reference_values *values = user;
    if (event->kind == GE_EVENT_NODE && event->flops >= values->main_flops) {
        values->main_op = event->op;
        values->main_flops = event->flops;
    }
    for (size_t i = 0; event->kind == GE_EVENT_NODE && i < event->output_count; i++) {
        if (event->outputs[i] && event->output_names[i]) {
            keep_version(values, event, i);
            values->main_flops = 0;
        }
    }
}

static void keep_earlier(mismatch *first, const mismatch *found, const char *kernel) {
    if (!first->wanted || found->wanted->order < first->wanted->order) {
        free(first->kernel);
        *first = *found;
        first->kernel = format_text("%s", kernel ? kernel : "");
    }
}

static bool is_large(const reference_values *values, const ge_tensor *got, const mismatch *found) {
    const ge_tensor *want = &found->wanted->tensor;
    if (is_quantized(want->type) && isnan(values->arguments->atol)) {
        return found->result.mean_error > LARGE_STEPS;
    }
    tolerance loose = tolerance_for_diff(values->arguments, want);
    loose.atol *= LARGE_FACTOR;
    return !compare_tensors(got, want, tolerance_from(values->arguments, loose)).agrees;
}

/* The search starts at the version that the same order of calls would give. */
static void compare_value(reference_values *values, named_value *entry, const ge_tensor *got,
                          const char *kernel) {
    mismatch nearest = {.name = entry->name};
    size_t expected = entry->compared++;
    values->seen_count += !entry->was_seen;
    entry->was_seen = true;
    size_t i = 0;
    do {
        const version *wanted = &entry->versions[(expected + i) % entry->count];
        comparison result = compare_tensors(got, &wanted->tensor,
                                            tolerance_for_diff(values->arguments, &wanted->tensor));
        if (result.agrees) {
            return;
        }
        if (i == 0 || result.mean_error < nearest.result.mean_error) {
            nearest.wanted = wanted;
            nearest.result = result;
        }
    } while (++i < entry->count);
    entry->has_mismatch = true;
    keep_earlier(&values->first, &nearest, kernel);
    if (!entry->is_partial && is_large(values, got, &nearest)) {
        keep_earlier(&values->first_large, &nearest, kernel);
    }
}

void reference_compare(void *user, const ge_event *event) {
    reference_values *values = user;
    pthread_mutex_lock(&values->lock);
    for (size_t i = 0; event->kind == GE_EVENT_NODE && i < event->output_count; i++) {
        named_value *entry = event->outputs[i] ? find_value(values, event->output_names[i]) : NULL;
        if (entry && !entry->has_mismatch && entry->compared < MAX_VERSIONS) {
            compare_value(values, entry, event->outputs[i], event->kernel);
        }
    }
    pthread_mutex_unlock(&values->lock);
}

void reference_rewind(reference_values *values) {
    for (size_t i = 0; i < values->by_name.capacity; i++) {
        named_value *entry = values->by_name.entries[i].value;
        if (entry) {
            entry->compared = 0;
            entry->has_mismatch = false;
        }
    }
}

static void print_mismatch(const mismatch *found, const char *title) {
    const version *wanted = found->wanted;
    char *place = format_text("%s is %s '%s' in graph '%s' (kernel: %s).", title, wanted->op,
                              wanted->node, wanted->graph, found->kernel);
    print_coloured(stdout, BOLD, place);
    free(place);
    fputs("\n  '", stdout);
    print_text(stdout, found->name);
    printf("': %s\n", found->result.text);
}

bool reference_print_result(const reference_values *values, bool outputs_agree) {
    const version *large = values->first_large.wanted;
    if (large || (values->first.wanted && !outputs_agree)) {
        print_mismatch(&values->first, "The first node to stray");
        if (large && large != values->first.wanted) {
            print_mismatch(&values->first_large, "The first to stray far");
        }
        return false;
    }
    printf("No node strays; %zu of %zu named values could be compared.\n", values->seen_count,
           values->by_name.count);
    return true;
}

reference_values *reference_create(const options *arguments) {
    reference_values *values = allocate_zeroed(1, sizeof *values);
    values->arguments = arguments;
    pthread_mutex_init(&values->lock, NULL);
    return values;
}

void reference_destroy(reference_values *values) {
    for (size_t i = 0; i < values->by_name.capacity; i++) {
        named_value *entry = values->by_name.entries[i].value;
        for (size_t k = 0; entry && k < entry->count; k++) {
            free(entry->versions[k].tensor.data);
        }
        free(entry ? entry->versions : NULL);
        free(entry);
    }
    pthread_mutex_destroy(&values->lock);
    free(values->by_name.entries);
    free(values->first.kernel);
    free(values->first_large.kernel);
    free(values);
}
