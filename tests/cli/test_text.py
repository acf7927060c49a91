"""Strings through the command: typed, from files, in streams, printed and saved."""

import json
from pathlib import Path

import numpy as np
import pytest
from harness import gengine, write_case
from onnx import helper, numpy_helper

LINES = ["first", "", " Zoë 😀\t", '["a", 3] = "']


def values(*arguments, **options):
    """The shape and the values of the first output."""
    output = json.loads(gengine("run", *arguments, "--json", **options).stdout)["outputs"][0]
    assert output["type"] == "string"
    return output["shape"], output["values"]


@pytest.mark.parametrize(
    "text", ["", "-", "007", "1e3", "true", "null", "add.yaml", '["a"]', " a = b ", "a: {b\n#c"]
)
def test_a_value_is_taken_as_typed(identity, text):
    assert values(identity("string", []), "-i", text) == ([], [text])
    assert values(identity("string", []), f"--input=x={text}") == ([], [text])


def test_an_input_of_several_strings_takes_a_list_or_one(identity):
    model = identity("string", "[n]")
    assert values(model, "-i", json.dumps(LINES)) == ([4], LINES)
    assert values(model, "-i", "[CLS] 3") == ([1], ["[CLS] 3"])
    assert values(model, "-i", "[]") == ([0], [])


def test_text_that_may_be_a_slip_gets_a_note():
    Path("m.yaml").write_text("gengine: 1\ninputs: {text: {type: string}}\noutputs: [text]")
    assert "--input-file reads" in gengine("run", "m.yaml", "-i", "add.yaml").stderr
    assert "did you mean 'text'?" in gengine("run", "m.yaml", "-i", "txet=a").stderr
    assert gengine("run", "m.yaml", "-i", "E=mc2").stderr == ""
    assert "no input 'z'" in gengine("run", "add.yaml", "-i", "z=[1]", status=1).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_gives_its_lines_however_it_was_saved(identity, encoding, end):
    for last in ("", end):
        Path("a.txt").write_bytes((end.join(LINES) + last).encode(encoding))
        assert values(identity("string", "[n]"), "--input-file", "a.txt") == ([4], LINES)
        assert values(identity("string", []), "--input-file", "a.txt") == ([], ["\n".join(LINES)])
        if encoding != "utf-16":
            frames = gengine("run", "identity.yaml", "--stream", "a.txt").stdout.splitlines()
            assert [json.loads(line)["outputs"][0]["values"][0] for line in frames] == LINES


@pytest.mark.parametrize(
    ("shape", "text", "wanted"),
    [
        ("[n, 1]", "a\nb\n", ([2, 1], ["a", "b"])),
        ("[n, 2]", "a\nb\nc\nd", ([2, 2], list("abcd"))),
        ("[1, 1]", "a\nb\n", ([1, 1], ["a\nb"])),
        ("[n]", "", ([0], [])),
        ("[n]", "\n", ([1], [""])),
        ("[]", "", ([], [""])),
    ],
)
def test_lines_fill_the_shape_of_the_input(identity, shape, text, wanted):
    assert values(identity("string", shape), "--input-file", "-", input=text) == wanted


@pytest.mark.parametrize(
    ("flag", "content", "message"),
    [
        ("--input-file", b"a\nb\nc\n", "a.txt: 3 lines cannot fill string[2]"),
        ("--input-file", b"a\ncaf\xe9\n", "a.txt:2: not UTF-8"),
        ("--input-file", "a\nb".encode("utf-16-le"), "a.txt:1: not UTF-8"),
        ("--stream", b"a\nb\nc\n", "frame 1: a.txt: the last frame is cut short, at 1 of 2 lines"),
        ("--stream", b"a\ncaf\xe9\n", "line 2 is not UTF-8"),
        ("--stream", b"a\0", "line 1 is not UTF-8"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(identity, flag, content, message):
    Path("a.txt").write_bytes(content)
    assert message in gengine("run", identity("string", [2]), flag, "a.txt", status=1).stderr


def test_no_control_character_is_printed(identity):
    texts = ["\x1b[2J\x00\r\n", "\x9b\u202e\x7f", '"\\']
    tensor = numpy_helper.from_array(np.array(texts, object))
    tensor.string_data.append(b"\xff\xf0\x9f")
    tensor.dims[0] += 1
    Path("x.pb").write_bytes(tensor.SerializeToString())
    arguments = (identity("string", "[n]"), "--input-file", "x.pb")
    wanted = [*texts, "\ufffd" * 3]
    assert values(*arguments) == ([4], wanted)
    shown = gengine("run", *arguments).stdout.split("\n", 1)[1]
    assert shown.isascii()
    assert shown.replace("\n", "").isprintable()
    assert json.loads(shown) == wanted


def test_many_strings_are_summed_up_and_never_ranked(identity):
    text = "".join(f"{n}\n" for n in range(200))
    done = gengine("run", identity("string", "[n]"), "--input-file", "-", "--top", 1, input=text)
    assert (
        done.stdout == 'y: string[200]\n  ["0", "1", "2", ..., "197", "198", "199"]\n  200 values\n'
    )


def test_saved_strings_read_back_and_can_be_expected(identity):
    model, typed = identity("string", "[n]"), ("-i", json.dumps(LINES))
    for name in ("y.npy", "y.txt"):
        gengine("run", model, *typed, "-o", name)
        assert values(model, "--input-file", name) == ([4], LINES)
        gengine("run", model, *typed, "--expect", name)
    assert np.load("y.npy").tolist() == Path("y.txt").read_text().splitlines() == LINES
    other = json.dumps([*LINES[:3], "\x1b" + "é" * 99])
    failure = gengine("run", model, "-i", other, "--expect", "y.npy", status=1).stderr
    assert '1 of 4 values differ; first at [3]: got "\\u001b' + "é" * 19 + '"..., want' in failure
    assert (
        "line break"
        in gengine("run", model, "-i", r'["a\nb", "c"]', "-o", "y.txt", status=1).stderr
    )
    assert Path("y.txt").read_text().splitlines() == LINES


def test_containers_of_strings_are_typed_saved_and_read_back(identity):
    for kind, typed in (
        ("optional(string)", '["007"]'),
        ("optional(sequence(string))", '[["a", "b"], ["c"]]'),
    ):
        model = identity(kind, "null")
        gengine("run", model, "-i", typed, "-o", f"{kind}.txt")
        wanted = gengine("run", model, "-i", typed).stdout
        assert gengine("run", model, "--input-file", f"{kind}.txt").stdout == wanted


def test_each_file_is_a_text(identity):
    Path("notes").mkdir()
    Path("notes/a.txt").write_bytes(b"one\r\ntwo\r\n")
    Path("notes/b.txt").write_bytes(b"\xff")
    done = gengine("run", identity("string", []), "--each", "notes", status=1)
    first, second = map(json.loads, done.stdout.splitlines())
    assert first["outputs"][0]["values"] == ["one\ntwo"]
    assert "b.txt:1: not UTF-8" in second["error"]


@pytest.mark.parametrize("threads", [1, 3])
def test_frames_in_flight_and_the_state_keep_their_own_text(threads):
    Path("pairs.yaml").write_text("""
gengine: 1
inputs: {line: {type: string, shape: []}}
state: {last: {type: string, value: "start", next: line}}
nodes: [{op: StringConcat, in: [last, line], out: pair}]
outputs: [pair]
""")
    lines = [str(n) * (n * 37 % 9000) for n in range(300)]
    flags = ("--stream", "-", "--stream-out", "-", "--threads", threads)
    done = gengine("run", "pairs.yaml", *flags, input="\n".join(lines))
    assert done.stdout.splitlines() == list(map(str.__add__, ["start", *lines], lines))


def test_check_tells_strings_apart(folder):
    ports = [helper.make_tensor_value_info(name, 8, [2]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Identity", "x", "y")], "g", ports[:1], ports[1:])
    given = np.array(["a", "b\0"], object)
    for name, wanted in (("same", given), ("other", np.array(["a", "b"]))):
        write_case(folder / "cases" / name, helper.make_model(graph), [([given], [wanted])])
    report = gengine("check", "cases", status=1).stdout
    assert 'got "b\\u0000", want "b"\n1 passed, 1 failed' in report
