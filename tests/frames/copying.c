/* Copies a source to a sink in each format, with every allocation counted and failed in turn. */
#include "allocator.h"
#include "frames.h"

TestSuite(copying, .init = need_plugins, .timeout = PATIENCE);

static counting_allocator allocator;

static ge_status copy(ge_engine *engine, const char *from, const char *to, const ge_port *port,
                      ge_error *error) {
    ge_source *source = NULL;
    ge_sink *sink = NULL;
    ge_status status = ge_source_create(engine, from, port, &source, error);
    status = status == GE_OK ? ge_source_describe(source, NULL, error) : status;
    status = status == GE_OK ? ge_sink_create(engine, to, port, source, &sink, error) : status;
    for (int count = 0; status == GE_OK; count++) {
        size_t before = allocator.requests;
        const ge_tensor *frame = NULL;
        int64_t padding = 0;
        status = ge_source_read(source, &frame, &padding, error);
        if (!frame) {
            break;
        }
        status = ge_sink_write(sink, frame, padding, error);
        cr_assert(count == 0 || allocator.requests == before, "frame %d allocates", count);
    }
    status = status == GE_OK ? ge_sink_close(sink, error) : status;
    ge_sink_destroy(sink);
    ge_source_destroy(source);
    return status;
}

static ge_status copy_bytes(ge_engine *engine, bool is_piped, const char *bytes, size_t size,
                            const char *to, const ge_port *port, ge_error *error) {
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    cr_assert_eq(write(ends[1], bytes, size), (ssize_t)size);
    close(ends[1]);
    const char *from =
        is_piped ? test_format("/dev/fd/%d", ends[0]) : test_write_file("in", bytes, size);
    ge_status status = copy(engine, from, to, port, error);
    close(ends[0]);
    return status;
}

/* The bytes are as the sink writes them, so the copy must equal them. */
static void sweep(const char *name, const char *bytes, size_t size, ge_port port) {
    ge_error error;
    ge_engine *engine = NULL;
    ge_engine_options options = {.size = sizeof options,
                                 .threads = 1,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .allocator = counting_hook(&allocator)};
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    const char *to = test_temporary_path(name);
    size_t before = allocator.bytes;
    for (int is_piped = 0; is_piped < 2; is_piped++) {
        ge_status status = GE_NO_MEMORY;
        for (size_t turn = 0; status != GE_OK; turn++) {
            test_write_file(name, BYTES("older"));
            allocator.refuse_from = allocator.requests + turn;
            allocator.refuse_to = allocator.refuse_from + 1;
            status = copy_bytes(engine, is_piped, bytes, size, to, &port, &error);
            cr_assert_eq(allocator.bytes, before);
            cr_assert_eq(status == GE_OK, allocator.requests <= allocator.refuse_from);
            if (status != GE_OK) {
                cr_assert_eq(status, GE_NO_MEMORY, "%s", error.message);
                ASSERT_CONTAINS(error.message, "memory");
                assert_file(to, BYTES("older"));
            }
        }
        assert_file(to, bytes, size);
    }
    ge_engine_destroy(engine);
}

Test(copying, raw) {
    sweep("out", BYTES("123456"), port_of(GE_INT16, SCALAR));
}

Test(copying, wav) {
    char bytes[] = WAV_HEADER "abcdefghij";
    memcpy(bytes + 4, &(uint32_t){46}, 4);
    memcpy(bytes + 40, &(uint32_t){10}, 4);
    sweep("out.wav", BYTES(bytes), port_of(GE_FLOAT32, SHAPE(1, 2)));
}

Test(copying, y4m) {
    sweep("out.y4m",
          BYTES("YUV4MPEG2 W1 H1 F24:1 Ip A1:1 C444 XCOLORRANGE=LIMITED\n"
                "FRAME\n\x10\x80\x80"
                "FRAME\n\xeb\x80\x80"),
          port_of(GE_UINT8, SHAPE(1, GE_UNKNOWN, GE_UNKNOWN, 3)));
}
