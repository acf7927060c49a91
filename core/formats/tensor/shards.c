/* Opens weights, which may be sharded: a JSON index then names the file of each tensor. */
#include "tensors.h"

#define INDEX_SUFFIX ".index.json"

static ge_status open_shard(ge_module *module, ge_arena *arena, ge_map *shards, const char *name,
                            ge_weights **shard) {
    *shard = ge_map_get(shards, name);
    if (*shard) {
        return GE_OK;
    }
    *shard = ge_arena_allocate(arena, 1, sizeof **shard);
    if (!*shard || !ge_map_put(shards, arena, name, *shard)) {
        ge_module_fail_memory(module);
        return GE_NO_MEMORY;
    }
    char path[PATH_MAX];
    ge_mapping file = {0};
    GE_TRY(ge_file_resolve(module, name, path));
    GE_TRY(ge_module_open_file(module, path, false, &file));
    return ge_safetensors_open(module, arena, &file, *shard);
}

static ge_status read_index(ge_module *module, ge_arena *arena, const ge_mapping *file,
                            ge_weights *weights) {
    GE_TRY(ge_file_check_kind(module, file));
    ge_location before = module->location;
    module->location = (ge_location){.file = file->path};
    ge_tree root;
    GE_TRY(ge_tree_parse(module, arena, file->bytes, file->size, true, &root));
    const ge_tree *files = ge_tree_find(&root, "weight_map");
    if (!files || files->kind != GE_TREE_MAPPING) {
        return GE_TREE_FAIL(module, &root, "this is no index of weights: it has no 'weight_map'");
    }
    *weights = (ge_weights){.path = file->path};
    ge_map shards = {0};
    for (int32_t i = 0; i < files->count; i++) {
        const ge_tree *tensor = ge_tree_key(files, i);
        const char *name = NULL;
        ge_weights *shard = NULL;
        GE_TRY(ge_tree_text(module, tensor + 1, "a shard's name", &name));
        ge_tree_locate(module, tensor + 1);
        GE_TRY(open_shard(module, arena, &shards, name, &shard));
        ge_weight *weight = ge_map_get(&shard->entries, tensor->text);
        if (!weight) {
            return GE_TREE_FAIL(module, tensor, "'%s' has no tensor '%s'", name, tensor->text);
        }
        if (!ge_map_put(&weights->entries, arena, tensor->text, weight)) {
            return ge_module_fail_memory(module);
        }
    }
    module->location = before;
    return GE_OK;
}

ge_status ge_weights_open(ge_module *module, ge_arena *arena, const char *path, bool is_from_user,
                          ge_weights *weights) {
    char index[PATH_MAX];
    struct stat info;
    if (stat(path, &info) != 0 &&
        snprintf(index, sizeof index, "%s" INDEX_SUFFIX, path) < PATH_MAX &&
        stat(index, &info) == 0) {
        GE_TRY(is_from_user ? GE_OK : ge_file_check_access(module, index, index));
        path = index;
    }
    ge_mapping file = {0};
    GE_TRY(ge_module_open_file(module, path, is_from_user, &file));
    return ge_path_has_suffix(path, ".json") ? read_index(module, arena, &file, weights)
                                             : ge_safetensors_open(module, arena, &file, weights);
}
