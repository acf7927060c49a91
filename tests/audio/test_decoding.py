"""Sound files of each format, whole, unfinished and damaged, as tensors."""

import json
import struct
import uuid
import wave

import numpy as np
import pytest
import soundfile
from harness import ROOT, assert_same, gengine
from tensor_files import read, refusal

TONE = np.int16(20000 * np.sin(np.arange(24000) * 0.17))
NOISE = np.random.default_rng(0).integers(-30000, 30000, (9001, 2), dtype="int16")


def write_wav(path, frames, width):
    """Writes [frames, channels] integers of `width` bytes."""
    stored = (frames + (128 if width == 1 else 0)).astype("<i4")
    with wave.open(str(path), "wb") as file:
        file.setparams((frames.shape[1], width, 16000, 0, "NONE", ""))
        file.writeframes(stored.view("u1").reshape(-1, 4)[:, :width].tobytes())
    return path


def riff(*chunks):
    body = b"".join(
        name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2) for name, data in chunks
    )
    return b"RIFF" + struct.pack("<I", len(body) + 4) + b"WAVE" + body


@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_pcm_samples_lie_between_minus_one_and_one(tmp_path, width):
    full = 1 << (8 * width - 1)
    frames = np.array([[-full], [-1], [0], [1], [full - 1]])
    path = write_wav(tmp_path / "x.wav", frames, width)
    assert_same(read(tmp_path, path, "float64", [1, "n"]), frames.T / full)


def test_channels_are_kept_where_the_input_has_room_and_else_mixed(tmp_path):
    frames = np.array([[2, 4], [-6, 8], [10, 0]])
    path = write_wav(tmp_path / "x.wav", frames, 2)
    assert_same(read(tmp_path, path, "int16", ["n", 2]), frames.astype("int16"))
    assert_same(read(tmp_path, path, "int16", [1, 2, "n"]), frames.T[None].astype("int16"))
    assert_same(read(tmp_path, path, "int16", ["n"]), np.array([3, 1, 5], "int16"))
    assert_same(read(tmp_path, path, "int16", ["batch", "n"]), np.array([[3, 1, 5]], "int16"))
    assert "floats or int16" in refusal(tmp_path, path, "int64")


def test_float_wav_with_an_extensible_header_and_other_chunks(tmp_path):
    samples = np.array([0.25, -1.5], "float32")
    header = struct.pack("<HHIIHHHHI", 0xFFFE, 1, 8000, 32000, 4, 32, 22, 32, 4)
    header += uuid.UUID("00000003-0000-0010-8000-00aa00389b71").bytes_le
    data = riff((b"LIST", b"odd"), (b"fmt ", header), (b"data", samples.tobytes()), (b"id3 ", b"x"))
    path = tmp_path / "x.wav"
    path.write_bytes(data)
    assert_same(read(tmp_path, path, "float32"), samples)
    path.write_bytes(data[:-14])
    assert "truncated" in refusal(tmp_path, path, "float32")


@pytest.mark.parametrize(
    ("container", "encoding"),
    [(name, "PCM_16") for name in "WAVEX RF64 W64 FLAC AIFF CAF AU NIST".split()]
    + [("FLAC", "PCM_24"), ("WAV", "DOUBLE"), ("RF64", "FLOAT")],
)
def test_lossless_formats_are_known_by_content_and_give_the_samples(tmp_path, container, encoding):
    soundfile.write(tmp_path / "x", NOISE / 32768, 8000, encoding, format=container)
    assert_same(read(tmp_path, tmp_path / "x", "int16", ["n", 2]), NOISE)


def test_mu_law_follows_g711(tmp_path):
    codes = 255 - np.arange(256)
    size = (((codes & 15) * 8 + 132) << (codes >> 4 & 7)) - 132
    header = struct.pack("<HHIIHH", 7, 1, 8000, 8000, 1, 8)
    (tmp_path / "x.wav").write_bytes(riff((b"fmt ", header), (b"data", bytes(range(256)))))
    want = np.int16(np.where(codes & 128, -size, size))
    assert_same(read(tmp_path, tmp_path / "x.wav", "int16"), want)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("x.ogg", "VORBIS"), ("x.ogg", "OPUS"), ("x.MP3", None), ("x.wav", "ALAW")]
    + [("x.wav", "IMA_ADPCM"), ("x.wav", "GSM610")],
)
def test_lossy_formats_give_the_tone(tmp_path, name, encoding):
    soundfile.write(tmp_path / name, TONE, 8000, encoding)
    got = read(tmp_path, tmp_path / name, "float32")
    assert 0 <= len(got) - len(TONE) < 700
    assert np.corrcoef(got[: len(TONE)], TONE)[0, 1] > 0.97


def test_an_mp3_is_read_whole_with_or_without_its_length(tmp_path):
    """Without the first frame, which states the length, a guess from the loud start is short."""
    path = tmp_path / "x.mp3"
    sound = np.concatenate([NOISE[:, 0], TONE // 100, np.zeros(99999, "int16")])
    soundfile.write(path, sound, 44100)
    data = path.read_bytes()
    assert len(read(tmp_path, path, "float32")) == len(sound)
    path.write_bytes(data[data.index(data[:2], 4) :])
    assert 0 <= len(read(tmp_path, path, "float32")) - len(sound) < 3000
    path.write_bytes(path.read_bytes()[:-10])
    assert abs(len(read(tmp_path, path, "float32")) - len(sound)) < 3000
    path.write_bytes(data[:-2000])
    assert "damaged" in refusal(tmp_path, path, "float32")
    path.write_bytes(data + data)
    assert "joined end to end" in refusal(tmp_path, path, "float32")


def with_lengths(data, riff_length, data_length):
    at = data.index(b"data") + 4
    pack = struct.Struct("<I").pack
    return data[:4] + pack(riff_length) + data[8:at] + pack(data_length) + data[at + 4 :]


@pytest.mark.parametrize("width", [1, 2, 3])
@pytest.mark.parametrize(
    "lengths",
    [(0, 0), (8, 0), (36, 0), (636, 600), (0x7FFFF024, 0x7FFFF000), (0xFFFFFFFF, 0xFFFFFFFF)],
)
def test_a_wav_that_was_never_finished_is_read_to_its_end(tmp_path, width, lengths):
    frames = NOISE // 256 if width == 1 else NOISE
    path = write_wav(tmp_path / "x.wav", frames.astype(int), width)
    path.write_bytes(with_lengths(path.read_bytes(), *lengths) + b"\1")  # and part of a frame
    assert_same(read(tmp_path, path, "float64", ["n", 2]), frames / 2 ** (8 * width - 1))


@pytest.mark.parametrize("container", ["RF64", "W64", "AIFF", "AU", "CAF", "WAV", "FLAC"])
def test_a_recorder_that_was_killed_loses_nothing_that_it_wrote(tmp_path, container):
    with soundfile.SoundFile(tmp_path / "x", "w", 8000, 2, "PCM_16", format=container) as file:
        file.write(NOISE)
        (tmp_path / "killed").write_bytes((tmp_path / "x").read_bytes())
    whole_blocks = NOISE[:8192] if container == "FLAC" else NOISE
    assert_same(read(tmp_path, tmp_path / "killed", "int16", ["n", 2]), whole_blocks)


@pytest.mark.parametrize("frames", [0, 100])
@pytest.mark.parametrize(
    "tail", [b"LIST" + struct.pack("<I", 5000) + b"x" * 5000, b"TAG" + bytes(125), b"ID3" * 2000]
)
def test_what_follows_the_samples_is_not_taken_for_more(tmp_path, frames, tail):
    path = write_wav(tmp_path / "x.wav", NOISE[:frames], 2)
    path.write_bytes(path.read_bytes() + tail)
    assert_same(read(tmp_path, path, "int16", ["n", 2]), NOISE[:frames])


@pytest.mark.parametrize("container", ["WAV", "RF64", "AIFF", "AU", "FLAC"])
def test_a_file_that_is_cut_short_is_an_error(tmp_path, container):
    path = tmp_path / "x"
    soundfile.write(path, NOISE, 8000, "PCM_16", format=container)
    path.write_bytes(path.read_bytes()[:-1000])
    message = refusal(tmp_path, path, "float32")
    assert "truncated" in message or "damaged" in message


def test_damage_and_what_is_no_sound_are_errors(tmp_path):
    path = tmp_path / "x.flac"
    soundfile.write(path, NOISE, 8000)
    data = path.read_bytes()
    path.write_bytes(data[:20000] + bytes(9) + data[20009:])
    assert "damaged" in refusal(tmp_path, path, "float32")
    path.write_text("not sound at all")
    assert "cannot read this as sound" in refusal(tmp_path, path, "float32")
    path = tmp_path / "x.wav"
    soundfile.write(path, TONE, 8000, "IMA_ADPCM")
    path.write_bytes(with_lengths(path.read_bytes(), 0, 0))
    assert "states no length" in refusal(tmp_path, path, "float32")


def test_the_resamplers_openmp_takes_no_cpu_from_the_engine():
    command = ("bench", ROOT / "graphs/collatz.yaml", "-i", 1, "--runs", 1, "--json")
    plain, bound = (gengine(*command, env={"OMP_PROC_BIND": on}) for on in ("false", "true"))
    assert json.loads(bound.stdout)["threads"] == json.loads(plain.stdout)["threads"]


def test_a_uint8_input_gets_the_bytes(tmp_path):
    path = write_wav(tmp_path / "x.wav", NOISE, 2)
    assert read(tmp_path, path, "uint8", ["n"]).tobytes() == path.read_bytes()
