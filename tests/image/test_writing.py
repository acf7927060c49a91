"""image.Encode against Pillow and OpenCV, and the command's ways to write a picture."""

import io
import json
import os
import resource
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest
from harness import assert_same, gengine, run_outputs
from node_runs import node, write_nodes
from picture_files import encode, pixels, save
from PIL import Image
from tensor_files import passing


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Has in.png, and two.yaml, which gives a picture's negative and its size."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(pixels()).save("in.png")
    Path("two.yaml").write_text("""
        gengine: 1
        inputs: {x: {type: uint8, shape: [h, w, 3]}}
        nodes: [{op: BitwiseNot, in: x, out: negative}, {op: Shape, in: x, out: size}]
        outputs: [negative, size]""")


def encoder(array, **style):
    return write_nodes(Path(), [node("image.Encode", "x", "y", **style)], {"x": array})


def encoded(array, **style):
    return run_outputs(Path(), *encoder(array, **style))[0].tobytes()


def opened(file):
    return np.array(Image.open(io.BytesIO(file) if isinstance(file, bytes) else file))


def listing():
    return sorted(str(path) for path in Path().rglob("*"))


@pytest.mark.parametrize(
    "shape", [(29, 43), (29, 43, 1), (29, 43, 2), (29, 43, 3), (29, 43, 4), (1, 29, 43, 3)]
)
def test_a_png_holds_the_same_pixels(shape):
    array = np.resize(pixels(channels=4), shape)
    assert_same(opened(encoded(array)), array.squeeze())


def test_a_png_of_16_bits():
    array = pixels(dtype="uint16")
    file = np.frombuffer(encoded(array), "uint8")
    assert_same(cv2.imdecode(file, cv2.IMREAD_UNCHANGED)[..., ::-1], array)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quality", [1, 89, 90, 100])
def test_a_jpeg_is_pillows(channels, quality):
    array = pixels(channels=channels)
    subsampling = "4:4:4" if quality >= 90 or channels == 1 else "4:2:0"
    want = save(Image.fromarray(array.squeeze()), "JPEG", quality=quality, subsampling=subsampling)
    assert_same(opened(encoded(array, format="jpeg", quality=quality)), opened(want))


@pytest.mark.parametrize(
    ("array", "style", "message"),
    [
        (pixels(channels=5), {}, "1 to 4 channels], not uint8[29, 43, 5]"),
        (pixels(channels=4), {"format": "jpeg"}, "1 or 3 channels], not uint8[29, 43, 4]"),
        (pixels(dtype="uint16"), {"format": "jpeg"}, "a JPEG takes uint8"),
        (pixels(0), {}, "from 1 to 1000000 pixels on a side"),
        (pixels(1, 65501, 1), {"format": "jpeg"}, "from 1 to 65500 pixels on a side"),
        (pixels(), {"quality": 101}, "'quality' is 101"),
    ],
)
def test_what_a_format_cannot_hold_is_named(array, style, message):
    assert message in gengine("run", *encoder(array, **style), status=1).stderr


def test_an_output_goes_to_a_file_in_place_of_being_printed():
    printed = gengine("run", "two.yaml", "-i", "in.png", "-o", "new/out.PNG").stdout
    assert "  saved as new/out.PNG\nsize: int64[3]\n  [29, 43, 3]" in printed
    assert_same(opened("new/out.PNG"), ~pixels())
    assert os.listdir("new") == ["out.PNG"]
    line = gengine("run", "two.yaml", "-i", "in.png", "-o", "out.jpeg", "--json").stdout
    assert [output["name"] for output in json.loads(line)["outputs"]] == ["size"]
    assert Path("out.jpeg").read_bytes() == encoded(~pixels(), format="jpeg")
    gengine("run", "two.yaml", "-i", "in.png", "-o", "size=s.npy", "-o", "negative=n.raw")
    assert np.load("s.npy").tolist() == [29, 43, 3]
    assert Path("n.raw").read_bytes() == (~pixels()).tobytes()
    gengine("run", "two.yaml", "-i", "in.png", "--expect", "new/out.PNG")


def test_encoded_bytes_are_written_as_they_are():
    gengine("run", *encoder(pixels(), format="jpeg", quality=30), "-o", "out.jpg")
    assert Path("out.jpg").read_bytes() == encoded(pixels(), format="jpeg", quality=30)
    done = gengine("run", *encoder(pixels(), format="jpeg"), "-o", "out.png", status=1)
    assert done.stderr.startswith("out.png: ")
    assert "nor the bytes of a PNG" in done.stderr
    assert not any("out.png" in name or ".tmp" in name for name in listing())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o in.png", "will not overwrite"),
        ("-o out.webp", "written as .png or .jpg"),
        ("-o size=out.png", "not int64[3]; that is output 'size', and -o NAME=FILE chooses"),
        ("-o sise=out.png", "did you mean 'size'?"),
        ("-o out.npy -o ./out.npy", "two things"),
        ("-o -", "-o needs a file"),
        ("-o in.png/out.png", "cannot make the folder"),
    ],
)
def test_a_refusal_writes_nothing(flags, message):
    before = listing()
    assert message in gengine("run", "two.yaml", "-i", "in.png", *flags.split(), status=1).stderr
    assert listing() == before
    assert_same(opened("in.png"), pixels())


def test_a_failed_write_keeps_the_earlier_file_and_a_good_one_keeps_its_link():
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    Path("earlier").write_text("kept")
    Path("out.png").symlink_to("earlier")
    before = listing()
    command = ("run", "two.yaml", "-i", "in.png", "-o", "out.png")
    done = gengine(*command, status=1, preexec_fn=limit_files)
    assert "cannot write 'out.png': File too large" in done.stderr
    assert (Path("earlier").read_text(), listing()) == ("kept", before)
    gengine(*command)
    assert_same(opened("earlier"), ~pixels())


def test_each_file_gets_a_result_of_its_name():
    Path("photos").mkdir()
    for height, name in enumerate(["a.bmp", "a.png", "b.c.png", "d"], 1):
        Image.fromarray(pixels(height)).save(f"photos/{name}", "PNG")
    done = gengine("run", "two.yaml", "--each", "photos", "-o", "out/{}-x.png", status=1)
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    assert "out/a-x.png holds the result of another file" in lines.pop(1)["error"]
    assert [line["outputs"][0]["values"][0] for line in lines] == [1, 3, 4]
    assert sorted(os.listdir("out")) == ["a-x.png", "b.c-x.png", "d-x.png"]
    for height, name in [(1, "a"), (3, "b.c"), (4, "d")]:
        assert_same(opened(f"out/{name}-x.png"), ~pixels(height))


@pytest.mark.parametrize(
    ("each", "target", "message"),
    [
        ("links", "out.png", "{} must stand for each file's name"),
        ("links", "links/{}.jpg", "--each reads that folder"),
        ("links", "{}.png", "will not overwrite"),
        ("-", "{}.jpg", "--each reads that folder"),
    ],
)
def test_each_overwrites_none_of_its_files(each, target, message):
    Path("links").mkdir()
    Path("links/in.png").symlink_to("../in.png")
    before = listing()
    done = gengine("run", "two.yaml", "--each", each, "-o", target, status=1, input="in.png\n")
    assert message in done.stderr
    assert listing() == before
    assert_same(opened("in.png"), pixels())


def test_a_stream_may_write_one_picture_and_no_more():
    command = ("run", passing(Path(), ("uint8", [29, 43, 3])), "--stream", "x.raw", "--stream-out")
    Path("x.raw").write_bytes(b"")
    assert "no frame" in gengine(*command, "out.png", status=1).stderr
    assert not Path("out.png").exists()
    Path("x.raw").write_bytes(pixels().tobytes() + (~pixels()).tobytes())
    assert "frame 1: out.png: this file holds one" in gengine(*command, "out.png", status=1).stderr
    assert_same(opened("out.png"), pixels())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM"])
def test_a_picture_is_never_streamed_as_raw_elements(kind):
    Path("picture").write_bytes(encode("RGB", kind))
    done = gengine("run", passing(Path(), ("uint8", [1, 1, 1])), "--stream", "picture", status=1)
    assert (done.stdout, "give it with -i" in done.stderr) == ("", True)
