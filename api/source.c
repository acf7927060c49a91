/* Sources: finds the format of a file or a pipe, and reads its frames. */
#include "source.h"

#include "objects.h"

#include <errno.h>
#include <fcntl.h>

enum { MOST_SNIFFED = 32 };

GE_ONCE static ge_status open_raw(ge_io *io, const ge_port *port, ge_source_info *info) {
    int64_t bytes = (int64_t)ge_tensor_bytes(&port->tensor);
    if (bytes == 0) {
        return ge_channel_fail(
            (ge_channel *)io, GE_INVALID,
            "raw frames need an input whose shape is fixed; give one with --shape");
    }
    info->frames = io->length < 0 ? GE_UNKNOWN : ge_ceil_div(io->length, bytes);
    return GE_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is ge_frame_format's */
static ge_status read_raw(ge_io *io, void *data, int64_t *padding, bool *ended) {
    (void)padding;
    const ge_tensor *frame = &((ge_source *)io)->frame;
    size_t size = ge_tensor_bytes(frame);
    size_t got = 0;
    ge_host_io_read(io, data, size, size, &got);
    *ended = got == 0;
    for (size_t i = 0; frame->type == GE_BOOL && i < got; i++) {
        ((uint8_t *)data)[i] = ((uint8_t *)data)[i] != 0;
    }
    return *ended || got == size
               ? GE_OK
               : ge_channel_fail((ge_channel *)io, GE_INVALID,
                                 "the last frame is cut short, at %zu of %zu bytes", got, size);
}

GE_ONCE bool ge_format_has_suffix(const ge_frame_format *format, const char *path) {
    const char *const *suffix = format->suffixes;
    while (suffix && *suffix && !ge_path_has_suffix(path, *suffix)) {
        suffix++;
    }
    return suffix && *suffix;
}

/* The first format that has the signature, or else the first with the suffix, or NULL. `*match` is
 * the best of any signature. */
GE_ONCE static const ge_frame_format *find_format(const ge_source *self, ge_match *match) {
    const ge_channel *channel = &self->channel;
    const ge_frame_format *named = NULL;
    for (int32_t i = 0; i < channel->io.registry->frame_formats.count; i++) {
        const ge_frame_format *format = channel->io.registry->frame_formats.items[i];
        if (!format->read ||
            ge_types_have(ge_plugin_of(format)->newer_types, self->port.tensor.type)) {
            continue;
        }
        for (const char *const *mark = format->signatures; mark && *mark; mark++) {
            if (ge_signature_match(*mark, channel->buffer, channel->end, match)) {
                return format;
            }
        }
        named = !named && ge_format_has_suffix(format, channel->io.path) ? format : named;
    }
    return named;
}

/* It reads on only while the bytes so far are the start of a signature. */
GE_ONCE static const ge_frame_format *sniff(ge_source *self) {
    ge_channel *channel = &self->channel;
    const ge_frame_format *format = NULL;
    ge_file_kind kind = GE_FILE_OTHER;
    ge_match match = GE_MATCH_NONE;
    do {
        match = GE_MATCH_NONE;
        format = find_format(self, &match);
        kind = ge_file_kind_of(channel->io.path, channel->buffer, channel->end, &match);
    } while (match == GE_MATCH_START && channel->end < MOST_SNIFFED && ge_channel_fill(channel));
    if (kind == GE_FILE_NPY || (!format && kind != GE_FILE_OTHER)) {
        ge_channel_fail(channel, GE_UNSUPPORTED, "%s",
                        kind == GE_FILE_NPY ? "a .npy file is one tensor; save frames with tofile()"
                        : kind == GE_FILE_SOUND ? "reading this file needs the audio plugin"
                        : kind == GE_FILE_Y4M
                            ? "reading this file needs the video plugin"
                            : "this is compressed; have ffmpeg pipe it as Y4M or WAV");
        return NULL;
    }
    return format;
}

GE_ONCE static ge_status open_format(ge_source *self) {
    static const ge_frame_format raw = {.name = "raw", .open_source = open_raw, .read = read_raw};
    ge_channel *channel = &self->channel;
    ge_type type = self->port.tensor.type;
    if (ge_type_is_container(type)) {
        return ge_channel_fail(channel, GE_UNSUPPORTED, "no file has frames for a container");
    }
    const ge_frame_format *format = type == GE_STRING                  ? &ge_lines_format
                                    : ge_path_is_raw(channel->io.path) ? NULL
                                                                       : sniff(self);
    GE_TRY(channel->error.status);
    channel->format = format ? format : &raw;
    channel->close = channel->format->close_source;
    self->info.format = channel->format->name;
    GE_TRY(channel->format->open_source(&channel->io, &self->port, &self->info));
    GE_TRY(channel->error.status);
    GE_TRY(ge_tensor_check(&self->info.frame, &channel->error));
    self->frame = self->info.frame;
    self->frame.data = ge_host_io_allocate(&channel->io, ge_tensor_bytes(&self->frame));
    return GE_OK;
}

GE_ONCE ge_status ge_source_create(ge_engine *engine, const char *path, const ge_port *port,
                                   ge_source **source, ge_error *error) {
    if (!engine || !path || !port || !source) {
        return GE_FAIL(error, GE_INVALID, "the engine, path, port and result cannot be NULL");
    }
    *source = NULL;
    GE_TRY(ge_tensor_check_bounds(&port->tensor, error));
    ge_channel *channel = NULL;
    GE_TRY(ge_channel_create(&engine->registry, path, sizeof **source, &channel, error));
    ge_source *self = (ge_source *)channel;
    self->port = ge_port_read(port);
    self->port.name = NULL;
    self->port.tensor.data = NULL;
    int number = ge_channel_open(channel, O_RDONLY);
    if (number != 0) {
        ge_channel_fail_system(channel, "read", number);
    }
    self->info.size = sizeof self->info;
    self->info.frame = self->port.tensor;
    self->info.is_file = channel->io.length >= 0;
    self->info.frames = GE_UNKNOWN;
    self->info.sample_rate = self->port.sample_rate;
    channel->buffer = ge_host_io_allocate(&channel->io, GE_CHANNEL_BUFFER);
    ge_status status = ge_channel_report(channel, GE_OK, error);
    *source = status == GE_OK ? self : NULL;
    ge_channel_destroy(*source ? NULL : channel);
    return status;
}

GE_ONCE void ge_source_destroy(ge_source *source) {
    ge_channel_destroy((ge_channel *)source);
}

ge_status ge_source_describe(ge_source *source, const ge_source_info **info, ge_error *error) {
    ge_channel *channel = &source->channel;
    /* Relaxed: see ge_channel_cancel. */
    if (atomic_load_explicit(&channel->cancelled, memory_order_relaxed)) {
        ge_channel_fail_system(channel, "wait for", ECANCELED);
    }
    bool is_due = !source->frame.data && channel->error.status == GE_OK;
    ge_status status = ge_channel_report(channel, is_due ? open_format(source) : GE_OK, error);
    if (info) {
        *info = status == GE_OK ? &source->info : NULL;
    }
    return status;
}

ge_status ge_source_read(ge_source *source, const ge_tensor **frame, int64_t *padding,
                         ge_error *error) {
    ge_channel *channel = &source->channel;
    int64_t silence = 0;
    ge_status status = ge_source_describe(source, NULL, error);
    if (status == GE_OK && !source->ended) {
        status = channel->format->read(&channel->io, source->frame.data, &silence, &source->ended);
        status = ge_channel_report(channel, status, error);
    }
    *frame = status == GE_OK && !source->ended ? &source->frame : NULL;
    if (padding) {
        *padding = *frame ? silence : 0;
    }
    return status;
}

GE_ONCE void ge_source_cancel(ge_source *source) {
    ge_channel_cancel((ge_channel *)source);
}
