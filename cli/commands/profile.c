/* Sums the time of each node over several runs. */
#include "commands.h"

#include <pthread.h>
#include <search.h>

typedef struct node_sum {
    uint64_t id;
    const char *graph, *node, *op, *kernel;
    double calls, time_ns, flops;
} node_sum;

struct profile {
    pthread_mutex_t lock;
    void *by_id;        /* a tsearch tree */
    node_sum **entries; /* in the order in which they first ran */
    size_t count;
    double share; /* of one run, in the sums */
};

static int compare_ids(const void *a, const void *b) {
    uint64_t first = ((const node_sum *)a)->id;
    uint64_t second = ((const node_sum *)b)->id;
    return (first > second) - (first < second);
}

static int compare_times(const void *a, const void *b) {
    double first = ((const node_sum *)a)->time_ns;
    double second = ((const node_sum *)b)->time_ns;
    return (first < second) - (first > second);
}

static void record(void *user, const ge_event *event) {
    if (event->kind != GE_EVENT_NODE) {
        return;
    }
    profile *sums = user;
    pthread_mutex_lock(&sums->lock);
    node_sum key = {.id = event->node_id};
    node_sum **slot = check_allocation(tsearch(&key, &sums->by_id, compare_ids));
    if (*slot == &key) {
        *slot = allocate_zeroed(1, sizeof key);
        **slot = (node_sum){.id = event->node_id,
                            .graph = event->graph,
                            .node = event->node,
                            .op = event->op,
                            .kernel = event->kernel ? event->kernel : ""};
        sums->entries = grow(sums->entries, sums->count, sizeof *sums->entries);
        sums->entries[sums->count++] = *slot;
    }
    (*slot)->calls += sums->share;
    (*slot)->time_ns += sums->share * (double)(event->end_ns - event->start_ns);
    (*slot)->flops += sums->share * event->flops;
    pthread_mutex_unlock(&sums->lock);
}

profile *profile_measure(const model_runner *runner, int64_t runs, ge_error *error) {
    profile *sums = allocate_zeroed(1, sizeof *sums);
    pthread_mutex_init(&sums->lock, NULL);
    sums->share = 1.0 / (double)runs;
    ge_session_observe(runner->session, record, sums);
    bool ran = true;
    for (int64_t i = 0; ran && i < runs; i++) {
        ge_session_reset(runner->session);
        ran = ge_session_run(runner->session, error) == GE_OK;
    }
    ge_session_observe(runner->session, NULL, NULL);
    if (!ran) {
        profile_destroy(sums);
    }
    return ran ? sums : NULL;
}

static void print_row(const node_sum *row, double total_ns, int op_width) {
    printf("%10s %5.1f%% ", duration_text(row->time_ns).text,
           total_ns > 0 ? 100 * row->time_ns / total_ns : 0);
    if (row->flops > 0 && row->time_ns > 0) {
        printf("%8.1f", row->flops / row->time_ns);
    } else {
        printf("%8s", "-");
    }
    printf(" %6.0f  ", row->calls);
    print_column(row->op, op_width);
    if (*row->node) {
        print_column(row->kernel, 30);
    }
    print_text(stdout, *row->node ? row->node : row->kernel);
    putchar('\n');
}

/* Sums the nodes of each op and kernel, slowest first, and returns how many sums there are. */
static size_t sum_by_kernel(const profile *measured, node_sum *groups) {
    size_t count = 0;
    for (size_t i = 0; i < measured->count; i++) {
        const node_sum *row = measured->entries[i];
        node_sum *group = groups;
        while (group < groups + count &&
               (strcmp(group->op, row->op) != 0 || strcmp(group->kernel, row->kernel) != 0)) {
            group++;
        }
        if (group == groups + count) {
            groups[count++] = (node_sum){.node = "", .op = row->op, .kernel = row->kernel};
        }
        group->calls += row->calls;
        group->time_ns += row->time_ns;
        group->flops += row->flops;
    }
    qsort(groups, count, sizeof *groups, compare_times);
    return count;
}

void profile_print(const profile *measured) {
    node_sum *groups = allocate_zeroed(measured->count, sizeof *groups);
    size_t group_count = sum_by_kernel(measured, groups);
    double total_ns = 0;
    int op_width = 22;
    for (size_t i = 0; i < group_count; i++) {
        total_ns += groups[i].time_ns;
        op_width = (int)ge_max(op_width, (int64_t)strlen(groups[i].op) + 1);
    }
    print_heading("Nodes");
    printf("%10s %6s %8s %6s  %-*s%-30s%s\n", "time", "share", "GFLOP/s", "calls", op_width, "op",
           "kernel", "node");
    for (size_t i = 0; i < measured->count; i++) {
        print_row(measured->entries[i], total_ns, op_width);
    }
    print_heading("Kernels");
    for (size_t i = 0; i < group_count; i++) {
        print_row(&groups[i], total_ns, op_width);
    }
    free(groups);
}

void profile_print_json(const profile *measured) {
    putchar('[');
    for (size_t i = 0; i < measured->count; i++) {
        const node_sum *row = measured->entries[i];
        print_json_string(stdout, i ? ", {\"graph\": " : "{\"graph\": ", row->graph);
        print_json_string(stdout, ", \"node\": ", row->node);
        print_json_string(stdout, ", \"op\": ", row->op);
        print_json_string(stdout, ", \"kernel\": ", row->kernel);
        printf(", \"calls\": %.9g, \"time_ns\": %.0f, \"flops\": %.0f}", row->calls, row->time_ns,
               row->flops >= 0 && row->flops < 1e300 ? row->flops : 0);
    }
    putchar(']');
}

void profile_destroy(profile *measured) {
    if (measured) {
        tdestroy(measured->by_id, free);
        pthread_mutex_destroy(&measured->lock);
        free(measured->entries);
        free(measured);
    }
}
