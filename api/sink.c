/* Sinks: chooses a format by the path, and writes frames to a file or a pipe. */
#include "source.h"

#include "objects.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

struct ge_sink {
    ge_channel channel;
    bool is_new; /* we made the file, and so remove it if it is never written */
};

static ge_status write_raw(ge_io *io, const ge_tensor *frame, int64_t padding) {
    (void)padding;
    if (frame && (frame->type == GE_STRING || ge_type_is_container(frame->type))) {
        return ge_channel_fail((ge_channel *)io, GE_INVALID, "raw frames hold only numbers");
    }
    return ge_host_io_write(io, frame ? frame->data : NULL, frame ? ge_tensor_bytes(frame) : 0);
}

GE_ONCE static ge_status open_format(ge_channel *channel, const ge_port *port,
                                     const ge_source *source) {
    static const ge_frame_format raw = {.name = "raw", .write = write_raw};
    static const ge_source_info none;
    ge_io *io = &channel->io;
    bool is_standard = strcmp(io->path, "-") == 0;
    for (int32_t i = 0; i < io->registry->frame_formats.count; i++) {
        const ge_frame_format *format = io->registry->frame_formats.items[i];
        if (!format->write || ge_types_have(ge_plugin_of(format)->newer_types, port->tensor.type) ||
            !(is_standard ? source && source->channel.format == format
                          : ge_format_has_suffix(format, io->path))) {
            continue;
        }
        channel->format = format;
        channel->close = format->close_sink;
        ge_status status = format->open_sink(io, port, source ? &source->info : &none);
        if (status == GE_OK || status == GE_NO_MEMORY || !is_standard) {
            return status;
        }
        if (channel->close) {
            channel->close(io);
        }
        channel->close = NULL;
        channel->error.status = GE_OK;
    }
    channel->format = port->tensor.type == GE_STRING ? &ge_lines_format : &raw;
    ge_file_kind kind = ge_file_kind_of(io->path, NULL, 0, &(ge_match){0});
    if (kind == GE_FILE_OTHER && channel->format->open_sink) {
        return channel->format->open_sink(io, port, &none);
    }
    return kind == GE_FILE_OTHER
               ? GE_OK
               : ge_channel_fail(
                     channel, GE_UNSUPPORTED,
                     "frames are written as .raw, or by the audio, video and image plugins as "
                     ".wav, .y4m, .png or .jpg");
}

/* Leaves a FIFO that has no reader yet for the first write to open. */
GE_ONCE static void open_file(ge_sink *self, const ge_source *source) {
    ge_channel *channel = &self->channel;
    struct stat ours;
    struct stat theirs;
    self->is_new = strcmp(channel->io.path, "-") != 0 && lstat(channel->io.path, &ours) != 0;
    int number = ge_channel_open(channel, O_WRONLY | O_CREAT);
    channel->io.length = ge_min(channel->io.length, 0);
    if (number != 0 &&
        !(number == ENXIO && stat(channel->io.path, &ours) == 0 && S_ISFIFO(ours.st_mode))) {
        ge_channel_fail_system(channel, "write", number);
    } else if (source && source->info.is_file && fstat(channel->descriptor, &ours) == 0 &&
               fstat(source->channel.descriptor, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
               ours.st_ino == theirs.st_ino) {
        ge_channel_fail(channel, GE_INVALID, "this is the source, which writing would destroy");
    }
}

GE_ONCE ge_status ge_sink_create(ge_engine *engine, const char *path, const ge_port *port,
                                 const ge_source *source, ge_sink **sink, ge_error *error) {
    if (!engine || !path || !port || !sink) {
        return GE_FAIL(error, GE_INVALID, "the engine, path, port and result cannot be NULL");
    }
    *sink = NULL;
    GE_TRY(ge_tensor_check_bounds(&port->tensor, error));
    ge_channel *channel = NULL;
    GE_TRY(ge_channel_create(&engine->registry, path, sizeof **sink, &channel, error));
    ge_sink *self = (ge_sink *)channel;
    ge_port whole = ge_port_read(port);
    if (ge_channel_report(channel, open_format(channel, &whole, source), NULL) == GE_OK) {
        open_file(self, source);
    }
    ge_status status = ge_channel_report(channel, GE_OK, error);
    *sink = status == GE_OK ? self : NULL;
    ge_sink_destroy(*sink ? NULL : self);
    return status;
}

GE_ONCE void ge_sink_destroy(ge_sink *sink) {
    if (sink && sink->is_new && !sink->channel.is_written) {
        unlink(sink->channel.io.path);
    }
    ge_channel_destroy((ge_channel *)sink);
}

static ge_status put(ge_sink *self, const ge_tensor *frame, int64_t padding) {
    ge_channel *channel = &self->channel;
    GE_TRY(channel->error.status);
    while (!channel->is_written && channel->descriptor < 0) {
        GE_TRY(ge_channel_wait(channel, 0));
        open_file(self, NULL);
    }
    return channel->format->write(&channel->io, frame, padding);
}

ge_status ge_sink_write(ge_sink *sink, const ge_tensor *frame, int64_t padding, ge_error *error) {
    if (!frame || (!frame->data && ge_tensor_count(frame) != 0) || padding < 0) {
        return GE_FAIL(error, GE_INVALID, "a frame needs data, and a padding of 0 or more");
    }
    GE_TRY(ge_tensor_check(frame, error));
    return ge_channel_report(&sink->channel, put(sink, frame, padding), error);
}

GE_ONCE ge_status ge_sink_close(ge_sink *sink, ge_error *error) {
    ge_channel *channel = &sink->channel;
    ge_status status = put(sink, NULL, 0);
    if (status == GE_OK) {
        if (close(channel->descriptor) != 0) {
            ge_channel_fail_system(channel, "write", errno);
        }
        channel->descriptor = -1;
    }
    return ge_channel_report(channel, status, error);
}

GE_ONCE void ge_sink_cancel(ge_sink *sink) {
    ge_channel_cancel((ge_channel *)sink);
}
