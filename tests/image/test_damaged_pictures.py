"""Damaged, oversized and foreign files are errors, and harmless oddities are not."""

import io
import json
import struct

import numpy as np
import pytest
from harness import ROOT, assert_same, gengine
from picture_files import bmp, chunk, decode, encode, pack_rows, pixels, png, refusal, tiff
from PIL import Image

JPEG = encode("RGB", "JPEG")
PROGRESSIVE = encode("RGB", "JPEG", progressive=True)
PNG = encode("RGB", "PNG")
GIF = encode("P", "GIF")
CODESTREAM = encode("RGB", "JPEG2000", no_jp2=True)
ROWS = pack_rows(pixels(), 8)
END = b"\xff\xd9"
SCAN = b"\xff\xda"
WHOLE = {
    "jpeg": JPEG,
    "progressive": PROGRESSIVE,
    "png": PNG,
    "webp": encode("RGBA", "WEBP"),
    "lossless": encode("RGB", "WEBP", lossless=True),
    "tiff": encode("RGB", "TIFF"),
    "lzw": encode("RGB", "TIFF", compression="tiff_lzw"),
    "tiles": tiff(pixels(), 2, block=(16, 16)),
    "bmp": encode("RGB", "BMP"),
    "runs": bmp(5, 20, 8, bytes([2, 1, 0, 3, 1, 0, 1, 0, 0, 0]) * 20, 1, palette=bytes(range(8))),
    "gif": GIF,
    "pnm": encode("RGB", "PPM"),
    "jpeg 2000": encode("RGB", "JPEG2000"),
    "codestream": encode("RGB", "JPEG2000", no_jp2=True, tile_size=(16, 16)),
}


def overwrite(data, start, new):
    return data[:start] + new + data[start + len(new) :]


def with_half_a_strip(mode, compression):
    data = encode(mode, "TIFF", compression=compression)
    (size,) = Image.open(io.BytesIO(data)).tag_v2[279]
    entry = struct.pack("<HHI", 279, 4, 1)
    return overwrite(data, data.index(entry) + 8, struct.pack("<I", size // 2))


def with_half_a_bitstream(**options):
    """The container's sizes agree with what is left."""
    data = encode("RGB", "WEBP", **options)
    body = data[20:][: len(data) // 4 * 2]
    sizes = [struct.pack("<I", len(body) + more) for more in (12, 0)]
    return b"RIFF" + sizes[0] + data[8:16] + sizes[1] + body


def with_sizes(side, tile_side):
    return overwrite(CODESTREAM, 8, struct.pack(">6I", side, side, 0, 0, tile_side, tile_side))


def with_a_wrong_adler_sum():
    start = PNG.index(b"IDAT")
    return PNG[: start - 4] + chunk(b"IDAT", PNG[start + 4 : -20] + bytes(4)) + PNG[-12:]


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_is_cut_anywhere_is_an_error(tmp_path, name):
    data = WHOLE[name]
    sizes = {*range(60), *np.linspace(0, len(data) - 13, 60, dtype=int)}
    for size in sizes:
        (tmp_path / f"cut{size}").write_bytes(data[:size])
    done = gengine("run", ROOT / "graphs" / "digits.yaml", "--each", tmp_path, status=1)
    assert ["error" in json.loads(line) for line in done.stdout.splitlines()] == [True] * len(sizes)
    assert len(done.stderr.splitlines()) == len(sizes) + 1


BAD = {
    "png cut": (PNG[:999], "truncated"),
    "png pixels": (overwrite(PNG, 999, b"damage"), "cannot decode the PNG"),
    "png sum": (with_a_wrong_adler_sum(), "incorrect data check"),
    "png rows": (png(43, 30, ROWS), "Not enough image data"),
    "png alpha": (png(43, 29, ROWS, before=chunk(b"tRNS", bytes(6))[:-1] + b"?"), "tRNS: CRC"),
    "png index": (png(1, 1, [b"\1"], colour=3, before=chunk(b"PLTE", bytes(3))), "palette only 1"),
    "jpeg cut": (JPEG[:999], "Premature end"),
    "jpeg ends early": (JPEG[:999] + END, "premature end of data segment"),
    "jpeg loses bytes": (JPEG[:800] + JPEG[1000:], "Corrupt JPEG data"),
    "jpeg repeats bytes": (JPEG[:1000] + JPEG[800:], "Corrupt JPEG data"),
    "jpeg has a hole": (JPEG[:999] + bytes(9999) + END, "Corrupt JPEG data"),
    "jpeg ends in zeros": (JPEG[:999] + bytes(9999), "cannot decode the JPEG"),
    "jpeg lacks scans": (PROGRESSIVE[: PROGRESSIVE.rindex(SCAN)] + END, "lacks its last scans"),
    "jpeg is empty": (b"\xff\xd8" + END, "cannot decode the JPEG"),
    "webp lossy": (with_half_a_bitstream(), "cannot decode the WebP"),
    "webp lossless": (with_half_a_bitstream(lossless=True), "cannot decode the WebP"),
    **{
        f"tiff {name}": (with_half_a_strip(mode, name), "cannot decode the TIFF")
        for mode, names in [("RGB", "tiff_lzw packbits jpeg tiff_deflate"), ("1", "group3 group4")]
        for name in names.split()
    },
    "tiff ycbcr": (with_half_a_strip("YCbCr", "tiff_lzw"), "cannot decode the TIFF"),
    "tiff sum": (tiff(pixels(), 2, tags={257: [28]})[:-4] + bytes(4), "cannot decode the TIFF"),
    "tiff float": (encode("F", "TIFF"), "32-bit float samples"),
    "tiff lab": (tiff(pixels(), 8), "save it as RGB"),
    "tiff bands": (tiff(pixels(channels=5), 1), "5 bands"),
    "tiff preview": (tiff(pixels(), 2, tags={254: [1]}), "only previews"),
    "bmp run": (bmp(2, 1, 8, bytes([9, 0, 0, 1]), 1, palette=bytes(4)), "past the end of its row"),
    "bmp index": (bmp(1, 1, 8, b"\2\0\0\0", palette=bytes(8)), "palette only 2"),
    "bmp holds a png": (bmp(43, 29, 0, PNG, compression=5), "compression 5"),
    "bmp is empty": (bmp(0, 1, 24, b""), "0 x 1 pixels"),
    "gif rows": (GIF.replace(b"+\0\x1d\0", b"+\0\x1e\0"), "cannot decode the GIF"),
    "pnm sample": (b"P2 1 1 3 4", "above the stated maximum"),
    "large png": (png(50_000, 50_000, []), "50000 x 50000 pixels, and the limit"),
    "long png": (png(2_000_000, 1, []), "1000000 on a side"),
    "large jpeg": (JPEG.replace(b"\0\x1d\0\x2b", b"\xf0\0\xf0\0"), "and the limit"),
    "large webp": (overwrite(encode("RGB", "WEBP"), 26, b"\xff\x3f\xff\x3f"), "and the limit"),
    "large tiff": (tiff(pixels(), 2, tags={256: [50_000], 257: [50_000]}), "and the limit"),
    "large tile": (tiff(pixels(), 2, 8, (48, 48), tags={322: [1 << 16], 323: [1 << 16]}), "limit"),
    "large bmp": (bmp(2**31 - 1, -(2**31), 32, b""), "and the limit"),
    "large gif": (overwrite(GIF, 6, b"\xff" * 4), "and the limit"),
    "large pnm": (b"P5 99999999999 99999999999 255 ", "and the limit"),
    "heic": (b"\0\0\0\x18ftypheic", "a HEIC picture; give a JPEG, PNG, WebP"),
    "avif": (b"\0\0\0\x18ftypavif", "an AVIF picture"),
    "large jpeg 2000": (with_sizes(2**20, 2**20), "and the limit"),
    "jpeg 2000 lacks tiles": (with_sizes(100, 50), "tiles are missing"),
    "jpeg 2000 channels": (overwrite(CODESTREAM, 40, b"\1\0"), "more than 4 channels"),
    "jpeg 2000 ycbcr": (encode("YCbCr", "JPEG2000"), "neither grey nor RGB"),
    "empty": (b"", "empty"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_picture_is_an_error(tmp_path, name):
    data, message = BAD[name]
    assert message in refusal(tmp_path, data)


BAD_EXIF = b"Exif\0\0II*\0\xff\xff\xff\x7fnonsense"
ODD = {
    **{f"{name} with a tail": (data + b"a tail" * 9, data) for name, data in WHOLE.items()},
    "jpeg between markers": (JPEG.replace(SCAN, bytes(range(99)) + SCAN), JPEG),
    "jpeg with stray bytes": (JPEG[:-2] + b"stray bytes" + END, JPEG),
    "jpeg with padding": (JPEG[:-2] + bytes(999) + b"\xff" + END, JPEG),
    "jpeg of a later version": (JPEG.replace(b"JFIF\0\1", b"JFIF\0\3"), JPEG),
    "jpeg with zeros for a scan's range": (JPEG.replace(b"\x11\0\x3f\0", b"\x11\0\0\0"), JPEG),
    **{
        f"{kind} with bad exif": (encode("RGB", kind, exif=BAD_EXIF), encode("RGB", kind))
        for kind in ("JPEG", "PNG", "WEBP")
    },
    "png with a bad chunk": (png(43, 29, ROWS, before=chunk(b"tEXt", b"a\0b")[:-1] + b"?"), PNG),
    "png with a bad profile": (png(43, 29, ROWS, before=chunk(b"iCCP", b"nonsense")), PNG),
    "png with a row to spare": (png(43, 29, [*ROWS, ROWS[0]]), PNG),
    "png without its end": (PNG[:-12], PNG),
    "tiff with bad tags": (tiff(pixels(), 2, tags={296: [99], 34665: [1 << 30], 60000: [1]}), PNG),
    "tiff with a row to spare": (tiff(pixels(30), 2, tags={257: [29]}), PNG),
    "bmp without its last padding": (WHOLE["bmp"][:-3], PNG),
    "gif with a stray zero": (GIF.replace(b",\0\0\0\0+", b"\0,\0\0\0\0+"), GIF),
}


@pytest.mark.parametrize("name", ODD)
def test_a_harmless_oddity_changes_nothing(tmp_path, name):
    odd, plain = ODD[name]
    assert odd != plain
    assert_same(*decode(tmp_path, odd, ""), *decode(tmp_path, plain, ""))
