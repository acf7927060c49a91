/* Finds the CPU quota of the process's control groups, of version 1 and 2. */
#include "topology.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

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
    char *text = ge_sysfs_read("%s/%s", folder, self->is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    char *rest = NULL;
    long long quota = strtoll(text ? text : "", &rest, 10); /* "max" and -1 mean none */
    long long period = self->is_unified
                           ? strtoll(rest, NULL, 10)
                           : ge_sysfs_to_number(ge_sysfs_read("%s/cpu.cfs_period_us", folder));
    free(text);
    if (quota > 0 && period > 0 && (quota - 1) / period < self->quota) {
        self->quota = (int32_t)((quota - 1) / period + 1);
    }
}

/* Whether the rest of a path names a group at or below the place where it starts. A group outside
 * the process's cgroup namespace has a path that begins with "/..". */
static bool leads_down(const char *rest) {
    bool leads_up = strcmp(rest, "/..") == 0 || strncmp(rest, "/../", 4) == 0;
    return rest[0] == '\0' || (rest[0] == '/' && !leads_up);
}

/* A mount shows the groups below `top` at `point`. Every group up to there limits the process. */
static void read_mount(hierarchy *self, const char *top, const char *point) {
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(self->path, top, hidden) != 0 || !leads_down(self->path + hidden)) {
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
    char *text = ge_sysfs_read("%s/proc/self/%s", self->root, name);
    for (char *rest = text; rest;) {
        visit(self, strsep(&rest, "\n"));
    }
    free(text);
}

/* mountinfo writes a space, tab, newline or backslash in a path as a backslash and three octal
 * digits. /proc/self/cgroup does not. */
static const char *unescape(char *path) {
    char *to = path;
    for (const char *from = path; *from; to++) {
        if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
            *to = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + (from[3] - '0'));
            from += 4;
        } else {
            *to = *from++;
        }
    }
    *to = '\0';
    return path;
}

/* "id parent device top point options [tags] - type source options" */
static void visit_mount(hierarchy *self, char *line) {
    char *tail = strstr(line, " - ");
    if (!tail) {
        return;
    }
    *tail = '\0';
    tail += 3;
    char *fields[5];
    for (int32_t i = 0; i < 5; i++) {
        fields[i] = strsep(&line, " ");
    }
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    if (fields[4] && (self->is_unified ? strcmp(type, "cgroup2") == 0
                                       : strcmp(type, "cgroup") == 0 && names_cpu(tail))) {
        read_mount(self, unescape(fields[3]), unescape(fields[4]));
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
