"""Y4M in and out, against BT.601 in NumPy."""

import platform

import numpy as np
import pytest
from frame_files import WAYS, frame_refusal, frames, stream
from harness import assert_same
from tensor_files import passing

LUMA = np.array([0.299, 0.587, 0.114])
TO_YUV = np.array([LUMA, ([0, 0, 1] - LUMA) / 1.772, ([1, 0, 0] - LUMA) / 1.402])
LIMITED_STEPS = np.array([219, 224, 224])
SUBSAMPLING = {"420": (2, 2), "422": (1, 2), "444": (1, 1), "411": (1, 4), "mon": (1, 1)}
ANY = ["height", "width", 3]


def video(colours, depth, full, height, width):
    """Two frames of noise as Y4M, and as RGB."""
    random = np.random.default_rng(width)
    down, across = SUBSAMPLING[(colours or "420")[:3]]
    tags = f" C{colours}" * bool(colours) + " XCOLORRANGE=FULL" * full
    data = f"YUV4MPEG2 W{width} H{height} F30000:1001 It A0:0 XYSCSS=X{tags}\n".encode()
    unit = 1 << depth - 8
    top = 1 << depth if full else 255 * unit + 1  # a limited range reserves the highest codes
    pictures = []
    for line in (b"FRAME\n", b"FRAME Ip Xnote=FRAME\n"):
        luma = random.integers(0, top, (height, width))
        chroma = random.integers(0, top, (2, -(-height // down), -(-width // across)))
        stored = [luma, chroma, luma][: 1 if "mono" in colours else 2 + ("alpha" in colours)]
        data += line + b"".join(p.astype("u1" if depth == 8 else "<u2").tobytes() for p in stored)
        chroma = (chroma - 128 * unit) * ("mono" not in colours)
        chroma = chroma.repeat(down, 1).repeat(across, 2)[:, :height, :width]
        yuv = np.dstack([luma - 16 * unit * (not full), *chroma])
        yuv = yuv / ((1 << depth) - 1 if full else LIMITED_STEPS * unit)
        pictures.append(np.clip(255 * yuv @ np.linalg.inv(TO_YUV).T, 0, 255))
    return data, np.ravel(pictures)


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("colours", "depth"),
    [(name, 8) for name in ["", *"420 420jpeg 420mpeg2 420paldv 422 444 411 mono 444alpha".split()]]
    + [("420p10", 10), ("422p12", 12), ("444p16", 16), ("mono16", 16)],
)
def test_each_colour_space_gives_its_rgb(tmp_path, colours, depth, full):
    data, want = video(colours, depth, full, 37, 67)
    got = frames(tmp_path, data, "file", "uint8", ANY)
    # Rounding deeper samples adds half a step of Y and of U. Off x86, libyuv's blue is coarser.
    allowed = (1.3 if full else 0.85 if platform.machine() == "x86_64" else 2.7) + 1.6 * (depth > 8)
    np.testing.assert_allclose(got, want, rtol=0, atol=allowed)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (3, 2), (128, 256)])
def test_any_size_from_a_pipe_equals_the_file(tmp_path, size):
    data, want = video("420jpeg", 8, True, *size)
    got = frames(tmp_path, data, "file", "uint8", [*size, 3])
    np.testing.assert_allclose(got, want, rtol=0, atol=1.3)
    assert_same(frames(tmp_path, data, "trickle", "uint8", [1, "batch", *ANY]), got)
    assert_same(frames(tmp_path, data, "pipe", "uint8", None), got)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (b" W2 H2", "truncated in a YUV4MPEG2 line"),
        (b"x W2 H2\n", "needs a YUV4MPEG2 line"),
        (b" W2 H2\r\n", "line ends were changed"),
        (b" W2\n", "a width and a height"),
        (b" W-2 H2\n", "a width and a height"),
        (b" W2x H2\n", "a width and a height"),
        (b" W4294967298 H2\n", "past the limit"),
        (b" W20000 H20000\n", "past the limit"),
        (b" W2 H2 X" + b"x" * 5000, "past the limit of 4096 bytes"),
        (b" W2 H2 C440\n", "C440 is not supported"),
        (b" W2 H2 C420p17\n", "C420p17 is not supported"),
        (b" W2 H2 XCOLORRANGE=WIDE\n", "FULL or LIMITED"),
        (b" W2 H2\nFRAME\n12345", "cut short, at 5 of 6 bytes"),
        (b" W2 H2\nFRAME\n", "cut short, at 0 of 6 bytes"),
        (b" W2 H2\nFRAME\n123456FRA", "truncated in a FRAME line"),
        (b" W2 H2\nFRAME\n1234567FRAME\n", "needs a FRAME line at byte 28"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_stream_is_an_error(tmp_path, way, rest, message):
    assert message in frame_refusal(tmp_path, b"YUV4MPEG2" + rest, way, "uint8", ANY)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [("float32", ANY), ("uint8", [4, 2, 3]), ("uint8", [2, *ANY]), ("uint8", [24])],
)
def test_an_input_that_cannot_take_the_frames_is_an_error(tmp_path, dtype, shape):
    data, _ = video("444", 8, False, 2, 4)
    assert "frames are uint8[2, 4, 3]" in frame_refusal(tmp_path, data, "file", dtype, shape)


def test_rgb_is_written_to_the_nearest_level(tmp_path):
    rgb = np.random.default_rng(0).integers(0, 256, (2, 33, 51, 3), dtype="uint8")
    rgb[0, 0, :8] = 255 * np.array(list(np.ndindex(2, 2, 2)))
    stream(tmp_path, rgb.tobytes(), "file", passing(tmp_path, ("uint8", [1, 33, 51, 3])), "out.y4m")
    header, body = (tmp_path / "out.y4m").read_bytes().split(b"\n", 1)
    assert header == b"YUV4MPEG2 W51 H33 F25:1 Ip A1:1 C444 XCOLORRANGE=LIMITED"
    stored = np.frombuffer(body, "uint8").reshape(2, -1)
    assert stored[:, :6].tobytes() == 2 * b"FRAME\n"
    got = stored[:, 6:].reshape(2, 3, 33, 51).transpose(0, 2, 3, 1)
    want = rgb / 255 @ TO_YUV.T * LIMITED_STEPS + [16, 128, 128]
    np.testing.assert_allclose(got, want, rtol=0, atol=0.51)


def test_standard_output_gets_y4m_at_the_sources_rate(tmp_path):
    data, _ = video("420", 8, False, 40, 60)
    written = stream(tmp_path, data, "pipe", passing(tmp_path, ("uint8", ANY)), "-").stdout
    assert written.startswith(b"YUV4MPEG2 W60 H40 F30000:1001 ")
    assert len(written.split(b"\n", 1)[1]) == 2 * (6 + 40 * 60 * 3)
