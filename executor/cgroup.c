/* Finds the CPU quota of the process's control groups, of version 1 and 2. */
#include "topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One hierarchy that can hold a quota. */
typedef struct hierarchy {
    const char *root;
    bool is_unified;  /* version 2 */
    const char *path; /* of the process's group */
    int32_t quota;
} hierarchy;

static bool names_cpu(char *list) {
    for (const char *word = strsep(&list, ","); word; word = strsep(&list, ",")) {
        if (strcmp(word, "cpu") == 0) {
            return true;
        }
    }
    return false;
}

static void read_quota(hierarchy *self, const char *folder) {
    ge_line line =
        ge_sysfs_read("%s/%s", folder, self->is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest = NULL;
    long long quota = strtoll(line.text, &rest, 10); /* "max" and -1 mean none */
    long long period = strtoll(
        self->is_unified ? rest : ge_sysfs_read("%s/cpu.cfs_period_us", folder).text, NULL, 10);
    if (quota > 0 && period > 0 && (quota - 1) / period < self->quota) {
        self->quota = (int32_t)((quota - 1) / period + 1);
    }
}

/* A mount shows the groups below `top` at `point`. Every group up to there limits the process. */
static void read_mount(hierarchy *self, const char *top, const char *point) {
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(self->path, top, hidden) != 0 ||
        (self->path[hidden] != '/' && self->path[hidden] != '\0')) {
        return;
    }
    char folder[PATH_MAX];
    if (snprintf(folder, sizeof folder, "%s%s%s/", self->root, point, self->path + hidden) >=
        PATH_MAX) {
        return;
    }
    char *below = folder + strlen(self->root) + strlen(point);
    for (char *slash = strrchr(below, '/'); slash; slash = strrchr(below, '/')) {
        *slash = '\0';
        read_quota(self, folder);
    }
}

static void visit_lines(hierarchy *self, const char *name, void (*visit)(hierarchy *, char *)) {
    char line[PATH_MAX];
    snprintf(line, sizeof line, "%s/proc/self/%s", self->root, name);
    FILE *file = fopen(line, "re");
    if (file) {
        while (fgets(line, sizeof line, file)) {
            line[strcspn(line, "\n")] = '\0';
            visit(self, line);
        }
        fclose(file);
    }
}

/* "id parent device top point options [tags] - type source options" */
static void visit_mount(hierarchy *self, char *line) {
    char *tail = strstr(line, " - ");
    if (!tail) {
        return;
    }
    *tail = '\0';
    tail += 3;
    const char *fields[5];
    for (int32_t i = 0; i < 5; i++) {
        fields[i] = strsep(&line, " ");
    }
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (fields[4] && (self->is_unified ? strcmp(type, "cgroup2") == 0
                                       : strcmp(type, "cgroup") == 0 && names_cpu(tail))) {
        read_mount(self, fields[3], fields[4]);
    }
}

/* "id:controllers:path", with no controllers in version 2 */
static void visit_group(hierarchy *self, char *line) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (line) {
        self->is_unified = controllers[0] == '\0';
        self->path = line;
        if (self->is_unified || names_cpu(controllers)) {
            visit_lines(self, "mountinfo", visit_mount);
        }
    }
}

int32_t ge_cgroup_quota(const char *root) {
    hierarchy self = {.root = root, .quota = INT32_MAX};
    visit_lines(&self, "cgroup", visit_group);
    return self.quota;
}
