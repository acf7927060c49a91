"""Writes picture files, by Pillow or in the forms that Pillow cannot write, and decodes them."""

import io
import struct
import zlib

import numpy as np
from harness import gengine
from PIL import Image

ORIENTATION = 274


def pixels(height=29, width=43, channels=3, dtype="uint8"):
    top = np.iinfo(dtype).max
    return np.random.default_rng(0).integers(0, top + 1, (height, width, channels), dtype)


def save(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def encode(mode, kind, **options):
    """Noise, with noise for alpha too if the mode has it."""
    image = Image.fromarray(pixels(channels=4 if "A" in mode else 3))
    return save(image.convert(mode), kind, **options)


def exif(orientation):
    block = Image.Exif()
    block[ORIENTATION] = orientation
    return block.tobytes()


def chunk(name, body):
    return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))


def png(width, height, rows, depth=8, colour=2, interlaced=False, before=b"", after=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced)
    data = chunk(b"IDAT", zlib.compress(b"".join(b"\0" + row for row in rows)))
    start = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header)
    return start + before + data + after + chunk(b"IEND", b"")


def pack_rows(samples, bits, order=">"):
    """The bytes of each row of [height, ...] samples."""
    rows = samples.reshape(len(samples), -1)
    if bits == 16:
        return [row.astype(order + "u2").tobytes() for row in rows]
    shifts = np.arange(bits)[::-1]
    return [np.packbits((row[:, None] >> shifts & 1).astype("u1")).tobytes() for row in rows]


def tiff(samples, photometric, bits=8, block=None, planar=False, order="<", tags=None):
    """Deflated [height, width, n] samples. A block is a strip's (rows,) or a tile's shape."""
    height, width, count = samples.shape
    rows, columns = (*(block or [height]), width)[:2]
    is_tiled = len(block or []) == 2
    if is_tiled:
        samples = np.pad(samples, [(0, -height % rows), (0, -width % columns), (0, 0)])
    blocks = [
        zlib.compress(b"".join(pack_rows(plane[y : y + rows, x : x + columns], bits, order)), 1)
        for plane in (np.moveaxis(samples, 2, 0) if planar else [samples])
        for y in range(0, height, rows)
        for x in range(0, width, columns)
    ]
    sizes = [len(data) for data in blocks]
    starts = list(np.cumsum([0, *sizes[:-1]]))
    fields = {256: [width], 257: [height], 258: [bits] * count, 259: [8], 262: [photometric]}
    fields |= {277: [count], 284: [1 + planar]}
    fields |= {322: [columns], 323: [rows], 324: starts, 325: sizes} if is_tiled else {}
    fields |= {} if is_tiled else {273: starts, 278: [rows], 279: sizes}
    fields |= tags or {}
    # The directory comes first, so that a file that is cut short loses pixels.
    lists_at = 8 + 2 + 12 * len(fields) + 4
    data_at = lists_at + sum(4 * len(values) for values in fields.values() if len(values) > 1)
    directory, lists = b"", b""
    for tag, values in sorted(fields.items()):
        values = np.array(values) + (data_at if tag in (273, 324) else 0)
        place = values[0] if len(values) == 1 else lists_at + len(lists)
        directory += struct.pack(order + "HHII", tag, 4, len(values), place)
        lists += values.astype(order + "u4").tobytes() if len(values) > 1 else b""
    start = (b"II" if order == "<" else b"MM") + struct.pack(order + "HIH", 42, 8, len(fields))
    return start + directory + bytes(4) + lists + b"".join(blocks)


def bmp(width, height, bits, data, compression=0, header_size=40, masks=(), palette=b"", gap=0):
    if header_size == 12:
        header = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        fields = (header_size, width, height, 1, bits, compression, len(data), len(palette) // 4)
        header = struct.pack("<IiiHHII8xI4x", *fields) + np.array(masks, "<u4").tobytes()
    header = header.ljust(header_size, b"\0") + palette + bytes(gap)
    start = 14 + len(header)
    return b"BM" + struct.pack("<I4xI", start + len(data), start) + header + data


def bmp_rows(samples, bits=8):
    """From the bottom up, and padded."""
    return b"".join(row + bytes(-len(row) % 4) for row in pack_rows(samples[::-1], bits, "<"))


def run_decoder(folder, data, styles, status=0):
    nodes = [f"{{op: ImageDecoder, in: x, out: y{i}, {style}}}" for i, style in enumerate(styles)]
    (folder / "decode.yaml").write_text(
        "gengine: 1\ninputs: {x: {type: uint8, shape: [bytes]}}\n"
        f"nodes: [{', '.join(nodes)}]\noutputs: [{', '.join(f'y{i}' for i in range(len(nodes)))}]"
    )
    (folder / "picture").write_bytes(data)
    arguments = (folder / "decode.yaml", "-i", folder / "picture", "--output-dir", folder)
    return gengine("run", *arguments, status=status)


def decode(folder, data, *styles):
    """One array for each text of attributes. No library may print anything."""
    assert run_decoder(folder, data, styles).stderr == ""
    return [np.load(folder / f"output_{i}.npy") for i in range(len(styles))]


def refusal(folder, data, style=""):
    (message,) = run_decoder(folder, data, [style], status=1).stderr.splitlines()
    return message
