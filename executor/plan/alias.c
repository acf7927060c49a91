/* Gives each value a buffer, and aliases buffers where a kernel asks for it and it is safe. */
#include "planner.h"

ge_buffer *ge_planner_root(ge_planner *self, int32_t buffer, size_t *offset) {
    ge_buffer *at = &self->buffers[buffer];
    *offset = 0;
    while (at != &self->buffers[at->parent]) {
        const ge_buffer *parent = &self->buffers[at->parent];
        if (parent->parent != at->parent) { /* halves the path */
            at->offset += parent->offset;
            at->parent = parent->parent;
        }
        *offset += at->offset;
        at = &self->buffers[at->parent];
    }
    return at;
}

static ge_storage_kind first_kind(const ge_plan *plan, int32_t slot, const ge_step *producer) {
    const ge_tensor *tensor = &plan->tensors[slot];
    bool is_small = ge_tensor_count(tensor) >= 0 && ge_tensor_bytes(tensor) <= GE_SMALL_BYTES;
    /* The main graph's kernels read the caller's own memory, and the state, however small. */
    if (!producer || producer->kind == GE_STEP_READ_STATE) {
        return is_small && plan->graph->index > 0 ? GE_STORAGE_LOCAL : GE_STORAGE_INPUT;
    }
    if (producer->kind == GE_STEP_PLAIN) {
        return GE_STORAGE_ARENA;
    }
    return producer->kind == GE_STEP_CALL && is_small ? GE_STORAGE_LOCAL : GE_STORAGE_DYNAMIC;
}

static void start_buffer(ge_planner *self, int32_t index, int32_t step, ge_storage_kind kind,
                         size_t bytes) {
    self->buffers[index] = (ge_buffer){.parent = index,
                                       .producer = step,
                                       .bytes = bytes,
                                       .kind = kind,
                                       .output = -1,
                                       .first_use = step,
                                       .last_use = step};
}

static void add_read(ge_buffer *buffer, bool escapes) {
    buffer->reads_left = ++buffer->reads;
    buffer->escapes |= escapes;
}

static void make_buffers(ge_planner *self) {
    const ge_plan *plan = self->plan;
    for (int32_t slot = 0; slot < plan->graph->inputs.count; slot++) {
        start_buffer(self, slot, -1, first_kind(plan, slot, NULL),
                     ge_tensor_bytes(&plan->tensors[slot]));
    }
    self->buffer_count = plan->slot_count;
    for (int32_t s = 0; s < plan->step_count + plan->has_tail; s++) {
        const ge_step *step = &plan->steps[s];
        bool is_tail = s == plan->step_count;
        for (int32_t i = step->inputs; i < step->outputs + step->out_count; i++) {
            int32_t slot = plan->operand_slots[i];
            if (slot >= 0 && i < step->outputs) {
                add_read(&self->buffers[slot], is_tail);
            } else if (slot >= 0 && is_tail) { /* the callee delivers these to the caller */
                start_buffer(self, slot, s, GE_STORAGE_LOCAL, 0);
            } else if (slot >= 0) {
                start_buffer(self, slot, s, first_kind(plan, slot, step),
                             ge_tensor_bytes(&plan->tensors[slot]));
            }
        }
        ge_step_info *info = &self->infos[s];
        info->scratch = info->scratch_bytes > 0 ? self->buffer_count++ : -1;
        if (info->scratch >= 0) {
            start_buffer(self, info->scratch, s, GE_STORAGE_ARENA, info->scratch_bytes);
        }
    }
    for (int32_t i = plan->graph->outputs.count - 1; i >= 0; i--) {
        int32_t slot = plan->operand_slots[plan->results + i];
        if (slot >= 0) {
            add_read(&self->buffers[slot], true);
            self->buffers[slot].output = i;
        }
    }
}

static void splice(ge_planner *self, ge_step_list *list, ge_step_list more) {
    if (list->count == 0) {
        *list = more;
    } else if (more.count > 0) {
        self->entries.items[list->last].next = more.first;
        *list = (ge_step_list){list->first, more.last, list->count + more.count};
    }
}

static void join(ge_planner *self, ge_buffer *root, ge_buffer *child, size_t offset) {
    assert(root != child && offset + child->bytes <= root->bytes);
    assert(child->kind == GE_STORAGE_ARENA); /* no other memory can move */
    child->parent = root->parent;
    child->offset = offset;
    root->reads += child->reads;
    root->reads_left += child->reads_left;
    root->first_use = (int32_t)ge_min(root->first_use, child->first_use);
    if (child->escapes && !root->escapes && root->kind == GE_STORAGE_ARENA) {
        root->escapes = true;
        root->output = child->output;
    }
    splice(self, &root->first_writers, child->first_writers);
    splice(self, &root->users, child->users);
}

/* Whether the step is the last to read the buffer, and reads it only through inputs that it may
 * overwrite and that start at `offset`. */
static bool may_overwrite(ge_planner *self, int32_t s, const ge_alias_request *wanted,
                          const ge_buffer *root, size_t offset) {
    const ge_step_info *info = &self->infos[s];
    const int32_t *slots = &self->plan->operand_slots[self->plan->steps[s].inputs];
    int32_t reads = 0;
    int32_t last_input = -1;
    for (int32_t i = 0; i < info->alias_count; i++) {
        const ge_alias_request *other = &info->aliases[i];
        size_t start = 0;
        if (other->kind == GE_ALIAS_IN_PLACE && other->output == wanted->output &&
            other->input > last_input && slots[other->input] >= 0 &&
            ge_planner_root(self, slots[other->input], &start) == root && start == offset) {
            last_input = other->input;
            reads++;
        }
    }
    return reads == root->reads_left && ge_planner_is_done_with(self, root, s);
}

/* Joins the two buffers of a request, if that is safe and of use. */
static bool try_alias(ge_planner *self, int32_t s, const ge_alias_request *request) {
    const ge_plan *plan = self->plan;
    int32_t in = plan->operand_slots[plan->steps[s].inputs + request->input];
    int32_t out = plan->operand_slots[plan->steps[s].outputs + request->output];
    ge_buffer *output = &self->buffers[out];
    size_t item = ge_type_size(plan->tensors[out].type);
    if (in < 0 || output->parent != out || output->bytes == 0 || request->offset % item != 0 ||
        ge_type_size(plan->tensors[in].type) != item) {
        return false;
    }
    size_t offset = 0;
    ge_buffer *root = ge_planner_root(self, in, &offset);
    bool is_movable = root != output && root->kind == GE_STORAGE_ARENA && !root->escapes;
    if (request->kind == GE_ALIAS_PART) {
        if (!is_movable || self->buffers[in].bytes != root->bytes) {
            return false;
        }
        join(self, output, root, request->offset);
        return true;
    }
    /* A value that escapes takes its whole buffer along, so it should be all of it. */
    bool can_escape =
        root->kind != GE_STORAGE_ARENA || (is_movable && output->bytes == root->bytes);
    if (output->first_use != s || (output->escapes && !can_escape)) {
        return false;
    }
    if (request->kind == GE_ALIAS_IN_PLACE) {
        if (!is_movable || root->bytes <= GE_SMALL_BYTES || output->bytes < root->bytes / 2 ||
            !may_overwrite(self, s, request, root, offset)) {
            return false;
        }
        root->users = (ge_step_list){0}; /* they all precede this step, which stands for them */
    }
    join(self, root, output, offset + request->offset);
    return true;
}

/* Tries a step's requests. Returns whether the aliases leave its kernel nothing to do. */
static bool alias_step(ge_planner *self, int32_t s) {
    const ge_plan *plan = self->plan;
    const ge_step *step = &plan->steps[s];
    const ge_step_info *info = &self->infos[s];
    size_t covered = 0;
    for (int32_t i = 0; i < info->alias_count; i++) {
        const ge_alias_request *request = &info->aliases[i];
        if (!try_alias(self, s, request)) {
            continue;
        }
        if (request->kind == GE_ALIAS_IN_PLACE) {
            return false;
        }
        covered += ge_tensor_bytes(
            plan->operands[request->kind == GE_ALIAS_VIEW ? step->outputs + request->output
                                                          : step->inputs + request->input]);
    }
    size_t total = 0;
    for (int32_t i = step->outputs; covered > 0 && i < step->outputs + step->out_count; i++) {
        total += plan->operands[i] ? ge_tensor_bytes(plan->operands[i]) : 0;
    }
    return covered > 0 && covered == total;
}

static void note_use(ge_planner *self, int32_t s, int32_t buffer, bool is_read) {
    size_t offset = 0;
    ge_buffer *root = ge_planner_root(self, buffer, &offset);
    root->reads_left -= is_read;
    assert(root->reads_left >= 0 && root->first_use <= s);
    root->last_use = s;
    if (is_read && root->kind == GE_STORAGE_DYNAMIC) {
        ge_step *step = &self->plan->steps[s];
        step->reads_dynamic = true;
        step->kind = step->kind == GE_STEP_PLAIN ? GE_STEP_RELEASING : step->kind;
    }
    if (self->ancestry && root->kind == GE_STORAGE_ARENA) {
        ge_planner_append(self, &root->users, s);
        if (!is_read && root == &self->buffers[buffer]) {
            ge_planner_append(self, &root->first_writers, s);
        }
    }
}

/* The main graph's results go straight to the caller's buffers, however small they are. */
static void finalize_kind(const ge_plan *plan, ge_buffer *root) {
    bool is_small = root->bytes <= GE_SMALL_BYTES;
    if (root->escapes && (!is_small || (root->output >= 0 && plan->graph->index == 0))) {
        root->kind = GE_STORAGE_ESCAPING;
    } else if (is_small) {
        root->kind = GE_STORAGE_LOCAL;
    }
}

void ge_planner_alias(ge_planner *self) {
    ge_plan *plan = self->plan;
    size_t most = (size_t)plan->slot_count;
    for (int32_t s = 0; s < plan->step_count; s++) {
        most += self->infos[s].scratch_bytes > 0;
    }
    self->buffers = ge_planner_temporary(self, most, sizeof *self->buffers);
    if (!self->buffers) {
        return;
    }
    make_buffers(self);
    if (self->threads > 1) {
        ge_planner_find_ancestors(self);
    }
    for (int32_t s = 0; !self->lacks_memory && s < plan->step_count; s++) {
        ge_step *step = &plan->steps[s];
        if (alias_step(self, s)) {
            step->run = NULL;
        }
        for (int32_t i = step->inputs; i < step->outputs + step->out_count; i++) {
            if (plan->operand_slots[i] >= 0) {
                note_use(self, s, plan->operand_slots[i], i < step->outputs);
            }
        }
        if (self->infos[s].scratch >= 0) {
            note_use(self, s, self->infos[s].scratch, false);
        }
    }
    for (int32_t i = 0; i < plan->slot_count; i++) {
        if (self->buffers[i].parent == i && self->buffers[i].kind == GE_STORAGE_ARENA) {
            finalize_kind(plan, &self->buffers[i]);
        }
    }
}
