/* Turns the planner's buffers into the plan's storages. */
#include "planner.h"

#define LOCAL_ALIGNMENT 16

/* Task scratch has a place of its own, so that each thread's stays in that thread's cache. */
static void size_arena(const ge_planner *self, ge_storage *arena) {
    ge_plan *plan = self->plan;
    plan->task_scratch_stride = ge_size_align(self->task_scratch_bytes, GE_ALIGNMENT);
    arena->kind = GE_STORAGE_ARENA;
    arena->bytes = ge_size_add_times(plan->task_scratch, plan->task_scratch_stride, self->threads);
}

static void assign_storage(ge_plan *plan, ge_buffer *root) {
    if (root->kind == GE_STORAGE_LOCAL) {
        root->storage = GE_LOCAL;
        root->offset = plan->storages[GE_LOCAL].bytes;
        plan->storages[GE_LOCAL].bytes += ge_size_align(root->bytes, LOCAL_ALIGNMENT);
    } else if (root->kind == GE_STORAGE_ARENA) {
        root->storage = GE_ARENA;
    } else {
        root->storage = plan->storage_count++;
        plan->storages[root->storage] = (ge_storage){
            .kind = root->kind, .output = root->output, .reads = root->reads, .bytes = root->bytes};
    }
}

void ge_planner_make_storages(ge_planner *self) {
    ge_plan *plan = self->plan;
    size_t count = GE_FIXED_STORAGES;
    for (int32_t slot = 0; slot < plan->slot_count; slot++) {
        count += self->buffers[slot].parent == slot && self->buffers[slot].kind > GE_STORAGE_ARENA;
    }
    plan->storages = ge_planner_allocate(self, count, sizeof *plan->storages);
    plan->slot_storages = ge_planner_allocate(self, plan->slot_count, sizeof *plan->slot_storages);
    plan->local_bytes = ge_planner_allocate(self, plan->slot_count, sizeof *plan->local_bytes);
    ge_member *members = ge_planner_allocate(self, plan->slot_count, sizeof *members);
    if (self->lacks_memory) {
        return;
    }
    size_arena(self, &plan->storages[GE_ARENA]);
    plan->storage_count = GE_FIXED_STORAGES;
    for (int32_t slot = 0; slot < plan->slot_count; slot++) {
        if (self->buffers[slot].parent == slot) {
            assign_storage(plan, &self->buffers[slot]);
        }
    }
    size_t offset = 0;
    for (int32_t slot = 0; slot < plan->slot_count; slot++) {
        plan->slot_storages[slot] = ge_planner_root(self, slot, &offset)->storage;
        plan->storages[plan->slot_storages[slot]].member_count++;
    }
    for (int32_t i = 0; i < plan->storage_count; i++) {
        plan->storages[i].members = members;
        members += plan->storages[i].member_count;
        plan->storages[i].member_count = 0;
    }
    for (int32_t slot = 0; slot < plan->slot_count; slot++) {
        const ge_buffer *root = ge_planner_root(self, slot, &offset);
        ge_storage *storage = &plan->storages[root->storage];
        size_t bytes = self->buffers[slot].bytes;
        offset += root->offset;
        assert(ge_size_add(offset, bytes) <= storage->bytes);
        assert(bytes == 0 || offset % ge_type_size(plan->tensors[slot].type) == 0);
        assert(root->storage != GE_LOCAL || bytes <= GE_SMALL_BYTES);
        storage->members[storage->member_count++] = (ge_member){slot, offset};
        plan->local_bytes[slot] = root->storage == GE_LOCAL ? bytes : 0;
    }
}
