/* The `video` plugin: reads and writes frames of Y4M as RGB. */
#include "video.h"

static ge_status init(ge_registry *registry) {
    static const char *const signatures[] = {"YUV4MPEG2", NULL};
    static const char *const suffixes[] = {".y4m", NULL};
    static const ge_frame_format format = {.name = "y4m",
                                           .signatures = signatures,
                                           .suffixes = suffixes,
                                           .open_source = video_open_source,
                                           .read = video_read_frame,
                                           .open_sink = video_open_sink,
                                           .write = video_write_frame};
    return ge_register_frame_format(registry, &format);
}

GE_PLUGIN(video, "Reads and writes Y4M video.", init);
