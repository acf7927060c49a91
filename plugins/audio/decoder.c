/* Opens a sound file with libsndfile, and finds how long it really is. libsndfile trusts a
 * header that states too short a length, and silently shortens one that is too long. */
#include "audio.h"

#include <pthread.h>
#include <stdio.h>

/* A program that writes to a pipe cannot know the length, and states at least this many bytes. */
#define PLACEHOLDER_BYTES 0x7e000000
/* Fewer stray bytes after the stated end are taken for padding. */
#define MAX_PADDING 4096

static sf_count_t memory_size(void *user) {
    return ((audio_decoder *)user)->claimed_size;
}

static sf_count_t memory_tell(void *user) {
    return ((audio_decoder *)user)->position;
}

static sf_count_t memory_seek(sf_count_t offset, int whence, void *user) {
    audio_decoder *self = user;
    sf_count_t base = whence == SEEK_CUR ? self->position : whence == SEEK_END ? self->size : 0;
    if ((whence == SEEK_END && self->hides_end) || __builtin_add_overflow(base, offset, &offset) ||
        offset < 0) {
        return -1;
    }
    return self->position = offset;
}

static sf_count_t memory_read(void *to, sf_count_t count, void *user) {
    audio_decoder *self = user;
    count = ge_min(count, self->size - self->position);
    if (count <= 0) {
        return 0;
    }
    memcpy(to, self->bytes + self->position, (size_t)count);
    self->position += count;
    return count;
}

/* Returns libsndfile's error number, which it keeps in a global until the next open. */
static int open_memory(audio_decoder *self) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    SF_VIRTUAL_IO io = {memory_size, memory_seek, memory_read, NULL, memory_tell};
    pthread_mutex_lock(&lock);
    self->file = sf_open_virtual(&io, SFM_READ, &self->info, self);
    int cause = self->file ? 0 : sf_error(NULL);
    pthread_mutex_unlock(&lock);
    return cause;
}

static ge_status open_range(audio_decoder *self, ge_graph *graph, const unsigned char *bytes,
                            sf_count_t size, SF_INFO info) {
    audio_decoder_close(self);
    *self = (audio_decoder){.bytes = bytes,
                            .size = size,
                            .claimed_size = size,
                            .hides_end = self->hides_end,
                            .info = info};
    int cause = open_memory(self);
    return self->file ? GE_OK
                      : ge_graph_fail(graph, GE_INVALID, "cannot read this as sound: %s",
                                      sf_error_number(cause));
}

/* The bytes of one frame, or 0 if the samples are compressed. */
static sf_count_t frame_size(const SF_INFO *info) {
    static const unsigned char sizes[] = {
        [SF_FORMAT_PCM_S8] = 1, [SF_FORMAT_PCM_U8] = 1, [SF_FORMAT_ULAW] = 1,
        [SF_FORMAT_ALAW] = 1,   [SF_FORMAT_PCM_16] = 2, [SF_FORMAT_PCM_24] = 3,
        [SF_FORMAT_PCM_32] = 4, [SF_FORMAT_FLOAT] = 4,  [SF_FORMAT_DOUBLE] = 8};
    size_t encoding = info->format & SF_FORMAT_SUBMASK;
    bool is_plain =
        encoding < sizeof sizes && (info->format & SF_FORMAT_TYPEMASK) != SF_FORMAT_FLAC;
    return is_plain ? (sf_count_t)sizes[encoding] * info->channels : 0;
}

/* Whether the header, read as if the file were long enough, states more frames than there are. */
static bool is_truncated(const audio_decoder *self) {
    audio_decoder whole = {
        .bytes = self->bytes, .size = self->size, .claimed_size = self->size + (INT64_C(1) << 32)};
    open_memory(&whole);
    bool lacks_frames = whole.file && whole.info.frames > self->info.frames &&
                        whole.info.frames < PLACEHOLDER_BYTES / frame_size(&self->info);
    audio_decoder_close(&whole);
    return lacks_frames;
}

static uint32_t little_endian(const unsigned char *bytes) {
    uint32_t value = 0;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* Whether the bytes from `offset` on are neither a chunk nor a tag. */
static bool has_samples_at(const audio_decoder *self, sf_count_t offset) {
    const unsigned char *at = self->bytes + offset;
    sf_count_t left = self->size - offset;
    if (left < 8) {
        return left > 1;
    }
    bool has_name = true;
    for (int i = 0; i < 4; i++) {
        has_name = has_name && at[i] >= ' ' && at[i] <= '~';
    }
    uint32_t size = little_endian(at + 4);
    bool is_chunk = has_name && (size <= left - 8 || __builtin_bswap32(size) <= left - 8);
    return !is_chunk && memcmp(at, "ID3", 3) != 0 && memcmp(at, "TAG", 3) != 0 &&
           memcmp(at, "APETAGEX", 8) != 0;
}

/* A recorder that is killed leaves the length at 0, or where it last brought it up to date. */
static bool continues_past_end(const audio_decoder *self, sf_count_t start) {
    if (self->info.frames == 0) {
        return has_samples_at(self, start);
    }
    sf_count_t end = start + self->info.frames * frame_size(&self->info);
    end += end % 2;
    if (self->size - end <= MAX_PADDING || memcmp(self->bytes, "RIFF", 4) != 0 ||
        little_endian(self->bytes + 4) > end) {
        return false;
    }
    const unsigned char *rest = self->bytes + end;
    bool is_constant = memcmp(rest, rest + 1, (size_t)(self->size - end - 1)) == 0;
    return !is_constant && has_samples_at(self, end);
}

/* Opens all that follows the header as samples of the same encoding. */
static ge_status open_to_end(audio_decoder *self, ge_graph *graph, sf_count_t start) {
    bool is_big = sf_command(self->file, SFC_RAW_DATA_NEEDS_ENDSWAP, NULL, 0);
    SF_INFO raw = {.samplerate = self->info.samplerate,
                   .channels = self->info.channels,
                   .format = SF_FORMAT_RAW | (self->info.format & SF_FORMAT_SUBMASK) |
                             (is_big ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE)};
    return open_range(self, graph, self->bytes + start, self->size - start, raw);
}

static ge_status fail_decoding(const audio_decoder *self, ge_graph *graph) {
    return sf_error(self->file) ? ge_graph_fail(graph, GE_INVALID, "the sound is damaged: %s",
                                                sf_strerror(self->file))
                                : ge_graph_fail(graph, GE_INVALID, "the sound file is truncated");
}

/* For FLAC and MP3 that were written to a pipe, and state no length. Their recorder may have been
 * killed, so the last frame need not be whole. */
static ge_status count_frames(audio_decoder *self, ge_graph *graph) {
    short samples[4096];
    sf_count_t capacity = (sf_count_t)GE_COUNT_OF(samples) / self->info.channels;
    sf_count_t frames = 0;
    for (sf_count_t got = capacity; got > 0 && !sf_error(self->file); frames += got) {
        got = sf_readf_short(self->file, samples, capacity);
    }
    if (sf_error(self->file) && (frames == 0 || self->position < self->size)) {
        return fail_decoding(self, graph);
    }
    ge_status status = open_range(self, graph, self->bytes, self->size, (SF_INFO){0});
    self->info.frames = frames;
    return status;
}

ge_status audio_decoder_open(audio_decoder *self, ge_graph *graph, const void *bytes, size_t size) {
    *self = (audio_decoder){0};
    GE_TRY(open_range(self, graph, bytes, (sf_count_t)size, (SF_INFO){0}));
    /* Opening a file leaves it at its first sample. */
    sf_count_t start = ge_min(self->position, self->size);
    if (frame_size(&self->info) > 0) {
        if (is_truncated(self)) {
            return fail_decoding(self, graph);
        }
        return continues_past_end(self, start) ? open_to_end(self, graph, start) : GE_OK;
    }
    if (self->info.frames == 0 && has_samples_at(self, start)) {
        return ge_graph_fail(graph, GE_INVALID,
                             "the header states no length for the compressed sound that follows");
    }
    /* For an MP3 that states no length, libsndfile would stop at a guess from the file's size. */
    self->hides_end = (self->info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG;
    if (self->hides_end) {
        GE_TRY(open_range(self, graph, bytes, self->size, (SF_INFO){0}));
    }
    return self->info.frames == SF_COUNT_MAX ? count_frames(self, graph) : GE_OK;
}

ge_status audio_decoder_read(audio_decoder *self, ge_graph *graph, double *samples,
                             int64_t frames) {
    bool is_whole = sf_readf_double(self->file, samples, frames) == frames;
    return is_whole && !sf_error(self->file) ? GE_OK : fail_decoding(self, graph);
}

ge_status audio_decoder_finish(const audio_decoder *self, ge_graph *graph) {
    const unsigned char *rest = self->bytes + self->position;
    if (self->hides_end && self->size - self->position > MAX_PADDING &&
        ((rest[0] == 0xff && rest[1] >= 0xe0) || memcmp(rest, "ID3", 3) == 0)) {
        return ge_graph_fail(graph, GE_INVALID,
                             "more sound follows the length that the MP3 states, as when files "
                             "are joined end to end; encode it anew");
    }
    return GE_OK;
}

void audio_decoder_close(audio_decoder *self) {
    if (self->file) {
        sf_close(self->file);
        self->file = NULL;
    }
}
