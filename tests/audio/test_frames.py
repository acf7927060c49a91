"""Sound frame by frame, from files and pipes, and frames as WAV."""

import io
import json
import struct
import wave

import numpy as np
import pytest
import soundfile
from frame_files import WAYS, frame_refusal, frames, stream
from harness import assert_same
from tensor_files import passing, read

NOISE = np.random.default_rng(1).integers(-30000, 30000, (9001, 2), dtype="int16")
each_way = pytest.mark.parametrize("way", WAYS)


def encoded(samples, container="WAV", encoding="PCM_16", rate=16000):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, encoding, format=container)
    return file.getvalue()


def filled(samples, size):
    return np.pad(samples.ravel(), (0, -samples.size % size))


def with_lengths(data, riff_length, data_length):
    return b"RIFF%b%b%b%b" % (
        struct.pack("<I", riff_length),
        data[8:40],
        struct.pack("<I", data_length),
        data[44:],
    )


@pytest.mark.parametrize("way", ["file", "trickle"])
@pytest.mark.parametrize(
    ("container", "encoding"),
    [(name, "PCM_16") for name in "WAV WAVEX RF64 W64 FLAC AIFF CAF AU NIST".split()]
    + [("WAV", name) for name in "PCM_U8 PCM_24 FLOAT ULAW MS_ADPCM IMA_ADPCM GSM610".split()]
    + [("OGG", "VORBIS"), ("OGG", "OPUS"), ("MP3", None)],
)
def test_frames_joined_are_the_whole_file(tmp_path, way, container, encoding):
    data = encoded(NOISE[:, 0] / 65536, container, encoding)
    data = data if container != "MP3" else b"ID3\3" + bytes(5) + b"\x0a" + bytes(10) + data
    got = frames(tmp_path, data, way, "float32", [1, 500])
    assert_same(got, filled(read(tmp_path, tmp_path / "frames.in", "float32"), 500))


@each_way
@pytest.mark.parametrize(
    ("rate", "size", "count"),
    [(44100, 512, 9001), (48000, 1, 3000), (8000, 20000, 9001), (32000, 7, 1001), (11025, 160, 3)],
)
def test_the_resampler_keeps_its_state_across_frames(tmp_path, way, rate, size, count):
    data = encoded(NOISE[:count], rate=rate)
    got = frames(tmp_path, data, way, "float64", [size, 2], sample_rate=16000)
    whole = read(tmp_path, tmp_path / "frames.in", "float64", ["n", 2], sample_rate=16000)
    assert_same(got, filled(whole, 2 * size))


@each_way
@pytest.mark.parametrize("container", ["CAF", "W64"])
def test_a_header_that_a_pipe_had_written_again_is_refused(tmp_path, way, container):
    data = encoded(NOISE[:0, 0], container) + encoded(NOISE[:, 0], container)
    assert "header is repeated" in frame_refusal(tmp_path, data, way, "int16", [100])


def test_channels_are_kept_where_the_frame_has_room_and_else_mixed(tmp_path):
    samples = NOISE[:600] // 2 * 2
    mean = np.int16(samples.mean(1))
    planar = samples.reshape(-1, 100, 2).transpose(0, 2, 1)
    for shape, want in [
        ([100, 2], samples),
        (["batch", 2, 100], planar),
        (["batch", 100], mean),
        ([10, 20], mean),
        ([], mean),
    ]:
        assert_same(frames(tmp_path, encoded(samples), "file", "int16", shape), want.ravel())
    assert "floats or int16" in frame_refusal(tmp_path, encoded(mean), "file", "uint8", ["n"])
    assert "has 1 channel" in frame_refusal(tmp_path, encoded(mean), "file", "int16", [2, 100])


@pytest.mark.parametrize("way", [*WAYS, "trickle"])
@pytest.mark.parametrize(
    "lengths",
    [(0, 0), (8, 0), (36, 0), (636, 600), (0x7FFFF024, 0x7FFFF000), (0x80000024, 0x80000000)]
    + [(0xFFFFFFFF, 0xFFFFFFFF)],
)
def test_a_wav_that_was_never_finished_is_read_to_its_end(tmp_path, way, lengths):
    data = with_lengths(encoded(NOISE), *lengths) + b"\1"
    assert_same(frames(tmp_path, data, way, "int16", [128, 2]), filled(NOISE, 256))


@each_way
@pytest.mark.parametrize("count", [0, 100])
def test_chunks_tags_and_padding_are_no_samples(tmp_path, way, count):
    data = encoded(NOISE[:count])
    chunk = b"LIST" + struct.pack("<I", 300000) + b"x" * 300000
    files = [data + chunk, data + b"id3 \4\0\0\0abcd", data + b"ID3" * 2000]
    if count:
        files.append(data + bytes(9000))
        files.append(
            b"RIFF" + struct.pack("<I", len(data) + 300000) + data[8:36] + chunk + data[36:]
        )
    for file in files:
        assert_same(frames(tmp_path, file, way, "int16", [50, 2]), NOISE[:count].ravel())


@each_way
def test_damage_is_an_error(tmp_path, way):
    flac, mp3 = encoded(NOISE, "FLAC"), encoded(NOISE, "MP3", None)
    tag = b"ID3\3" + bytes(5) + b"\x0a" + bytes(10)
    for data, message in [
        (encoded(NOISE)[:-1000], "truncated"),
        (encoded(NOISE, "AIFF")[:-1000], "truncated"),
        (flac[:20000] + bytes(9) + flac[20009:], "damaged"),
        (tag + 4 * mp3, "joined end to end"),
        (encoded(NOISE)[:30], "cannot read this as sound"),
        (encoded(NOISE).replace(b"\1\0\2\0", b"\x99\0\2\0", 1), "cannot read this as sound"),
    ]:
        assert message in frame_refusal(tmp_path, data, way, "float32", [512])


def wav_of(data):
    with wave.open(io.BytesIO(data)) as file:
        assert file.getsampwidth() == 2
        samples = np.frombuffer(file.readframes(10**6), "int16")
        return file.getframerate(), samples.reshape(-1, file.getnchannels())


@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("shape", [[512, 2], [1, 2, 9000], [2, 2]])
def test_wav_to_wav_gives_the_same_file(tmp_path, dtype, shape):
    data = encoded(NOISE, rate=22050)
    stream(tmp_path, data, "pipe", passing(tmp_path, (dtype, shape)), "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == data


def test_floats_are_rounded_and_clipped_with_a_warning(tmp_path):
    samples = np.float32([0.6 / 32768, -1, 1, 1.5, -3, np.inf, -np.inf, np.nan])
    graph = passing(tmp_path, ("float32", [4]), sample_rate=8000)
    done = stream(tmp_path, samples.tobytes(), "file", graph, "out.wav")
    rate, got = wav_of((tmp_path / "out.wav").read_bytes())
    assert rate == 8000
    assert got.ravel().tolist() == [1, -32768, 32767, 32767, -32768, 32767, -32768, 0]
    assert done.stderr.count(b"clipped") == 1


def one_node(folder, **node):
    inputs = {"x": {"type": "float32", "shape": [100]}}
    graph = {"gengine": 1, "inputs": inputs, "nodes": [{**node, "out": "y"}], "outputs": "y"}
    (folder / "node.yaml").write_text(json.dumps(graph))
    return folder / "node.yaml"


def test_a_graph_that_doubles_the_samples_doubles_the_rate(tmp_path):
    graph = one_node(tmp_path, op="Concat", axis=0, **{"in": ["x", "x"]})
    stream(tmp_path, encoded(NOISE[:130, 0]), "file", graph, "out.wav")
    rate, got = wav_of((tmp_path / "out.wav").read_bytes())
    assert (rate, got.shape) == (32000, (260, 1))


def test_standard_output_gets_wav_for_sound_and_raw_elements_for_scores(tmp_path):
    samples = NOISE[:130, :1]
    graph = one_node(tmp_path, op="Identity", **{"in": "x"})
    rate, got = wav_of(stream(tmp_path, encoded(samples), "pipe", graph, "-").stdout)
    assert rate == 16000
    assert_same(got, samples)
    graph = one_node(tmp_path, op="ReduceMax", **{"in": "x"})
    got = np.frombuffer(stream(tmp_path, encoded(samples), "pipe", graph, "-").stdout, "float32")
    assert_same(got, np.float32(filled(samples, 100).reshape(2, 100).max(1) / 32768))
