/* Opens sound with libsndfile, and finds how long it really is. libsndfile trusts a header that
 * states too short a length, and silently shortens one that is too long. */
#include "audio.h"

#include <pthread.h>
#include <stdio.h>

/* A program that writes to a pipe cannot know the length, and states at least this many bytes. */
#define PLACEHOLDER_BYTES 0x7e000000
/* Fewer stray bytes after the stated end are taken for padding. */
#define MAX_PADDING 4096
/* What libsndfile is told of a file that is longer than any header of 32 bits can state. */
#define LONG_ENOUGH (INT64_C(1) << 32)
/* The same for a pipe of raw samples, and of sound that has no header with a length. */
#define ENDLESS (INT64_C(1) << 60)
/* libsndfile needs this many at once to tell a file's format. */
#define SIGNATURE_BYTES 12

/* For libsndfile's error number, which it keeps in a global from a failed open to the next one. */
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static sf_count_t view_size(void *user) {
    return ((audio_view *)user)->claimed_size;
}

static sf_count_t view_tell(void *user) {
    return ((audio_view *)user)->position;
}

static sf_count_t view_seek(sf_count_t offset, int whence, void *user) {
    audio_view *self = user;
    sf_count_t size = self->input->is_pipe ? self->claimed_size : self->input->size - self->base;
    sf_count_t from = whence == SEEK_CUR ? self->position : whence == SEEK_END ? size : 0;
    if (__builtin_add_overflow(from, offset, &offset) || offset < 0 || offset > ENDLESS ||
        (self->hides_end && (whence == SEEK_END || offset > ENDLESS / 2))) {
        return -1;
    }
    return self->position = offset;
}

static sf_count_t view_read(void *to, sf_count_t count, void *user) {
    audio_view *self = user;
    sf_count_t offset = self->base + self->position;
    if (self->input->is_pipe && self->patience > 0) {
        /* A silent pipe must not hold up other threads, and no open has failed at this point. */
        if (self->is_opening) {
            pthread_mutex_unlock(&opening);
        }
        audio_input_wait(self->input, offset, ge_min(count, self->patience));
        if (self->is_opening) {
            pthread_mutex_lock(&opening);
        }
    }
    sf_count_t got = audio_input_copy(self->input, offset, to, count);
    if (got < count && !self->missed) {
        self->missed = offset + ge_min(count, ENDLESS);
    }
    self->ran_dry = self->ran_dry || (got == 0 && count > 0);
    self->position += got;
    return got;
}

static void close_view(audio_view *self) {
    if (self->file) {
        sf_close(self->file);
        self->file = NULL;
    }
}

/* Replaces the view by `fresh`, opened. Returns libsndfile's error number. */
static int try_view(audio_view *self, audio_input *input, audio_view fresh) {
    SF_VIRTUAL_IO io = {view_size, view_seek, view_read, NULL, view_tell};
    close_view(self);
    *self = fresh;
    self->input = input;
    self->is_opening = true;
    pthread_mutex_lock(&opening);
    self->file = sf_open_virtual(&io, SFM_READ, &self->info, self);
    int cause = self->file ? 0 : sf_error(NULL);
    pthread_mutex_unlock(&opening);
    self->is_opening = self->ran_dry = false;
    return cause;
}

static ge_status check_opened(audio_decoder *self, int cause) {
    self->frames = self->view.info.frames;
    return self->view.file ? self->input.status
                           : audio_fail(&self->input, GE_INVALID, "cannot read this as sound: %s",
                                        sf_error_number(cause));
}

static ge_status open_view(audio_decoder *self, audio_view fresh) {
    return check_opened(self, try_view(&self->view, &self->input, fresh));
}

static ge_status fail_decoding(audio_decoder *self) {
    return sf_error(self->view.file)
               ? audio_fail(&self->input, GE_INVALID, "the sound is damaged: %s",
                            sf_strerror(self->view.file))
               : audio_fail(&self->input, GE_INVALID, "the sound file is truncated");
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

static bool is_placeholder(const SF_INFO *info) {
    return info->frames >= PLACEHOLDER_BYTES / ge_max(frame_size(info), 1);
}

/* Whether the header, read as if the file were long enough, states more frames than there are. */
static bool is_truncated(audio_decoder *self) {
    audio_view whole = {0};
    try_view(&whole, &self->input, (audio_view){.claimed_size = self->input.size + LONG_ENOUGH});
    bool lacks_frames =
        whole.file && whole.info.frames > self->frames && !is_placeholder(&whole.info);
    close_view(&whole);
    return lacks_frames;
}

static int64_t peek(audio_input *input, int64_t offset, void *to, int64_t count) {
    return audio_input_copy(input, offset, to, audio_input_wait(input, offset, count));
}

static bool is_letter(unsigned char byte) {
    return byte >= ' ' && byte <= '~';
}

/* Whether a chunk at `offset` with this much in it ends before the input does. */
static bool chunk_fits(audio_input *input, int64_t offset, int64_t size) {
    return (!input->is_pipe || size <= AUDIO_LOOKAHEAD) &&
           audio_input_wait(input, offset, 8 + size) == 8 + size;
}

/* Whether the bytes from `offset` on are neither a chunk nor a tag. */
static bool has_samples_at(audio_input *input, int64_t offset) {
    unsigned char at[8];
    int64_t left = peek(input, offset, at, 2);
    if (left == 2 && is_letter(at[0]) && is_letter(at[1])) {
        left = peek(input, offset, at, sizeof at);
    }
    if (left < 8) {
        return left > 1;
    }
    uint32_t size = 0;
    memcpy(&size, at + 4, sizeof size);
    bool is_chunk = memcmp(at, "LIST", 4) == 0 ||
                    (is_letter(at[2]) && is_letter(at[3]) &&
                     chunk_fits(input, offset, ge_min(size, __builtin_bswap32(size))));
    return !is_chunk && memcmp(at, "ID3", 3) != 0 && memcmp(at, "TAG", 3) != 0 &&
           memcmp(at, "APETAGEX", 8) != 0;
}

/* Whether one byte fills the input from `offset` to its end. A pipe must end soon for that. */
static bool is_constant_from(audio_input *input, int64_t offset) {
    unsigned char block[4096];
    unsigned char first = 0;
    peek(input, offset, &first, 1);
    for (int64_t at = offset; !input->is_pipe || at - offset < AUDIO_LOOKAHEAD;
         at += sizeof block) {
        audio_input_wait(input, offset, at - offset + (int64_t)sizeof block);
        int64_t got = audio_input_copy(input, at, block, sizeof block);
        if (got == 0) {
            return true;
        }
        if (block[0] != first || memcmp(block, block + 1, (size_t)got - 1) != 0) {
            return false;
        }
    }
    return false;
}

/* Whether this is a WAV whose RIFF chunk ends with the samples, at `end`. */
static bool ends_riff(audio_input *input, int64_t end) {
    uint32_t riff[2] = {0};
    audio_input_copy(input, 0, riff, sizeof riff);
    return memcmp(riff, "RIFF", 4) == 0 && riff[1] <= end + end % 2;
}

/* A recorder that is killed leaves the length where it last brought it up to date. */
static bool goes_on_after(audio_input *input, int64_t end) {
    end += end % 2;
    return audio_input_wait(input, end, MAX_PADDING + 1) > MAX_PADDING &&
           (end >= PLACEHOLDER_BYTES ||
            (has_samples_at(input, end) && !is_constant_from(input, end)));
}

/* Opens all that follows the header as samples of the same encoding. */
static ge_status open_to_end(audio_decoder *self, sf_count_t start) {
    const SF_INFO *info = &self->view.info;
    bool is_big = sf_command(self->view.file, SFC_RAW_DATA_NEEDS_ENDSWAP, NULL, 0);
    audio_view raw = {.base = start,
                      .claimed_size = self->input.is_pipe ? ENDLESS : self->input.size - start,
                      .patience = AUDIO_LOOKAHEAD,
                      .info = {.samplerate = info->samplerate,
                               .channels = info->channels,
                               .format = SF_FORMAT_RAW | (info->format & SF_FORMAT_SUBMASK) |
                                         (is_big ? SF_ENDIAN_BIG : SF_ENDIAN_LITTLE)}};
    return open_view(self, raw);
}

static ge_status check_compressed_length(audio_decoder *self, sf_count_t start) {
    return self->frames == 0 && has_samples_at(&self->input, start)
               ? audio_fail(&self->input, GE_INVALID,
                            "the header states no length for the compressed sound that follows")
               : GE_OK;
}

/* For FLAC and MP3 that were written to a pipe, and state no length. */
static ge_status count_frames(audio_decoder *self) {
    double samples[2048];
    int64_t capacity = (int64_t)GE_COUNT_OF(samples) / self->view.info.channels;
    self->frames = GE_UNKNOWN;
    for (int64_t got = capacity; got == capacity;) {
        GE_TRY(audio_decoder_read(self, samples, capacity, &got));
    }
    ge_status status = open_view(
        self, (audio_view){.claimed_size = self->input.size, .hides_end = self->view.hides_end});
    self->frames = self->done;
    self->done = 0;
    return status;
}

/* Where libsndfile cannot seek back to a header, it writes it again among the samples. */
static ge_status check_one_header(audio_decoder *self, sf_count_t start) {
    int type = self->view.info.format & SF_FORMAT_TYPEMASK;
    const char *magic = type == SF_FORMAT_CAF ? "caff" : type == SF_FORMAT_W64 ? "riff" : NULL;
    char first[4];
    if (magic && peek(&self->input, start, first, sizeof first) == sizeof first &&
        memcmp(first, magic, sizeof first) == 0) {
        return audio_fail(&self->input, GE_INVALID,
                          "the header is repeated among the samples, as when sox writes CAF or "
                          "Wave64 to a pipe; have it write WAV");
    }
    return GE_OK;
}

static ge_status open_file(audio_decoder *self) {
    audio_input *input = &self->input;
    GE_TRY(open_view(self, (audio_view){.claimed_size = input->size}));
    /* Opening a file leaves it at its first sample. */
    sf_count_t start = ge_min(self->view.position, input->size);
    GE_TRY(check_one_header(self, start));
    if (frame_size(&self->view.info) > 0) {
        if (is_truncated(self)) {
            return fail_decoding(self);
        }
        sf_count_t end = start + self->frames * frame_size(&self->view.info);
        bool goes_on = self->frames == 0 ? has_samples_at(input, start)
                                         : ends_riff(input, end) && goes_on_after(input, end);
        return goes_on ? open_to_end(self, start) : GE_OK;
    }
    GE_TRY(check_compressed_length(self, start));
    /* For an MP3 that states no length, libsndfile would stop at a guess from the file's size. */
    if ((self->view.info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG) {
        GE_TRY(open_view(self, (audio_view){.claimed_size = input->size, .hides_end = true}));
    }
    return self->frames == SF_COUNT_MAX ? count_frames(self) : GE_OK;
}

/* libsndfile looks for chunks after the samples, which a pipe cannot wait for. So it sees only the
 * bytes that have come, and starts again with more until it finds a sample among them. */
static ge_status open_piped_header(audio_decoder *self) {
    audio_input *input = &self->input;
    const audio_view *view = &self->view;
    input->keeps_start = true;
    int cause = 0;
    for (int64_t needed = SIGNATURE_BYTES; needed > 0;) {
        audio_input_wait(input, 0, needed);
        bool is_all = input->size < INT64_MAX;
        cause = try_view(
            &self->view, input,
            (audio_view){.claimed_size = is_all ? input->size + LONG_ENOUGH : LONG_ENOUGH});
        needed = view->file ? view->position + 1 : view->missed;
        if (is_all || input->status != GE_OK || needed <= input->end ||
            needed >= PLACEHOLDER_BYTES) {
            needed = 0;
        }
    }
    input->keeps_start = false;
    return check_opened(self, cause);
}

/* Whether it is one of the formats that put a header with a length before plain samples. */
static bool has_container(audio_input *input) {
    static const char names[] = "RIFFRIFXRF64riffFORMcaff.sndNIST";
    char name[4] = {0};
    peek(input, 0, name, sizeof name);
    size_t at = 0;
    while (names[at] && memcmp(names + at, name, sizeof name) != 0) {
        at += sizeof name;
    }
    return names[at];
}

static ge_status open_pipe(audio_decoder *self) {
    audio_input *input = &self->input;
    if (!has_container(input)) {
        GE_TRY(open_view(
            self,
            (audio_view){.claimed_size = ENDLESS, .hides_end = true, .patience = SIGNATURE_BYTES}));
        self->view.patience = 1;
        self->frames = self->frames == SF_COUNT_MAX ? GE_UNKNOWN : self->frames;
        return GE_OK;
    }
    GE_TRY(open_piped_header(self));
    sf_count_t start = self->view.position;
    GE_TRY(check_one_header(self, start));
    sf_count_t size = frame_size(&self->view.info);
    int64_t frames = is_placeholder(&self->view.info) ? GE_UNKNOWN : self->frames;
    if (size == 0) {
        self->view.patience = AUDIO_LOOKAHEAD;
        self->frames = frames;
        return check_compressed_length(self, start);
    }
    self->may_go_on = frames > 0 && ends_riff(input, start + frames * size);
    GE_TRY(open_to_end(self, start));
    self->frames = frames == 0 && has_samples_at(input, start) ? GE_UNKNOWN : frames;
    return GE_OK;
}

ge_status audio_decoder_open(audio_decoder *self) {
    ge_status status = self->input.is_pipe ? open_pipe(self) : open_file(self);
    return status != GE_OK ? status : self->input.status;
}

/* After the last frame: fails if an MP3 goes on with sound that libsndfile does not reach. */
static ge_status check_rest(audio_decoder *self) {
    unsigned char rest[3];
    if ((self->view.info.format & SF_FORMAT_TYPEMASK) == SF_FORMAT_MPEG &&
        audio_input_wait(&self->input, self->view.position, MAX_PADDING + 1) > MAX_PADDING &&
        peek(&self->input, self->view.position, rest, sizeof rest) == sizeof rest &&
        ((rest[0] == 0xff && rest[1] >= 0xe0) || memcmp(rest, "ID3", 3) == 0)) {
        return audio_fail(&self->input, GE_INVALID,
                          "more sound follows the length that the MP3 states, as when files are "
                          "joined end to end; encode it anew");
    }
    return self->input.status;
}

/* The decoders of ADPCM and GSM make samples up once a pipe has ended. */
static int64_t decode_blocks(audio_decoder *self, double *samples, int64_t frames) {
    audio_view *view = &self->view;
    int64_t got = 0;
    while (got < frames &&
           sf_readf_double(view->file, samples + got * view->info.channels, 1) == 1 &&
           !view->ran_dry) {
        got++;
    }
    self->frames = got < frames && view->ran_dry ? self->done + got : self->frames;
    return got;
}

/* Reads no further than the length that is known. */
static ge_status decode(audio_decoder *self, double *samples, int64_t frames, int64_t *got) {
    audio_view *view = &self->view;
    frames = self->frames < 0 ? frames : ge_min(frames, self->frames - self->done);
    if (frames == 0) {
        return GE_OK;
    }
    bool has_blocks = self->input.is_pipe && !view->hides_end && frame_size(&view->info) == 0;
    int64_t made = has_blocks ? decode_blocks(self, samples, frames)
                              : sf_readf_double(view->file, samples, frames);
    self->done += made;
    *got += made;
    bool has_failed = sf_error(view->file);
    if (made == frames && !has_failed) {
        return GE_OK;
    }
    /* Without a length its recorder may have been killed, so the last frame need not be whole. */
    if (self->frames < 0 &&
        (!has_failed ||
         (self->done > 0 && audio_input_wait(&self->input, view->position, 1) == 0))) {
        self->frames = self->done;
        return GE_OK;
    }
    return self->frames == self->done && !has_failed ? GE_OK : fail_decoding(self);
}

ge_status audio_decoder_read(audio_decoder *self, double *samples, int64_t frames, int64_t *got) {
    const audio_view *view = &self->view;
    *got = 0;
    GE_TRY(decode(self, samples, frames, got));
    if (*got < frames && self->may_go_on) {
        self->may_go_on = false;
        if (goes_on_after(&self->input, view->base + view->position)) {
            self->frames = GE_UNKNOWN;
            GE_TRY(decode(self, samples + *got * view->info.channels, frames - *got, got));
        }
    }
    return *got < frames ? check_rest(self) : self->input.status;
}

void audio_decoder_close(audio_decoder *self) {
    close_view(&self->view);
}
