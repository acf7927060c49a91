"""ImageDecoder against Pillow: every format, the orientation, alpha and the attributes."""

import io
import json
import struct
import subprocess

import numpy as np
import pytest
from harness import PLUGINS, ROOT, assert_same, gengine
from picture_files import (
    ORIENTATION,
    bmp,
    bmp_rows,
    chunk,
    decode,
    encode,
    exif,
    pack_rows,
    pixels,
    png,
    refusal,
    save,
    tiff,
)
from PIL import Image, ImageOps

LOSSLESS = {"lossless": True, "exact": True}


def second_frame():
    return {"save_all": True, "append_images": [Image.new("RGB", (43, 29), "red")]}


def over(image, background):
    paper = Image.new("RGB", image.size, background)
    paper.paste(image, mask=image)
    return paper


def assert_pixels(folder, data, image, within=0):
    """Holds each form of the output against a Pillow image."""
    image = image.convert("RGBA")
    white = over(image, "white")
    wanted = {
        "": white,
        "pixel_format: BGR, background: [10, 20, 30]": np.array(over(image, (10, 20, 30)))[
            ..., ::-1
        ],
        "pixel_format: Grayscale": np.array(white.convert("L"))[..., None],
        "alpha: keep": image,
        "alpha: keep, pixel_format: Grayscale": image.convert("LA"),
        "alpha: drop": image.convert("RGB"),
    }
    for got, want in zip(
        decode(folder, data, *wanted), map(np.array, wanted.values()), strict=True
    ):
        assert (got.dtype, got.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(got.astype(int), want, rtol=0, atol=within)


def assert_as_pillow(folder, data, within=0):
    assert_pixels(folder, data, ImageOps.exif_transpose(Image.open(io.BytesIO(data))), within)


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *((mode, "PNG", {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA")),
        ("P", "PNG", {"transparency": 3}),
        ("P", "PNG", {"transparency": bytes(range(0, 250, 2))}),
        ("L", "PNG", {"transparency": 100}),
        ("RGB", "PNG", {"transparency": tuple(pixels()[1, 2].tolist())}),
        ("RGB", "PNG", second_frame()),
        *((mode, "JPEG", {}) for mode in ("L", "RGB", "CMYK")),
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "JPEG", {"subsampling": 0, "restart_marker_blocks": 2}),
        ("RGB", "MPO", second_frame()),
        *((mode, "WEBP", more) for mode in ("RGB", "RGBA") for more in ({}, LOSSLESS)),
        ("RGB", "WEBP", second_frame()),
        *((mode, "TIFF", {}) for mode in ("1", "L", "LA", "P", "PA", "RGB", "RGBA", "RGBX")),
        *(("1", "TIFF", {"compression": name}) for name in ("group3", "group4", "tiff_ccitt")),
        *(("RGB", "TIFF", {"compression": name}) for name in ("tiff_lzw", "packbits", "jpeg")),
        ("YCbCr", "TIFF", {"compression": "jpeg"}),
        ("RGB", "TIFF", {"big_tiff": True}),
        ("RGB", "TIFF", second_frame()),
        *((mode, "BMP", {}) for mode in ("1", "L", "P", "RGB")),
        ("P", "GIF", {"interlace": False}),
        ("P", "GIF", {"interlace": True, "transparency": 17, "comment": "x" * 300}),
        ("RGB", "GIF", second_frame()),
        *((mode, "JPEG2000", {}) for mode in ("L", "LA", "RGB", "RGBA")),
        ("RGB", "JPEG2000", {"no_jp2": True, "irreversible": True, "mct": 1}),
        ("RGB", "JPEG2000", {"tile_size": (32, 32), "offset": (5, 3)}),
        ("L", "JPEG2000", {"signed": True}),
        *((mode, "PPM", {}) for mode in ("1", "L", "RGB")),
    ],
)
def test_pixels_equal_pillows(tmp_path, mode, kind, options):
    assert_as_pillow(tmp_path, encode(mode, kind, **options))


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
def test_a_tiff_of_another_colour_space_differs_only_by_rounding(tmp_path, mode):
    image = Image.frombytes(mode, (43, 29), pixels(channels=Image.getmodebands(mode)).tobytes())
    assert_as_pillow(tmp_path, save(image, "TIFF", compression="tiff_lzw", strip_size=999), 1)


@pytest.mark.parametrize("options", [{}, LOSSLESS])
def test_a_webp_of_many_slices(tmp_path, options):
    assert_as_pillow(tmp_path, save(Image.fromarray(pixels(150, 170, 4)), "WEBP", **options))


@pytest.mark.parametrize("options", [{}, {"tile_size": (1000, 700)}])
def test_a_jpeg_2000_of_two_bands_keeps_16_bits(tmp_path, options):
    samples = np.add.outer(np.arange(1100), np.arange(1000) * 50).astype(np.uint16)
    data = save(Image.fromarray(samples), "JPEG2000", **options)
    (got,) = decode(tmp_path, data, "pixel_format: Grayscale, dtype: uint16")
    assert_same(got[..., 0], samples)


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_pictures_are_turned_upright(tmp_path, kind, orientation):
    data = encode("RGB", kind, exif=exif(orientation))
    if kind == "TIFF":
        data = tiff(pixels(), 2, block=(16, 16), tags={ORIENTATION: [orientation]})
    stored = Image.open(io.BytesIO(encode("RGB", kind))).convert("RGB")
    stored.getexif()[ORIENTATION] = orientation
    assert_pixels(tmp_path, data, ImageOps.exif_transpose(stored))


@pytest.mark.parametrize("orientation", [3, 6])
def test_a_ycbcr_tiff_is_turned_once(tmp_path, orientation):
    tags = {530: [1, 1]}
    (stored,) = decode(tmp_path, tiff(pixels(), 6, block=(8,), tags=tags), "")
    data = tiff(pixels(), 6, block=(8,), tags={ORIENTATION: [orientation], **tags})
    assert_same(*decode(tmp_path, data, ""), np.rot90(stored, {3: 2, 6: 3}[orientation]))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("kind", "value"), [(3, "H2x"), (4, "I")])
def test_an_orientation_after_a_pngs_pixels(tmp_path, order, kind, value):
    block = struct.pack(f"{order}HIHHHI{value}4x", 42, 8, 1, ORIENTATION, kind, 1, 8)
    after = chunk(b"eXIf", (b"II" if order == "<" else b"MM") + block)
    data = png(43, 29, pack_rows(pixels(), 8), after=after)
    assert_same(*decode(tmp_path, data, ""), np.rot90(pixels()))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (9, 2), (2, 9), (19, 21)])
def test_interlaced_png(tmp_path, height, width):
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    parts = [pixels(height, width)[y::dy, x::dx] for y, x, dy, dx in [*passes, (1, 0, 2, 1)]]
    rows = [row.tobytes() for part in parts if part.size for row in part]
    turn = chunk(b"eXIf", exif(7)[6:])
    assert_as_pillow(tmp_path, png(width, height, rows, interlaced=True, before=turn))


@pytest.mark.parametrize("bits", [2, 4])
def test_samples_of_a_few_bits(tmp_path, bits):
    samples, colours = pixels(channels=1) >> 8 - bits, pixels(1, 1 << bits)[0]
    rows = pack_rows(samples, bits)
    assert_as_pillow(tmp_path, png(43, 29, rows, bits, colour=0))
    assert_as_pillow(tmp_path, png(43, 29, rows, bits, 3, before=chunk(b"PLTE", colours.tobytes())))
    for photometric in (0, 1):
        assert_as_pillow(tmp_path, tiff(samples, photometric, bits))
    for scale in (1, 257):
        data = tiff(samples, 3, bits, tags={320: colours.T.ravel().astype(int) * scale})
        assert_same(*decode(tmp_path, data, ""), colours[samples[..., 0]])


def files_of_16_bits(samples):
    count = samples.shape[2]
    rows = pack_rows(samples, 16)
    yield png(43, 29, rows, 16, colour=[0, 4, 2, 6][count - 1])
    tags = {} if count % 2 else {338: [2]}
    yield tiff(samples, 1 + count // 3, 16, order=">", tags=tags)
    yield tiff(samples, 1 + count // 3, 16, block=(16, 32), planar=True, tags=tags)
    if count % 2:
        yield b"P%d 43 29 65535\n" % (5 + count // 3) + b"".join(rows)


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_samples_of_16_bits_are_kept_or_give_their_high_byte(tmp_path, count):
    samples = pixels(channels=count, dtype="uint16")
    colour = samples[..., [0, 1, 2] if count > 2 else [0, 0, 0]]
    alpha = np.full_like(samples[..., :1], 65535) if count % 2 else samples[..., -1:]
    rgba = np.dstack([colour, alpha])
    styles = ["alpha: keep", "background: [1000]", "alpha: drop, pixel_format: Grayscale"]
    for data in files_of_16_bits(samples):
        kept, blended, grey = decode(tmp_path, data, *(f"dtype: uint16, {s}" for s in styles))
        assert_same(kept, rgba)
        assert_same(blended, np.rint(1000 + (colour - 1000.0) * alpha / 65535).astype("uint16"))
        np.testing.assert_allclose(grey[..., 0], colour @ [0.299, 0.587, 0.114], rtol=0, atol=1)
        assert_pixels(tmp_path, data, Image.fromarray((rgba >> 8).astype("uint8")))


def test_fewer_bits_are_stretched_to_16(tmp_path):
    (got,) = decode(tmp_path, encode("RGB", "PNG"), "dtype: uint16")
    assert_same(got, pixels().astype("uint16") * 257)
    samples = pixels(channels=1, dtype="uint16") >> 4
    (got,) = decode(tmp_path, tiff(samples, 1, 12), "dtype: uint16, pixel_format: Grayscale")
    assert_same(got, np.rint(samples / 4095 * 65535).astype("uint16"))


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("block", [(7,), (16, 32), (48, 48)])
def test_strips_tiles_and_planes(tmp_path, block, planar):
    samples = pixels(channels=4)
    data = tiff(samples, 2, block=block, planar=planar, tags={338: [2]})
    assert_pixels(tmp_path, data, Image.fromarray(samples))


@pytest.mark.parametrize("planar", [False, True])
def test_a_strip_of_many_megabytes(tmp_path, planar):
    samples = np.tile(pixels(1100, 1, dtype="uint16"), (1, 2000, 1))
    data = tiff(samples, 2, 16, block=(1070,), planar=planar)
    assert_same(*decode(tmp_path, data, "dtype: uint16"), samples)


def test_premultiplied_and_undeclared_alpha(tmp_path):
    image = Image.fromarray(pixels(channels=4))
    samples = np.array(image.convert("RGBa"))
    (got,) = decode(tmp_path, tiff(samples, 2, tags={338: [1]}), "")
    np.testing.assert_allclose(got, samples[..., :3] + (255.0 - samples[..., 3:]), rtol=0, atol=1)
    assert_pixels(tmp_path, tiff(np.array(image), 2), image)


def test_a_tiffs_preview_is_skipped(tmp_path):
    preview = Image.new("RGB", (4, 3))
    page = Image.fromarray(pixels())
    page.encoderinfo = {"tiffinfo": {}}
    data = save(preview, "TIFF", tiffinfo={254: 1}, save_all=True, append_images=[page])
    assert_pixels(tmp_path, data, page)


PALETTE = pixels(1, 16, 4).tobytes()
INDEXES = pixels(channels=1) >> 4
RUNS_8 = bytes([2, 5, 0, 3, 1, 2, 3, 0, 0, 0, 1, 9, 4, 7, 0, 0, 5, 4, 0, 1])
RUNS_4 = bytes([5, 0x5A, 0, 0, 0, 4, 0x12, 0x34, 1, 0x70, 0, 0, 3, 0x9F, 2, 0x11, 0, 1])
MASKS_565 = (0xF800, 0x7E0, 0x1F)
MASKS_ARGB = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
QUADS = bmp_rows(pixels(channels=4))
PAIRS = bmp_rows(pixels(channels=2))
BITMAPS = {
    "top-down": bmp(43, -29, 24, bmp_rows(pixels())),
    "gap": bmp(43, 29, 24, bmp_rows(pixels()), gap=6),
    "many-bands": bmp(401, 300, 24, bmp_rows(pixels(300, 401))),
    "4-bit": bmp(43, 29, 4, bmp_rows(INDEXES, 4), palette=PALETTE),
    "os2": bmp(43, 29, 4, bmp_rows(INDEXES, 4), header_size=12, palette=PALETTE[:48]),
    "rle-8": bmp(5, 3, 8, RUNS_8, compression=1, palette=PALETTE),
    "rle-4": bmp(5, 3, 4, RUNS_4, compression=2, palette=PALETTE),
    "555": bmp(43, 29, 16, PAIRS),
    "565": bmp(43, 29, 16, PAIRS, compression=3, masks=MASKS_565),
    "unused-alpha": bmp(43, 29, 32, bmp_rows(pixels(channels=4) * np.uint8([1, 1, 1, 0]))),
    **{f"alpha-{size}": bmp(43, 29, 32, QUADS, 3, size, MASKS_ARGB) for size in (56, 108, 124)},
}


@pytest.mark.parametrize("name", BITMAPS)
def test_kinds_of_bmp(tmp_path, name):
    assert_as_pillow(tmp_path, BITMAPS[name], within=name in ("555", "565"))


def test_a_bmp_has_the_alpha_that_pillow_saved(tmp_path):
    assert_pixels(tmp_path, encode("RGBA", "BMP"), Image.fromarray(pixels(channels=4)))


def test_pixels_that_a_bmps_runs_skip_have_the_first_colour(tmp_path):
    data = bmp(4, -3, 8, bytes([1, 5, 0, 2, 1, 1, 1, 7, 0, 1]), compression=1, palette=PALETTE)
    indexes = np.array([[5, 0, 0, 0], [0, 0, 7, 0], [0, 0, 0, 0]])
    assert_same(*decode(tmp_path, data, ""), pixels(1, 16, 4)[0, :, 2::-1][indexes])


def test_the_canvas_around_a_first_frame_is_transparent(tmp_path):
    canvas = Image.new("RGBA", (60, 40))
    canvas.paste(Image.fromarray(pixels()).convert("P"), (4, 6))
    animation = save(canvas, "WEBP", save_all=True, append_images=[canvas.rotate(180)], **LOSSLESS)
    assert_pixels(tmp_path, animation, canvas)
    size, frame = struct.pack("<HH", 43, 29), b"," + struct.pack("<HH", 4, 6)
    gif = encode("P", "GIF").replace(b",\0\0\0\0" + size, frame + size)
    assert_pixels(tmp_path, gif.replace(size, struct.pack("<HH", 60, 40), 1), canvas)
    assert_pixels(tmp_path, gif, canvas.crop((0, 0, 47, 35)))


@pytest.mark.parametrize(
    "data",
    [
        b"P1\n# a comment\n3 2\n101\n0 1 1",
        b"P2 2 2 15\r\n0 5\r\n10 15\r\n",
        b"P3 1 1 255 1 2 3\n",
        b"P5 2 1 3 \x01\x02",
    ],
)
def test_kinds_of_pnm(tmp_path, data):
    assert_as_pillow(tmp_path, data)


def test_a_pnm_header_with_the_line_ends_of_windows(tmp_path):
    assert decode(tmp_path, b"P6\r\n1 1\r\n255\r\nabc", "")[0].tobytes() == b"abc"


@pytest.mark.parametrize(
    ("style", "message"),
    [
        ("dtype: float32", "must be uint8 or uint16"),
        ("background: [1, 2]", "has 2 values"),
        ("background: [256]", "outside 0 to 255"),
        ("background: [0], alpha: keep", "only with 'alpha: blend'"),
    ],
)
def test_a_wrong_attribute_is_named(tmp_path, style, message):
    assert message in refusal(tmp_path, encode("L", "PNG"), style)


def test_the_shipped_digit_is_a_3_however_it_is_saved(tmp_path):
    digit = Image.open(ROOT / "graphs" / "digit.png").convert("L")
    for kind in ("jpg", "png", "webp", "tiff", "bmp", "gif", "pgm"):
        digit.save(tmp_path / f"plain.{kind}")
    turns = Image.Transpose
    undo = [turns.FLIP_LEFT_RIGHT, turns.ROTATE_180, turns.FLIP_TOP_BOTTOM, turns.TRANSPOSE]
    for orientation, turn in enumerate([*undo, turns.ROTATE_90, turns.TRANSVERSE], 2):
        digit.transpose(turn).save(tmp_path / f"{orientation}.jpg", exif=exif(orientation))
    digit.transpose(turns.ROTATE_270).save(tmp_path / "8.jpg", exif=exif(8))
    for ink in ("black", "white", "grey", "yellow"):
        drawing = Image.new("RGBA", digit.size, ink)
        drawing.putalpha(ImageOps.invert(ImageOps.autocontrast(digit)))
        for kind in ("png", "webp", "tiff", "bmp"):
            drawing.save(tmp_path / f"{ink}.{kind}")
    done = gengine("run", ROOT / "graphs" / "digits.yaml", "--each", tmp_path, "--top", 1)
    results = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["outputs"][0]["top"][0]["index"] for result in results] == [3] * 30


def test_libtiff_is_not_loaded_with_the_plugin():
    dynamic = subprocess.check_output(["objdump", "-p", PLUGINS / "image.so"], text=True)
    assert "libpng" in dynamic
    assert "libtiff" not in dynamic
