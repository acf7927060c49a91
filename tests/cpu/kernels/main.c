/* Runs every suite of kernel checks, or those named as arguments, on each table of microkernels
 * that this machine can run. */
#include "check.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SUITE(name, run, group)                                                                    \
    { name, run, offsetof(cpu_kernels, group) }

/* A suite runs once for each variant of its group. Most groups change only together with `gemm`. */
static const struct {
    const char *name;
    void (*run)(const cpu_kernels *table);
    size_t group;
} suites[] = {
    SUITE("activations", check_vector_activations, gemm),
    SUITE("gemm", check_gemm, gemm),
    SUITE("sparse", check_sparse, gemm),
    SUITE("halved", check_halved, gemm),
    SUITE("rounded", check_rounded, rounded),
    SUITE("narrow", check_narrow, gemm),
    SUITE("planar", check_planar, gemm),
    SUITE("typed", check_typed, gemm),
    SUITE("windows", check_windows, gemm),
    SUITE("columns", check_columns, gemm),
    SUITE("winograd", check_winograd, gemm),
    SUITE("transpose", check_transpose, gemm),
    SUITE("qelementwise", check_qelementwise, gemm),
    SUITE("blocked", check_blocked, blocked),
    SUITE("decode", check_decode, gemm),
    SUITE("qgemm", check_qgemm, qgemm),
    SUITE("elementwise", check_elementwise, gemm),
    SUITE("functions", check_functions, gemm),
    SUITE("reduce", check_reduce, gemm),
};

static struct {
    char *start;
    size_t size;
} mappings[64];
static int mapping_count, case_count, failure_count;
static bool guards_front;
static char case_name[256];
static uint64_t random_state;

void check_case(const char *format, ...) {
    while (mapping_count > 0) {
        mapping_count--;
        munmap(mappings[mapping_count].start, mappings[mapping_count].size);
    }
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(case_name, sizeof case_name, format, arguments);
    va_end(arguments);
    case_count++;
}

void check_that(bool condition, const char *format, ...) {
    if (condition || failure_count++ >= 20) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    printf("\n  FAILED %s: ", case_name);
    vprintf(format, arguments);
    va_end(arguments);
}

int64_t check_between(int64_t least, int64_t most) {
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return least + (int64_t)(random_state >> 33) % (most - least + 1);
}

void *check_bytes(size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (size + page - 1) / page * page;
    char *start = mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mapping_count == CHECK_COUNT_OF(mappings) ||
        (inner > 0 && mprotect(start + page, inner, PROT_READ | PROT_WRITE) != 0)) {
        printf("\n  %s: cannot map another buffer\n", case_name);
        exit(1);
    }
    mappings[mapping_count].start = start;
    mappings[mapping_count++].size = inner + 2 * page;
    return memset(start + page + (guards_front ? 0 : inner - size), 0xff, size);
}

float *check_floats(int64_t count, float spread) {
    float *items = check_bytes((size_t)count * sizeof *items);
    for (int64_t i = 0; i < count; i++) {
        items[i] = spread * (float)check_between(-(1 << 24), 1 << 24) / (1 << 24);
    }
    return items;
}

void check_close(const float *got, const float *want, int64_t count, double tolerance) {
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        largest = isfinite(want[i]) ? fmax(largest, fabsf(want[i])) : largest;
    }
    for (int64_t i = 0; i < count; i++) {
        bool same = got[i] == want[i] || (isnan(got[i]) && isnan(want[i]));
        if (!same && !(fabs((double)got[i] - want[i]) <= tolerance * largest)) {
            check_that(false, "element %lld is %.9g, not %.9g", (long long)i, got[i], want[i]);
            return;
        }
    }
}

static bool is_chosen(const char *name, int count, char **arguments) {
    bool chosen = count == 1;
    for (int i = 1; i < count; i++) {
        chosen = chosen || strcmp(arguments[i], name) == 0;
    }
    return chosen;
}

static void run_suite(int64_t suite, const cpu_kernels *table) {
    printf("%s with features 0x%x", suites[suite].name, (unsigned)table->features);
    case_count = 0;
    random_state = 1;
    for (int side = 0; side < 2; side++) {
        guards_front = side;
        suites[suite].run(table);
    }
    printf(": %d cases\n", case_count);
}

/* Each subset of this machine's features, from none up, gives a table that it can run. */
static void run_variants(int64_t suite) {
    ge_cpu_features all = cpu_detect_features(), features = 0;
    const void *seen[16] = {NULL};
    int seen_count = 1;
    do {
        cpu_kernels table = cpu_kernels_for(features);
        const void *variant;
        memcpy(&variant, (char *)&table + suites[suite].group, sizeof variant);
        bool is_new = true;
        for (int i = 0; i < seen_count; i++) {
            is_new = is_new && variant != seen[i];
        }
        if (is_new && seen_count == CHECK_COUNT_OF(seen)) {
            check_that(false, "there are too many variants");
        } else if (is_new) {
            seen[seen_count++] = variant;
            run_suite(suite, &table);
        }
        features = (features - all) & all;
    } while (features != 0);
}

int main(int count, char **arguments) {
    /* The last line printed then names the suite that touched a guard page. */
    setvbuf(stdout, NULL, _IONBF, 0);
    check_selection();
    for (int64_t suite = 0; suite < CHECK_COUNT_OF(suites); suite++) {
        if (is_chosen(suites[suite].name, count, arguments)) {
            run_variants(suite);
        }
    }
    printf("%d failures\n", failure_count);
    return failure_count > 0;
}
