/* Matches the values of two runs by name.
 *
 * A value in a subgraph is made once a call, and the two runs may make the calls in different
 * orders. So a tensor agrees if it agrees with any that the reference made under that name. */
#include "commands.h"

#include <math.h>
#include <pthread.h>
#include <search.h>

/* Bounds the memory and the searching that a long loop takes. */
#define MAX_VERSIONS 1024
/* Rounding errors swell and shrink along a network. While the outputs agree, a value inside it must
 * be off by this many times the default atol to count, or if it has 8 bits, by this many steps on
 * average. */
#define GROSS_FACTOR 30
#define GROSS_STEPS 4

typedef struct version {
    ge_tensor tensor;
    size_t order; /* among all that the reference made */
    const char *graph, *node, *op;
} version;

typedef struct account {
    const char *name;
    version *versions;
    size_t count, compared;
    bool is_partial; /* there were more than MAX_VERSIONS */
    bool was_seen, has_strayed;
} account;

typedef struct stray {
    const version *wanted;
    const char *name;
    char *kernel;
    comparison result;
} stray;

struct ledger {
    const options *arguments;
    pthread_mutex_t lock;
    void *by_name; /* a tsearch tree */
    account **accounts;
    size_t account_count, version_count;
    /* An importer may spell a node as several, and name only the last one's output. The costliest
     * since the last name stands for them. */
    const char *main_op;
    double main_flops;
    stray first;      /* of all */
    stray first_sure; /* of those that are gross, and in an account that is whole */
};

static int compare_accounts(const void *a, const void *b) {
    return strcmp(((const account *)a)->name, ((const account *)b)->name);
}

/* Inlining puts the names of the calls before a value's own, with a slash after each. */
static account *find_account(const ledger *values, const char *name) {
    for (const char *rest = name; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL) {
        account **found = tfind(&(account){.name = rest}, &values->by_name, compare_accounts);
        if (found) {
            return *found;
        }
    }
    return NULL;
}

static account *open_account(ledger *values, const char *name) {
    account key = {.name = name};
    account **slot = must_have(tsearch(&key, &values->by_name, compare_accounts));
    if (*slot == &key) {
        *slot = allocate_zeroed(1, sizeof key);
        **slot = key;
        values->accounts = grow(values->accounts, values->account_count, sizeof *values->accounts);
        values->accounts[values->account_count++] = *slot;
    }
    return *slot;
}

static void keep_version(ledger *values, const ge_event *event, size_t output) {
    account *entry = open_account(values, event->output_names[output]);
    entry->is_partial = entry->count == MAX_VERSIONS;
    if (!entry->is_partial) {
        version kept = {copy_tensor(event->outputs[output]), values->version_count++, event->graph,
                        event->node, values->main_op};
        entry->versions = grow(entry->versions, entry->count, sizeof *entry->versions);
        entry->versions[entry->count++] = kept;
    }
}

void ledger_record(void *user, const ge_event *event) {
    ledger *values = user;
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

static void keep_earlier(stray *first, const stray *found, const char *kernel) {
    if (!first->wanted || found->wanted->order < first->wanted->order) {
        free(first->kernel);
        *first = *found;
        first->kernel = format_text("%s", kernel ? kernel : "");
    }
}

static bool is_gross(const ledger *values, const ge_tensor *got, const stray *found) {
    const ge_tensor *want = &found->wanted->tensor;
    if (is_quantized(want->type) && isnan(values->arguments->atol)) {
        return found->result.mean_error > GROSS_STEPS;
    }
    tolerance loose = tolerance_for_paths(values->arguments, want);
    loose.atol *= GROSS_FACTOR;
    return !compare_tensors(got, want, tolerance_from(values->arguments, loose)).agrees;
}

/* The search starts at the version that the same order of calls would give. */
static void compare_value(ledger *values, account *entry, const ge_tensor *got,
                          const char *kernel) {
    stray nearest = {.name = entry->name};
    size_t expected = entry->compared++;
    entry->was_seen = true;
    size_t i = 0;
    do {
        const version *wanted = &entry->versions[(expected + i) % entry->count];
        comparison result = compare_tensors(
            got, &wanted->tensor, tolerance_for_paths(values->arguments, &wanted->tensor));
        if (result.agrees) {
            return;
        }
        if (i == 0 || result.mean_error < nearest.result.mean_error) {
            nearest.wanted = wanted;
            nearest.result = result;
        }
    } while (++i < entry->count);
    entry->has_strayed = true;
    keep_earlier(&values->first, &nearest, kernel);
    if (!entry->is_partial && is_gross(values, got, &nearest)) {
        keep_earlier(&values->first_sure, &nearest, kernel);
    }
}

void ledger_compare(void *user, const ge_event *event) {
    ledger *values = user;
    pthread_mutex_lock(&values->lock);
    for (size_t i = 0; event->kind == GE_EVENT_NODE && i < event->output_count; i++) {
        account *entry = event->outputs[i] ? find_account(values, event->output_names[i]) : NULL;
        if (entry && !entry->has_strayed && entry->compared < MAX_VERSIONS) {
            compare_value(values, entry, event->outputs[i], event->kernel);
        }
    }
    pthread_mutex_unlock(&values->lock);
}

void ledger_rewind(ledger *values) {
    for (size_t i = 0; i < values->account_count; i++) {
        values->accounts[i]->compared = 0;
        values->accounts[i]->has_strayed = false;
    }
}

static void print_stray(const stray *found, const char *title) {
    const version *wanted = found->wanted;
    char *place = format_text("%s is %s '%s' in graph '%s' (kernel: %s).", title, wanted->op,
                              wanted->node, wanted->graph, found->kernel);
    print_coloured(stdout, BOLD, place);
    free(place);
    fputs("\n  '", stdout);
    print_text(stdout, found->name);
    printf("': %s\n", found->result.text);
}

bool ledger_print_verdict(const ledger *values, bool outputs_agree) {
    const version *sure = values->first_sure.wanted;
    if (sure || (values->first.wanted && !outputs_agree)) {
        print_stray(&values->first, "The first node to stray");
        if (sure && sure != values->first.wanted) {
            print_stray(&values->first_sure, "The first to stray far");
        }
        return false;
    }
    size_t seen = 0;
    for (size_t i = 0; i < values->account_count; i++) {
        seen += values->accounts[i]->was_seen;
    }
    printf("No node strays; %zu of %zu named values could be compared.\n", seen,
           values->account_count);
    return true;
}

ledger *ledger_create(const options *arguments) {
    ledger *values = allocate_zeroed(1, sizeof *values);
    values->arguments = arguments;
    pthread_mutex_init(&values->lock, NULL);
    return values;
}

static void destroy_account(void *pointer) {
    account *entry = pointer;
    for (size_t i = 0; i < entry->count; i++) {
        free(entry->versions[i].tensor.data);
    }
    free(entry->versions);
    free(entry);
}

void ledger_destroy(ledger *values) {
    tdestroy(values->by_name, destroy_account);
    pthread_mutex_destroy(&values->lock);
    free(values->accounts);
    free(values->first.kernel);
    free(values->first_sure.kernel);
    free(values);
}
