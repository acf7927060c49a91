/* The source behind gengine.h's opaque type, which a sink takes its format and rates from. */
#ifndef GE_API_SOURCE_H
#define GE_API_SOURCE_H

#include "formats/file/channel.h"

struct ge_source {
    ge_channel channel;
    ge_port port; /* without its name and default */
    ge_source_info info;
    ge_tensor frame; /* it has data once the source is described */
    bool ended;
};

/* The format of every source and sink of strings. */
extern const ge_frame_format ge_lines_format;

/* Whether the path ends in one of the format's suffixes. */
bool ge_format_has_suffix(const ge_frame_format *format, const char *path);

#endif
