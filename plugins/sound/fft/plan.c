/* Plans the transforms that work on a signal in each lane. */
#include "fft.h"

#include <math.h>

sound_complex sound_root(int64_t power, int64_t length) {
    int64_t quarters = (4 * power + length / 2) / length;
    double angle = M_PI_2 * (double)(4 * power - quarters * length) / (double)length;
    float c = (float)cos(angle), s = (float)sin(angle);
    const sound_complex turned[] = {{c, -s}, {-s, -c}, {-c, s}, {s, c}};
    return turned[quarters % 4];
}

sound_complex sound_chirp(int64_t index, int64_t length) {
    return sound_root(index * index % (2 * length), 2 * length);
}

int64_t sound_convolution_length(int64_t length, int64_t unit) {
    int64_t least = 2 * length - 1, best = INT64_MAX;
    for (int64_t fives = unit; fives < best; fives *= 5) {
        for (int64_t threes = fives; threes < best; threes *= 3) {
            int64_t size = threes;
            while (size < least) {
                size *= 2;
            }
            best = ge_min(best, size);
        }
    }
    return best;
}

/* False if a prime factor is too large. The odd ones come first, so that the middle bin of a real
 * signal is exactly real. The fixed-point transform relies on a 2 coming before the 4s. */
static bool choose_radices(sound_fft *fft) {
    int32_t done = 1;
    while (done < fft->length) {
        int32_t rest = fft->length / done, twos = __builtin_ctz(rest);
        int32_t radix = rest >> twos > 1 ? 3 : twos % 2 ? 2 : 4;
        while (rest % radix && radix <= SOUND_LARGEST_RADIX) {
            radix += 2;
        }
        if (radix > SOUND_LARGEST_RADIX) {
            return false;
        }
        fft->passes[fft->pass_count++] = (sound_pass){.radix = radix, .done = done};
        done *= radix;
    }
    return true;
}

/* Also extends the digit-reversed `order` from `done` numbers to `radix` times as many. */
static ge_status plan_pass(ge_call *call, sound_pass *pass, int32_t *order) {
    int64_t radix = pass->radix, done = pass->done;
    sound_complex *next = ge_call_allocate(call, (radix + done * (radix - 1)) * sizeof *next);
    if (!next) {
        return GE_NO_MEMORY;
    }
    pass->roots = next;
    for (int64_t part = 0; part < radix; part++) {
        *next++ = sound_root(part, radix);
    }
    pass->twiddles = next;
    for (int64_t bin = 0; bin < done; bin++) {
        for (int64_t part = 1; part < radix; part++) {
            *next++ = sound_root(bin * part, radix * done);
        }
    }
    for (int64_t i = radix * done - 1; i >= 0; i--) {
        order[i] = (int32_t)(order[i / radix] + i % radix * done);
    }
    return GE_OK;
}

static ge_status plan_bluestein(ge_call *call, const sound_kernels *kernels, sound_fft *fft) {
    int64_t length = fft->length, size = sound_convolution_length(length, 4);
    sound_transform *padded = ge_call_allocate(call, sizeof *padded);
    GE_TRY(padded ? sound_plan_transform(call, kernels, SOUND_COMPLEX, size, padded)
                  : GE_NO_MEMORY);
    sound_complex *chirp = ge_call_allocate(call, (length + size) * sizeof *chirp);
    void *work = ge_call_allocate(call, 2 * size * SOUND_VECTOR_BYTES);
    if (!chirp || !work) {
        return GE_NO_MEMORY;
    }
    sound_complex *response = chirp + length;
    for (int64_t i = 0; i < length; i++) {
        chirp[i] = sound_chirp(i, length);
        response[i] = (sound_complex){chirp[i].real, -chirp[i].imaginary};
        response[(size - i) % size] = response[i];
    }
    float *rows[SOUND_MOST_LANES];
    sound_point_rows(rows, &response->real, 0, 0, 1);
    kernels->load(padded, (const float *const *)rows, 2 * size, NULL, work);
    kernels->transform(padded, work);
    kernels->scale(work, 2 * size, NULL, 1 / (float)size);
    kernels->scatter(work, 2 * size, rows);
    fft->room = (int32_t)size;
    fft->padded = &padded->fft;
    fft->chirp = chirp;
    fft->response = response;
    return GE_OK;
}

static ge_status plan_fft(ge_call *call, const sound_kernels *kernels, int32_t length,
                          sound_fft *fft) {
    int32_t *order = ge_call_allocate(call, length * sizeof *order);
    /* One more, for the last bin of a real transform. */
    *fft = (sound_fft){.length = length, .room = length + 1, .order = order};
    if (!order) {
        return GE_NO_MEMORY;
    }
    if (!choose_radices(fft)) {
        for (int32_t i = 0; i < length; i++) {
            order[i] = i;
        }
        return plan_bluestein(call, kernels, fft);
    }
    for (int32_t i = 0; i < fft->pass_count; i++) {
        GE_TRY(plan_pass(call, &fft->passes[i], order));
    }
    return GE_OK;
}

static int32_t slot_of(const sound_transform *plan, int32_t index) {
    const sound_fft *fft = &plan->fft;
    int32_t length = plan->length, number = index / 2, part = index % 2;
    if (plan->direction == SOUND_REAL_INVERSE) {
        return 2 * fft->room + index; /* the spare line */
    }
    if (plan->direction == SOUND_REAL && length % 2) {
        number = index % length;
        part = index / length;
    } else if (plan->direction == SOUND_COMPLEX_INVERSE) {
        number = (length - number) % length; /* the inverse is the transform of the reverse */
    }
    return 2 * fft->order[number] + part;
}

ge_status sound_plan_transform(ge_call *call, const sound_kernels *kernels,
                               sound_direction direction, int64_t length, sound_transform *plan) {
    bool is_halved = direction >= SOUND_REAL && length % 2 == 0;
    *plan = (sound_transform){.direction = direction, .length = (int32_t)length};
    GE_TRY(plan_fft(call, kernels, (int32_t)(is_halved ? length / 2 : length), &plan->fft));
    plan->slot_count = 2 * (direction == SOUND_REAL_INVERSE ? length / 2 + 1 : plan->fft.length);
    int64_t root_count = is_halved ? length / 4 + 1 : 1;
    int32_t *slots = ge_call_allocate(call, plan->slot_count * sizeof *slots);
    sound_complex *roots = ge_call_allocate(call, root_count * sizeof *roots);
    if (!slots || !roots) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < plan->slot_count; i++) {
        slots[i] = slot_of(plan, i);
    }
    for (int64_t i = 0; i < root_count; i++) {
        roots[i] = sound_root(i, length);
    }
    plan->slots = slots;
    plan->roots = roots;
    plan->work_bytes = 4 * (size_t)plan->fft.room * SOUND_VECTOR_BYTES;
    plan->cost_ns = 20 + plan->fft.room * log2(plan->fft.room) * (plan->fft.padded ? 2 : 1);
    return GE_OK;
}
