"""A picture file as the value of an input or a constant."""

import json
import subprocess

import numpy as np
import pytest
from harness import COMMAND, assert_same, gengine, run_outputs
from picture_files import ORIENTATION, decode, encode, pixels, png, save
from PIL import Image
from tensor_files import passing, read, refusal


def written(folder, data, name="picture"):
    (folder / name).write_bytes(data)
    return folder / name


def piped(folder, data, dtype, shape):
    command = [COMMAND, "run", passing(folder, (dtype, shape)), "-i", "-", "--output-dir", folder]
    subprocess.run(command, input=data, capture_output=True, check=True)
    return np.load(folder / "output_0.npy")


@pytest.mark.parametrize(
    ("mode", "kind", "options"),
    [
        *(("RGB", kind, {}) for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM")),
        *((mode, "PPM", {}) for mode in ("1", "L")),
        ("CMYK", "JPEG", {}),
        ("RGBA", "PNG", {}),
        ("RGB", "TIFF", {"big_tiff": True}),
        ("I;16B", "TIFF", {}),
    ],
)
def test_a_file_without_a_suffix_and_a_pipe_give_the_decoders_pixels(tmp_path, mode, kind, options):
    data = encode(mode, kind, **options)
    (want,) = decode(tmp_path, data, "")
    assert_same(read(tmp_path, written(tmp_path, data), "uint8", ["h", "w", 3]), want)
    assert_same(piped(tmp_path, data, "uint8", ["h", "w", 3]), want)


@pytest.mark.parametrize(
    ("dtype", "shape", "style", "index"),
    [
        ("uint8", [29, 43, 3], "", ...),
        ("uint8", ["h", "w", "c"], "", ...),
        ("uint8", [1, "h", "w", 3], "", None),
        ("uint8", ["n", 29, 43, 3], "", None),
        ("uint8", ["h", "w", 1], "pixel_format: Grayscale", ...),
        ("uint8", ["h", "w"], "pixel_format: Grayscale", (..., 0)),
        ("uint8", ["h", "w", 2], "pixel_format: Grayscale, alpha: keep", ...),
        ("uint8", ["h", "w", 4], "alpha: keep", ...),
        ("uint16", ["h", "w", 3], "dtype: uint16", ...),
    ],
)
def test_the_input_decides_the_channels(tmp_path, dtype, shape, style, index):
    data = encode("RGBA", "PNG")
    (want,) = decode(tmp_path, data, style)
    assert_same(read(tmp_path, written(tmp_path, data), dtype, shape), want[index])


def test_a_fixed_size_is_that_of_the_upright_picture(tmp_path):
    tags = Image.Exif()
    tags[ORIENTATION] = 6
    path = written(tmp_path, save(Image.fromarray(pixels()), "PNG", exif=tags))
    assert_same(read(tmp_path, path, "uint8", [43, 29, 3]), np.rot90(pixels(), -1))
    message = refusal(tmp_path, path, "uint8", [29, 43, 3])
    assert "43 pixels high and 29 wide, but uint8[29, 43, 3] is wanted; resize" in message


@pytest.mark.parametrize("shape", [["n"], None])
def test_an_input_of_bytes_gets_the_file(tmp_path, shape):
    data = encode("RGB", "JPEG")
    assert read(tmp_path, written(tmp_path, data, "a.jpg"), "uint8", shape).tobytes() == data


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        ("float32", [1, 29, 43, 3]),
        ("float32", None),
        ("int8", ["h", "w", 3]),
        ("uint8", [1, 3, 29, 43]),
        ("uint8", [2, 29, 43, 3]),
        ("uint8", []),
    ],
)
def test_an_input_that_is_no_picture_is_told_what_to_do(tmp_path, dtype, shape):
    message = refusal(tmp_path, written(tmp_path, encode("RGB", "PNG")), dtype, shape)
    assert "a picture is read as uint8 [height, width, channels]" in message
    assert "image.Warp" in message


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("cut.png", encode("RGB", "PNG")[:500], "cannot decode the PNG: the file is truncated"),
        ("empty.JPG", b"", "the data is empty"),
        ("phone.heic", b"\0\0\0\x18ftypheic" + bytes(20), "a HEIC picture"),
        ("huge.png", png(20000, 20000, []), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name, data, message):
    said = refusal(tmp_path, written(tmp_path, data, name), "uint8", ["h", "w", 3])
    assert name in said
    assert message in said


@pytest.mark.parametrize("start", [b"MMM", b"BMB", b"II*I", b"P5 P5 ", b"\xff\xd8\xff\xff"])
def test_raw_pixels_that_start_like_a_magic_number_stay_raw(tmp_path, start):
    data = start + pixels().tobytes()[len(start) :]
    assert piped(tmp_path, data, "uint8", [29, 43, 3]).tobytes() == data


def test_a_constant_and_a_default_of_another_size(tmp_path):
    written(tmp_path, encode("RGB", "PNG"), "a.png")
    Image.fromarray(pixels(5, 7)).save(tmp_path / "b.png")
    graph = tmp_path / "constant.yaml"
    graph.write_text(
        "gengine: 1\n"
        "inputs: {x: {type: uint8, shape: [h, w, 3], default: {file: a.png}}}\n"
        "constants: {a: {type: uint8, shape: [29, 43, 3], file: a.png}, b: {file: a.png}}\n"
        "outputs: [x, a, b]"
    )
    default, constant, content = run_outputs(tmp_path, graph)
    assert_same(default, pixels())
    assert_same(constant, pixels())
    assert content.tobytes() == encode("RGB", "PNG")
    assert_same(run_outputs(tmp_path, graph, "-i", tmp_path / "b.png")[0], pixels(5, 7))


def test_each_file_of_a_folder_has_its_own_size(tmp_path):
    (tmp_path / "photos").mkdir()
    for size in range(1, 6):
        Image.fromarray(pixels(size, 2)).save(tmp_path / f"photos/{size}.png")
    graph = passing(tmp_path, ("uint8", ["h", "w", 3]))
    lines = gengine("run", graph, "--each", tmp_path / "photos").stdout.splitlines()
    got = [json.loads(line)["outputs"][0]["values"] for line in lines]
    assert got == [pixels(size, 2).ravel().tolist() for size in range(1, 6)]
