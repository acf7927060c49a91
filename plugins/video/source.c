/* Reads the header and the frames of a YUV4MPEG2 stream. */
#include "video.h"

#include <stdlib.h>

enum { MAX_LINE = 4096 };

typedef struct y4m_source {
    video_picture picture;
    int depth; /* bits in a sample; above 8 it takes two bytes */
    bool has_alpha;
    size_t frame_bytes;
    int64_t position;
    uint8_t *planes, *scratch;
    char line[MAX_LINE];
} y4m_source;

/* Reads a line that starts with `word`, and leaves it empty if the stream has ended before it. */
static ge_status read_line(ge_io *io, y4m_source *self, const char *word) {
    size_t known = strlen(word);
    for (size_t length = 0; length < MAX_LINE; length++) {
        char *at = &self->line[length];
        size_t got = 0;
        GE_TRY(ge_io_read(io, at, 1, 1, &got));
        if (got == 0) {
            *at = '\0';
            return length == 0
                       ? GE_OK
                       : ge_io_fail(io, GE_INVALID, "the video is truncated in a %s line", word);
        }
        if (length < known ? *at != word[length] : length == known && *at != ' ' && *at != '\n') {
            return ge_io_fail(io, GE_INVALID, "Y4M needs a %s line at byte %" PRId64, word,
                              self->position);
        }
        if (*at == '\r') {
            return ge_io_fail(io, GE_INVALID, "its line ends were changed, as if it were text");
        }
        if (*at == '\n') {
            *at = '\0';
            self->position += (int64_t)length + 1;
            return GE_OK;
        }
    }
    return ge_io_fail(io, GE_LIMIT, "a %s line is past the limit of %d bytes", word, MAX_LINE);
}

/* Reads digits up to the character `end`. The result is -1 for anything else, and saturates. */
static int parse_number(const char *text, char end) {
    char *rest = NULL;
    long long number = *text >= '0' && *text <= '9' ? strtoll(text, &rest, 10) : -1;
    return rest && *rest == end ? (int)ge_min(number, INT32_MAX) : -1;
}

/* Such as "420jpeg", "444p10" or "mono16". */
static bool parse_colours(y4m_source *self, const char *text) {
    static const struct {
        const char *name;
        int shift_x, shift_y;
    } kinds[] = {{"420", 1, 1}, {"422", 1, 0}, {"444", 0, 0}, {"411", 2, 0}, {"mono", 0, 0}};
    size_t kind = 0;
    while (kind < GE_COUNT_OF(kinds) &&
           strncmp(text, kinds[kind].name, strlen(kinds[kind].name)) != 0) {
        kind++;
    }
    if (kind == GE_COUNT_OF(kinds)) {
        return false;
    }
    const char *rest = text + strlen(kinds[kind].name);
    self->picture.shift_x = kinds[kind].shift_x;
    self->picture.shift_y = kinds[kind].shift_y;
    self->picture.is_grey = *text == 'm';
    self->has_alpha = strcmp(text, "444alpha") == 0;
    bool names_siting = strcmp(text, "420jpeg") == 0 || strcmp(text, "420mpeg2") == 0 ||
                        strcmp(text, "420paldv") == 0;
    self->depth =
        !*rest || names_siting || self->has_alpha ? 8 : parse_number(rest + (*rest == 'p'), '\0');
    return self->depth >= 8 && self->depth <= 16;
}

/* Interlacing, the pixels' aspect and other programs' tags change nothing. */
static ge_status parse_header(ge_io *io, y4m_source *self, ge_source_info *info) {
    const char *colours = NULL;
    const char *range = NULL;
    char *next = NULL;
    strtok_r(self->line, " ", &next);
    for (const char *tag = NULL; (tag = strtok_r(NULL, " ", &next));) {
        if (*tag == 'W' || *tag == 'H') {
            *(*tag == 'W' ? &self->picture.width : &self->picture.height) =
                parse_number(tag + 1, '\0');
        } else if (*tag == 'F' && parse_number(tag + 1, ':') > 0 &&
                   parse_number(strchr(tag, ':') + 1, '\0') > 0) {
            info->frame_rate[0] = parse_number(tag + 1, ':');
            info->frame_rate[1] = parse_number(strchr(tag, ':') + 1, '\0');
        } else if (*tag == 'C') {
            colours = tag + 1;
        } else if (strncmp(tag, "XCOLORRANGE=", 12) == 0) {
            range = tag + 12;
        }
    }
    if (!parse_colours(self, colours ? colours : "420")) {
        return ge_io_fail(io, GE_UNSUPPORTED,
                          "the colour space C%.40s is not supported; have ffmpeg write it with "
                          "-pix_fmt yuv420p",
                          colours);
    }
    self->picture.has_full_range = range && strcmp(range, "FULL") == 0;
    if (range && !self->picture.has_full_range && strcmp(range, "LIMITED") != 0) {
        return ge_io_fail(io, GE_INVALID, "XCOLORRANGE must be FULL or LIMITED, not '%.40s'",
                          range);
    }
    return GE_OK;
}

static ge_status set_shape(ge_io *io, const video_picture *picture, ge_tensor *frame) {
    int width = picture->width;
    int height = picture->height;
    if (width <= 0 || height <= 0) {
        return ge_io_fail(io, GE_INVALID, "the Y4M header needs a width and a height above 0");
    }
    if (ge_max(width, height) > VIDEO_MAX_SIDE || (int64_t)width * height > VIDEO_MAX_PIXELS) {
        return ge_io_fail(io, GE_LIMIT,
                          "frames of %d x %d are past the limit of 2^27 pixels, and %d on a side",
                          width, height, VIDEO_MAX_SIDE);
    }
    if (!video_fits(frame, height, width)) {
        return ge_io_fail(io, GE_INVALID,
                          "the video's frames are uint8[%d, %d, 3], but %s is wanted", height,
                          width, ge_tensor_text(frame).text);
    }
    frame->type = GE_UINT8;
    frame->rank = frame->rank < 0 ? 3 : frame->rank;
    const int64_t last[] = {3, width, height};
    for (int32_t i = 0; i < frame->rank; i++) {
        frame->shape[frame->rank - 1 - i] = i < 3 ? last[i] : 1;
    }
    return GE_OK;
}

/* A file's length tells, unless its FRAME lines have parameters. Then they are not where the first
 * and the last would be without. */
static int64_t count_frames(ge_io *io, const y4m_source *self) {
    int64_t step = (int64_t)self->frame_bytes + VIDEO_FRAME_LINE_BYTES;
    int64_t left = io->length - self->position;
    bool is_regular = left % step == 0;
    for (int i = 0; i < 2 && is_regular && left > 0; i++) {
        char line[VIDEO_FRAME_LINE_BYTES] = {0};
        size_t got = 0;
        ge_io_seek(io, i == 0 ? self->position : io->length - step);
        ge_io_read(io, line, sizeof line, sizeof line, &got);
        is_regular = memcmp(line, VIDEO_FRAME_LINE, sizeof line) == 0;
    }
    ge_io_seek(io, self->position);
    return is_regular ? left / step : GE_UNKNOWN;
}

ge_status video_open_source(ge_io *io, const ge_port *port, ge_source_info *info) {
    (void)port;
    y4m_source *self = io->state = ge_io_allocate(io, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    GE_TRY(read_line(io, self, "YUV4MPEG2"));
    GE_TRY(parse_header(io, self, info));
    const video_picture *picture = &self->picture;
    GE_TRY(set_shape(io, picture, &info->frame));
    const char *failure = video_load_library();
    if (failure) {
        return ge_io_fail(io, GE_UNSUPPORTED, "%s", failure);
    }
    size_t pixels = (size_t)picture->width * (size_t)picture->height;
    self->frame_bytes = (pixels * (self->has_alpha ? 2 : 1) + 2 * video_chroma_samples(picture)) *
                        (self->depth > 8 ? 2 : 1);
    info->frames = info->is_file ? count_frames(io, self) : GE_UNKNOWN;
    self->planes = ge_io_allocate(io, self->frame_bytes);
    self->scratch = ge_io_allocate(io, VIDEO_SCRATCH_BYTES * (size_t)picture->width);
    return self->planes && self->scratch ? GE_OK : GE_NO_MEMORY;
}

/* Rounds deeper samples to 8 bits, in place. A limited range grows by powers of two with the depth,
 * while a full one always ends at all ones. */
static void narrow(const y4m_source *self) {
    const video_picture *picture = &self->picture;
    size_t pixels = (size_t)picture->width * (size_t)picture->height;
    int top = (1 << self->depth) - 1;
    int64_t scale = picture->has_full_range ? (INT64_C(255) << 24) / top : 1 << (32 - self->depth);
    for (size_t i = 0; i < self->frame_bytes / 2; i++) {
        int64_t sample = self->planes[2 * i] | self->planes[2 * i + 1] << 8;
        int64_t centre = i < pixels ? 0 : 128;
        int64_t scaled = (sample - (centre << (self->depth - 8))) * scale + (centre << 24);
        self->planes[i] = (uint8_t)ge_clamp((scaled + (1 << 23)) >> 24, 0, 255);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is ge_frame_format's */
ge_status video_read_frame(ge_io *io, void *data, int64_t *padding, bool *ended) {
    (void)padding;
    y4m_source *self = io->state;
    GE_TRY(read_line(io, self, "FRAME"));
    *ended = !*self->line;
    if (*ended) {
        return GE_OK;
    }
    size_t got = 0;
    GE_TRY(ge_io_read(io, self->planes, self->frame_bytes, self->frame_bytes, &got));
    if (got < self->frame_bytes) {
        return ge_io_fail(io, GE_INVALID, "the last frame is cut short, at %zu of %zu bytes", got,
                          self->frame_bytes);
    }
    self->position += (int64_t)got;
    if (self->depth > 8) {
        narrow(self);
    }
    video_to_rgb(&self->picture, self->planes, self->scratch, data);
    return GE_OK;
}
