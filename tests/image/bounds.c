/* The tuned kernels of image.Warp and image.Resize read nothing outside the picture, which lies
 * against a guard page on either side in turn, and agree there with the plain ones. */
#include "support.h"

#include <gengine/kit/base.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ROOM = 1 << 20 };

/* ROOM bytes between two guard pages. */
static uint8_t *guarded_room(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *start = mmap(NULL, ROOM + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cr_assert(start != MAP_FAILED && mprotect(start + page, ROOM, PROT_READ | PROT_WRITE) == 0);
    return start + page;
}

/* `nodes` read `picture`, and perhaps `maps`. */
static void check_nodes(ge_engine *engine, uint8_t *room, ge_type type, const char *nodes,
                        double tolerance) {
    static const float maps[][6] = {{1, 0, 0, 0, 1, 0},
                                    {0.3F, 0, -2, 0, 0.3F, -2},
                                    {-7, 0, 50, 0, 7, -20},
                                    {0.6F, -0.8F, 9, 0.8F, 0.6F, -9},
                                    {0.1F, 0.01F, 0, 0.01F, 0.1F, 0},
                                    {3, 1, -30, -1, 3, 20},
                                    {0, 0, 1e6F, 0, 0, 1e6F},
                                    {5000, 1, 0, 1, 5000, 0}};
    static const int64_t sizes[][2] = {{2, 2}, {2, 8}, {2, 9}, {3, 3}, {9, 37}, {17, 16}, {33, 35}};
    const char *text = test_format("{gengine: 1, inputs: {picture: {type: %s, shape: [h, w, c]}, "
                                   "maps: {type: float32, shape: [n, 2, 3]}}, "
                                   "nodes: [%s], outputs: [y]}",
                                   ge_type_name(type), nodes);
    ge_session *tuned = test_session(test_model(engine, text, 0));
    ge_session *plain = test_session(test_model(engine, text, GE_MODEL_REFERENCE));
    ge_tensor inputs[2] = {{0}, test_tensor(GE_FLOAT32, SHAPE(GE_COUNT_OF(maps), 2, 3), maps)};
    uint64_t seed = 1;
    for (size_t i = 0; i < GE_COUNT_OF(sizes) * 5; i++) {
        ge_tensor *picture = &inputs[0];
        *picture =
            (ge_tensor){NULL, type, 3, {sizes[i / 5][0], sizes[i / 5][1], (int64_t)i % 5 + 1}};
        for (int side = 0; side < 2; side++) {
            picture->data = room + side * (ROOM - ge_tensor_bytes(picture));
            for (int64_t k = 0; k < ge_tensor_count(picture); k++) {
                uint8_t value = (uint8_t)test_random(&seed);
                if (type == GE_UINT8) {
                    ((uint8_t *)picture->data)[k] = value;
                } else {
                    ((float *)picture->data)[k] = value;
                }
            }
            test_assert_close(test_run(tuned, inputs, 2), test_run(plain, inputs, 2), tolerance);
        }
    }
}

static void check_each_isa(const char *nodes, double byte_tolerance) {
    uint8_t *room = guarded_room();
    for (int is_generic = 0; is_generic < 2; is_generic++) {
        setenv("GENGINE_ISA", is_generic ? "generic" : "", 1);
        ge_engine *engine = test_engine(1, NULL);
        check_nodes(engine, room, GE_UINT8, nodes, byte_tolerance);
        check_nodes(engine, room, GE_FLOAT32, nodes, 1e-6);
        test_release();
    }
}

Test(bounds, warp_stays_within_the_picture) {
    static const char *const borders[] = {"constant", "replicate", "reflect", "reflect_101"};
    for (size_t i = 0; i < GE_COUNT_OF(borders); i++) {
        char node[100];
        snprintf(node, sizeof node,
                 "{op: image.Warp, in: [picture, maps], size: [9, 37], border: %s, out: y}",
                 borders[i]);
        check_each_isa(node, 1e-6);
    }
}

Test(bounds, resize_stays_within_the_picture) {
    check_each_isa("{op: image.Resize, in: picture, size: [40, 41], filter: nearest, out: y}", 0);
    check_each_isa("{op: image.Resize, in: picture, size: [40, 7], filter: lanczos, out: y}", 0);
    check_each_isa("{op: image.Resize, in: picture, size: [5, 40], filter: bicubic, out: y}", 0);
}
