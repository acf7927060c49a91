/* Takes what a plugin's init offers: copies it, checks it, and holds it in the plugin's record. */
#include "registry.h"

typedef struct registration {
    ge_registry *registry;
    ge_plugin_record *record;
    ge_error *error;
} registration;

/* The registry's copy of one struct. */
typedef struct registered {
    const ge_plugin_record *plugin;
    const char *item[]; /* which starts with its name */
} registered;

const ge_plugin_record *ge_plugin_of(const void *item) {
    return ((const registered *)item - 1)->plugin;
}

static ge_status lacks(const registration *state, const char *kind, const char *name,
                       const char *what) {
    return GE_FAIL(state->error, GE_INVALID, "%s '%s' needs %s", kind, name, what);
}

static ge_status clashes(const registration *state, const char *kind, const char *name,
                         const char *plugin) {
    return GE_FAIL(state->error, GE_INVALID,
                   "%s '%s' clashes with that of plugin '%s'; rename one or remove one", kind, name,
                   plugin);
}

static ge_status pushed(bool has_room) {
    return has_room ? GE_OK : GE_NO_MEMORY;
}

/* Replaces the plugin's struct, which may be an older and shorter one, by a whole copy. */
static ge_status copy_more_phases(const registration *state, const char *name,
                                  const ge_more_phases **more) {
    const ge_more_phases *given = *more;
    if (!given) {
        return GE_OK;
    }
    if (given->size < sizeof given->size || given->size > sizeof *given) {
        return lacks(state, "kernel", name, "the size of ge_more_phases in more->size");
    }
    void *copy = ge_arena_allocate(&state->registry->arena, 1, sizeof *given);
    *more = copy ? memcpy(copy, given, given->size) : NULL;
    return pushed(copy);
}

static ge_status check_op_is_new(const registration *state, const ge_op *op) {
    const ge_schema *rival = ge_registry_find_op(state->registry, op->name, op->since);
    if (rival && (rival->op.since == op->since || rival->builtin != GE_BUILTIN_NONE)) {
        return clashes(state, "op", op->name, rival->plugin);
    }
    for (int32_t i = 0; i < state->record->ops.count; i++) {
        const ge_op *earlier = &state->record->ops.items[i]->op;
        if (earlier->since == op->since && earlier->name[0] == op->name[0] &&
            strcmp(earlier->name, op->name) == 0) {
            return clashes(state, "op", op->name, state->record->name);
        }
    }
    return GE_OK;
}

static ge_status take_op(const registration *state, void *item) {
    ge_schema *schema = item;
    ge_op *op = &schema->op;
    op->since = op->since > 0 ? op->since : 1;
    schema->has_effects = op->flags & GE_OP_IMPURE;
    op->flags |= op->flags & GE_OP_RANDOM ? GE_OP_IMPURE : 0;
    schema->plugin = state->record->name;
    schema->known_types = ge_types_of_abi(GE_ABI_VERSION) & ~state->record->newer_types;
    bool is_builtin = state->record == state->registry->plugins.items[0];
    schema->builtin = is_builtin ? GE_BUILTIN_PARTIAL + state->record->ops.count : GE_BUILTIN_NONE;
    GE_TRY(check_op_is_new(state, op));
    if (!op->kernel.run && !op->expand && schema->builtin == GE_BUILTIN_NONE) {
        return lacks(state, "op", op->name, "a kernel.run or an expand");
    }
    ge_arena *arena = &state->registry->arena;
    GE_TRY(copy_more_phases(state, op->name, &op->more));
    GE_TRY(ge_schema_parse(schema, arena, state->error));
    return pushed(GE_PUSH(arena, &state->record->ops, schema));
}

static ge_status take_kernel(const registration *state, void *item) {
    ge_kernel *kernel = item;
    if (!kernel->op || !kernel->phases.run) {
        return lacks(state, "kernel", kernel->name, "an op and a phases.run");
    }
    GE_TRY(copy_more_phases(state, kernel->name, &kernel->more));
    return pushed(GE_PUSH(&state->registry->arena, &state->record->kernels, kernel));
}

static ge_status take_rewrite(const registration *state, void *item) {
    ge_rewrite *rewrite = item;
    if (!rewrite->apply) {
        return lacks(state, "rewrite", rewrite->name, "an apply");
    }
    if (rewrite->stage < GE_STAGE_QUANTIZED && rewrite->stage != GE_STAGE_CONVERT) {
        rewrite->stage = rewrite->stage > GE_STAGE_LOWER ? GE_STAGE_SIMPLIFY : GE_STAGE_LOWER;
    }
    return pushed(GE_PUSH(&state->registry->arena, &state->record->rewrites, rewrite));
}

static ge_status take_importer(const registration *state, void *item) {
    const ge_importer *importer = item;
    if (!importer->recognize || !importer->import ||
        !importer->tensor_suffix != !importer->import_tensor) {
        return lacks(state, "importer", importer->name,
                     "a recognize, an import, and both or neither of the tensor fields");
    }
    return pushed(GE_PUSH(&state->registry->arena, &state->record->importers, importer));
}

static ge_status take_tensor_reader(const registration *state, void *item) {
    const ge_tensor_reader *reader = item;
    if (!reader->recognize || !reader->read) {
        return lacks(state, "tensor reader", reader->name, "a recognize and a read");
    }
    return pushed(GE_PUSH(&state->registry->arena, &state->record->tensor_readers, reader));
}

static ge_status take_frame_format(const registration *state, void *item) {
    const ge_frame_format *format = item;
    if (!format->open_source != !format->read || !format->open_sink != !format->write) {
        return lacks(state, "frame format", format->name, "an open for each read and write");
    }
    return pushed(GE_PUSH(&state->registry->arena, &state->record->frame_formats, format));
}

static ge_status take_delegate(const registration *state, void *item) {
    const ge_delegate *delegate = item;
    if (!delegate->refuse || !delegate->prepare || !delegate->execute) {
        return lacks(state, "delegate", delegate->name, "a refuse, a prepare and an execute");
    }
    if (delegate->init && delegate->start) {
        return lacks(state, "delegate", delegate->name, "an init or a start, but not both");
    }
    for (int32_t i = 0; i < state->registry->plugins.count; i++) {
        const ge_plugin_record *other = state->registry->plugins.items[i];
        for (int32_t j = 0; j < other->delegates.count; j++) {
            if (strcmp(other->delegates.items[j]->name, delegate->name) == 0) {
                return clashes(state, "delegate", delegate->name, other->name);
            }
        }
    }
    return pushed(GE_PUSH(&state->registry->arena, &state->record->delegates, delegate));
}

/* A ge_schema starts with its ge_op. */
static const struct {
    size_t size, room;
    ge_status (*take)(const registration *, void *);
} kinds[] = {
    [GE_OFFER_OP] = {sizeof(ge_op), sizeof(ge_schema), take_op},
    [GE_OFFER_KERNEL] = {sizeof(ge_kernel), sizeof(ge_kernel), take_kernel},
    [GE_OFFER_REWRITE] = {sizeof(ge_rewrite), sizeof(ge_rewrite), take_rewrite},
    [GE_OFFER_IMPORTER] = {sizeof(ge_importer), sizeof(ge_importer), take_importer},
    [GE_OFFER_DELEGATE] = {sizeof(ge_delegate), sizeof(ge_delegate), take_delegate},
    [GE_OFFER_TENSOR_READER] = {sizeof(ge_tensor_reader), sizeof(ge_tensor_reader),
                                take_tensor_reader},
    [GE_OFFER_FRAME_FORMAT] = {sizeof(ge_frame_format), sizeof(ge_frame_format), take_frame_format},
};

static ge_status take_all(const registration *state, ge_offer offer, const char *items,
                          size_t count, size_t item_size) {
    if (offer < GE_OFFER_OP || offer > GE_OFFER_FRAME_FORMAT || item_size > kinds[offer].size) {
        return GE_FAIL(state->error, GE_UNSUPPORTED, "it needs a newer gengine");
    }
    for (size_t i = 0; i < count; i++) {
        registered *copy =
            ge_arena_allocate(&state->registry->arena, 1, sizeof *copy + kinds[offer].room);
        if (!copy) {
            return GE_NO_MEMORY;
        }
        copy->plugin = state->record;
        memcpy(copy->item, items + i * item_size, item_size);
        if (!*copy->item || !**copy->item) {
            return GE_FAIL(state->error, GE_INVALID, "it registers something without a name");
        }
        GE_TRY(kinds[offer].take(state, copy->item));
    }
    return GE_OK;
}

ge_status ge_registry_offer(ge_registry *registry, ge_offer offer, const void *items, size_t count,
                            size_t item_size) {
    registration state = {registry, registry->loading, registry->loading_error};
    if (!state.record) {
        return GE_INVALID;
    }
    if (state.error->status == GE_OK) {
        state.error->status = take_all(&state, offer, items, count, item_size);
    }
    return state.error->status;
}
