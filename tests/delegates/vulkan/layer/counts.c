/* Reads the settings, keeps the counts, and picks the call that fails. */
#include "mock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_COUNTS = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *name;
    int64_t value;
} counts[MOST_COUNTS];
static const char *first_failure = "";

int64_t mock_setting(const char *name) {
    char variable[64];
    snprintf(variable, sizeof variable, "VULKAN_MOCK_%s", name);
    const char *text = getenv(variable);
    return text ? strtoll(text, NULL, 10) : 0;
}

static int64_t *find_count(const char *name) {
    for (int i = 0; i < MOST_COUNTS; i++) {
        if (!counts[i].name || strcmp(counts[i].name, name) == 0) {
            counts[i].name = name;
            return &counts[i].value;
        }
    }
    abort();
}

int64_t mock_count(const char *name, int64_t amount) {
    pthread_mutex_lock(&lock);
    int64_t sum = *find_count(name) += amount;
    pthread_mutex_unlock(&lock);
    return sum;
}

void mock_peak(const char *name, int64_t value) {
    pthread_mutex_lock(&lock);
    int64_t *peak = find_count(name);
    *peak = value > *peak ? value : *peak;
    pthread_mutex_unlock(&lock);
}

bool mock_fails(const char *name) {
    mock_count(name, 1);
    int64_t number = mock_count("fallible calls", 1);
    int64_t first = mock_setting("FAIL");
    if (number == first) {
        first_failure = name;
        return true;
    }
    if (strcmp(name, "CreateShaderModule") == 0 && mock_setting("NO_SHADERS")) {
        return true;
    }
    bool creates = strncmp(name, "Create", 6) == 0 || strncmp(name, "Allocate", 8) == 0;
    return first && number > first && creates && mock_setting("KEEP_FAILING");
}

/* The library is linked to stay loaded, so this runs once, after the last instance. */
__attribute__((destructor)) static void write_report(void) {
    const char *path = getenv("VULKAN_MOCK_REPORT");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file) {
        return;
    }
    fprintf(file, "{\"failed\": \"%s\"", first_failure);
    for (int i = 0; i < MOST_COUNTS && counts[i].name; i++) {
        fprintf(file, ", \"%s\": %lld", counts[i].name, (long long)counts[i].value);
    }
    fputs("}\n", file);
    fclose(file);
}
