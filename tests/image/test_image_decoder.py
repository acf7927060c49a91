"""ImageDecoder against Pillow, and on files that are damaged or too large."""

import io
import struct
import zlib

import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs

Image = pytest.importorskip("PIL.Image")

GRAPH = """
gengine: 1
inputs: {file: {type: uint8, shape: [bytes]}}
nodes:
  - {op: ImageDecoder, in: file, out: rgb}
  - {op: ImageDecoder, in: file, out: bgr, pixel_format: BGR}
  - {op: ImageDecoder, in: file, out: grey, pixel_format: Grayscale}
outputs: [rgb, bgr, grey]
"""


def pixels(height=29, width=43):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), "uint8")


def encode(mode, kind, **options):
    file = io.BytesIO()
    Image.fromarray(pixels()).convert(mode).save(file, kind, **options)
    return file.getvalue()


def png(width, height, rows, depth=8, interlaced=False):
    """An RGB file from the bytes of its rows, in the forms that Pillow cannot write."""
    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, interlaced)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        for name, body in ((b"IHDR", header), (b"IDAT", data), (b"IEND", b""))
    )


def arguments(folder, data):
    (folder / "decode.yaml").write_text(GRAPH)
    (folder / "picture").write_bytes(data)
    return folder / "decode.yaml", "-i", folder / "picture"


def assert_as_pillow(folder, data):
    want = Image.open(io.BytesIO(data)).convert("RGBA").convert("RGB")
    rgb, bgr, grey = run_outputs(folder, *arguments(folder, data))
    assert_same(rgb, np.array(want))
    assert_same(bgr, np.array(want)[..., ::-1])
    assert_same(grey, np.array(want.convert("L"))[..., None])


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "PNG", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        ("P", "PNG", {"transparency": 3}),
        ("P", "PNG", {"bits": 4}),
        ("RGB", "PNG", {"transparency": (1, 2, 3)}),
        *((mode, "JPEG", {}) for mode in ("L", "RGB", "CMYK")),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "JPEG", {"subsampling": 0}),
    ],
)
def test_pixels_equal_pillows(tmp_path, mode, kind, options):
    assert_as_pillow(tmp_path, encode(mode, kind, **options))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (9, 2), (2, 9), (19, 21)])
def test_interlaced_png(tmp_path, height, width):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    parts = [pixels(height, width)[y::dy, x::dx] for y, x, dy, dx in [*passes, (1, 0, 2, 1)]]
    rows = [row.tobytes() for part in parts if part.size for row in part]
    assert_as_pillow(tmp_path, png(width, height, rows, interlaced=True))


def test_png_of_16_bits(tmp_path):
    assert_as_pillow(tmp_path, png(3, 29, [row.tobytes() for row in pixels(29, 6)], depth=16))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encode("RGB", "PNG")[:999], "truncated"),
        (encode("RGB", "JPEG")[:999], "Premature end"),
        (encode("RGB", "JPEG", progressive=True)[:999], "Premature end"),
        (b"\xff\xd8\xff\xd9", "cannot decode the JPEG"),
        (png(50_000, 50_000, []), "50000 x 50000 pixels, and the limit"),
        (encode("RGB", "JPEG").replace(b"\0\x1d\0\x2b", b"\xf0\0\xf0\0"), "and the limit"),
        (encode("P", "GIF"), "a GIF picture"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_picture_is_an_error(tmp_path, data, message):
    assert message in gengine("run", *arguments(tmp_path, data), status=1).stderr
