/* Packs a block's weights, and chooses the form of its first layer for each shape.
 *
 * Where the input's size is open, the form that a typical size takes is packed at once. The others
 * get room that stays untouched, and are packed when a shape first takes them. */
#include "block.h"
#include "direct.h"
#include "winograd.h"

#include <pthread.h>

/* Up to this many weights, a layer on sequences of any length keeps them in two forms. */
enum { MAX_DOUBLED_WEIGHTS = 1 << 20 };
enum { LARGE_SIDE = 1000, LARGE_BATCH = 64 };

/* Sessions prepare on any thread. */
static pthread_mutex_t late_packing = PTHREAD_MUTEX_INITIALIZER;

typedef struct packing {
    const ge_call *call;
    const cpu_layer *layer;
    const cpu_winograd_variant *variant; /* or NULL */
    int index;
} packing;

static int64_t packed_count(const cpu_block_state *state, const packing *work) {
    return work->variant ? cpu_winograd_packed_count(state->kernels, work->variant, work->layer)
                         : cpu_direct_packed_count(state->kernels, work->layer);
}

/* After the weights comes a float that is 1 if they are all finite. */
static size_t packed_bytes(const cpu_block_state *state, const packing *work) {
    return (packed_count(state, work) + 1) * sizeof(float);
}

static int form_number(const cpu_block_state *state, const packing *work) {
    return work->variant ? CPU_LAYERS + (int)(work->variant - state->kernels->winograd->variants)
                         : work->index;
}

static void fill(void *context, void *memory) {
    const packing *work = context;
    const cpu_block_state *state = work->call->state;
    const void *weights = work->call->in[CPU_WEIGHTS + work->index]->data;
    float *packed = memory;
    int64_t count = packed_count(state, work);
    if (work->variant) {
        packed[count] = cpu_winograd_pack(work->call, state->kernels, work->variant, work->layer,
                                          weights, packed);
        return;
    }
    cpu_direct_pack(work->call, state->kernels, work->layer,
                    work->index == CPU_FIRST && state->block.params.planar, weights, packed);
    packed[count] = state->kernels->reduce->are_finite(1, count, packed, 0);
    if (state->is_rounded[work->index]) {
        cpu_direct_round(state->kernels, work->layer, packed);
    }
}

static void adopt(cpu_block_state *state, const packing *work, const float *packed) {
    cpu_form *form = &state->forms[form_number(state, work)];
    form->packed = packed;
    form->is_finite = packed[packed_count(state, work)] != 0;
}

/* Unless `is_needed`, it only makes room. */
static ge_status add_form(ge_call *call, packing work, bool is_needed) {
    cpu_block_state *state = (cpu_block_state *)call->state;
    int number = form_number(state, &work);
    state->variants |= work.variant ? 1U << (number - CPU_LAYERS) : 0;
    if (!is_needed) {
        state->forms[number].room = ge_call_allocate(call, packed_bytes(state, &work));
        return state->forms[number].room ? GE_OK : GE_NO_MEMORY;
    }
    const float *packed =
        cpu_cached(call, state->kernels, 2 * number + state->is_rounded[work.index],
                   packed_bytes(state, &work), fill, &work);
    if (packed) {
        adopt(state, &work, packed);
    }
    return packed ? GE_OK : GE_NO_MEMORY;
}

/* An open axis along which the kernel has one tap counts as 1, since it may be a sequence's. */
static cpu_layer with_open_sides(cpu_layer layer, int64_t side) {
    layer.down.output = layer.down.output >= 0  ? layer.down.output
                        : layer.down.kernel > 1 ? side
                                                : 1;
    layer.across.output = layer.across.output >= 0  ? layer.across.output
                          : layer.across.kernel > 1 ? side
                                                    : 1;
    return layer;
}

static ge_status add_first_forms(ge_call *call, const cpu_layer *layer) {
    cpu_block_state *state = (cpu_block_state *)call->state;
    const cpu_winograd_kernels *all = state->kernels->winograd;
    int64_t images = ge_dimension(call->in[CPU_IMAGE], 0);
    bool is_open = layer->down.output < 0 || layer->across.output < 0;
    bool is_sequence = is_open && (layer->down.kernel == 1 || layer->across.kernel == 1);
    /* Networks halve an image as they double its channels. */
    cpu_layer typical = with_open_sides(
        *layer, is_sequence ? LARGE_SIDE : ge_max(4096 / ge_max(layer->channels, 64), 8));
    cpu_layer large = with_open_sides(*layer, LARGE_SIDE);
    packing work = {call, layer,
                    cpu_winograd_choose(state->kernels, &typical, ge_max(images, 1), UINT32_MAX),
                    CPU_FIRST};
    if (is_sequence && ge_tensor_count(call->in[CPU_WEIGHTS]) > MAX_DOUBLED_WEIGHTS) {
        work.variant = NULL;
    }
    GE_TRY(add_form(call, work, true));
    if (work.variant && (is_sequence || !state->forms[form_number(state, &work)].is_finite)) {
        return add_form(call, (packing){call, layer, NULL, CPU_FIRST}, true);
    }
    images = images < 0 ? LARGE_BATCH : images;
    const cpu_winograd_variant *first = work.variant;
    const cpu_winograd_variant *for_large =
        cpu_winograd_choose(state->kernels, &large, images, UINT32_MAX);
    state->keeps_weights = !is_sequence && (is_open ? for_large != NULL : for_large != first);
    for (int i = -1; state->keeps_weights && i < all->variant_count; i++) {
        work.variant = i < 0 ? NULL : &all->variants[i];
        if (work.variant != first &&
            (i < 0 || cpu_winograd_choose(state->kernels, &large, images, 1U << i))) {
            GE_TRY(add_form(call, work, false));
        }
    }
    return GE_OK;
}

ge_status cpu_block_pack(ge_call *call, const cpu_block_params *sized, bool is_sized) {
    cpu_block_state *state = (cpu_block_state *)call->state;
    for (int i = 0; i < CPU_LAYERS; i++) {
        const cpu_layer *layer = &sized->layers[i];
        if (layer->kind != CPU_CONV || !call->in[CPU_WEIGHTS + i]->data) {
            continue;
        }
        bool is_planar = sized->planar && i == CPU_FIRST;
        state->is_rounded[i] =
            !call->in[CPU_GATE] && !is_planar && cpu_direct_rounds(call, state->kernels, layer);
        bool may_transform = is_sized && sized->winograd && !is_planar &&
                             !cpu_block_has(sized, CPU_MIDDLE) &&
                             !cpu_direct_is_narrow(state->kernels, layer) &&
                             !(state->is_rounded[i] && state->kernels->rounded->beats_winograd);
        GE_TRY(may_transform ? add_first_forms(call, layer)
                             : add_form(call, (packing){call, layer, NULL, i}, true));
        if (!state->keeps_weights) {
            ge_call_release_input(call, CPU_WEIGHTS + i);
        }
    }
    return GE_OK;
}

static cpu_form form_of(const ge_call *call, packing work) {
    cpu_block_state *state = (cpu_block_state *)call->state;
    cpu_form *form = &state->forms[form_number(state, &work)];
    if (!form->room) {
        return *form;
    }
    pthread_mutex_lock(&late_packing);
    if (!form->packed) {
        fill(&work, form->room);
        adopt(state, &work, form->room);
    }
    cpu_form result = *form;
    pthread_mutex_unlock(&late_packing);
    return result;
}

cpu_form cpu_block_choose(const ge_call *call, const cpu_layer *layer, int64_t images,
                          const cpu_winograd_variant **variant) {
    const cpu_block_state *state = call->state;
    bool has_direct = state->forms[CPU_FIRST].room || state->forms[CPU_FIRST].packed;
    *variant = has_direct || !state->variants
                   ? cpu_winograd_choose(state->kernels, layer, images, state->variants)
                   : &state->kernels->winograd->variants[__builtin_ctz(state->variants)];
    if (*variant) {
        cpu_form form = form_of(call, (packing){call, layer, *variant, CPU_FIRST});
        if (form.is_finite) {
            return form;
        }
    }
    *variant = NULL;
    return form_of(call, (packing){call, layer, NULL, CPU_FIRST});
}
