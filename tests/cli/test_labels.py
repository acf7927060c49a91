"""gengine run --labels: which name each class gets, from files as people have them."""

import json
from pathlib import Path

import pytest
from harness import ROOT, gengine

PETS = ["cat", "dog", "bär"]
DIGITS = "zero one two three four five six seven eight nine".split()


@pytest.fixture
def run(identity):
    """Scores fall with the index, so the labels come out in the order of the classes."""

    def run(text, classes, *more, status=0):
        Path("labels.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
        graph, scores = identity("float32", "[n]"), list(range(classes, 0, -1))
        arguments = ("-i", scores, "--top", classes, "--labels", "labels.txt", *more)
        return gengine("run", graph, *arguments, status=status)

    return run


@pytest.mark.parametrize(
    ("text", "names"),
    [
        # However it was saved.
        ("cat\ndog\nbär\n", PETS),
        ("\ufeffcat\r\ndog \r\nbär", PETS),
        ("cat\rdog\rbär\r\r", PETS),
        ("cat\r\ndog\r\nbär\r\n".encode("utf-16"), PETS),
        ("\ufeffcat\n🐕\nbär".encode("utf-16-be"), ["cat", "🐕", "bär"]),
        # One line more than there are classes.
        *((f"{first}\ncat\ndog\nbär", PETS) for first in ("__background__", "???", "Dummy", "")),
        *((f"cat\ndog\nbär\n{last}", PETS) for last in ("unknown", "<unk>", "_background_")),
        ("background\ncat\ndog", ["background", "cat", "dog"]),
        ("0 background\n1 cat\n2 dog\n3 bär", PETS),
        # Indexes.
        *(
            (f"2{mark}bär\n0{mark}cat\n1{mark}dog\n", PETS)
            for mark in (" ", "\t", ":", ": ", ",", ";", " = ", ". ", " - ")
        ),
        ("# pets\n 00  cat\n\n 01  dog\n 02  bär", PETS),
        ('index,name\n0,cat\n1,"dog, ""big"""', ["cat", 'dog, "big"']),
        ('"id";"name"\n"1";"dog";\n;;\n"0";"cat";', PETS[:2]),
        ("3 bär\n0 cat", ["cat", None, None, "bär", None]),
        ("1 cat\n2 dog", [None, "cat", "dog"]),
        ("1 10\n0 20 km/h", ["20 km/h", "10"]),
        # Numbers that are part of the names.
        *(
            ("\n".join(names), names)
            for names in (
                ["2", "0", "1"],
                ["0", "1", "2 or more"],
                ["0-2", "1.5", "2,000"],
                ["50 km/h", "20 km/h", "30 zone"],
                ["0 stars", "1 star", "2 stars"],
                ["1 cent", "2 cents", "1 euro", "2 euros"],
                ["1 door", "2 wheels", "3 legs"],
                ["other", "2 wheels", "1 door"],
                ["[PAD]", "[UNK]", '"a"'],
            )
        ),
        # JSON.
        (json.dumps(PETS), PETS),
        (json.dumps(["background", *PETS], indent=2).encode("utf-16"), PETS),
        ("[10, 20.5]", ["10", "20.5"]),
        ('["1 b", "0 a"]', ["1 b", "0 a"]),
        ('{"2": "bär", "0": "cat"}', ["cat", None, "bär"]),
        ('{"0": ["n01", "cat"], "1": ["n02", "dog"]}', PETS[:2]),
        ('{"dog": 1, "7": 0}', ["7", "dog"]),
        ('{"seed": 99999999999999999999, "id2label": {"1": "dog", "0": "cat"}}', PETS[:2]),
    ],
)
def test_each_class_gets_its_name(run, text, names):
    (output,) = json.loads(run(text, len(names), "--json").stdout)["outputs"]
    assert [(top["index"], top["label"]) for top in output["top"]] == list(enumerate(names))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cat\ndog\n", "there are 2 labels, but output 'y' has 3 classes"),
        ("0 cat\n1 dog\n", "there are 2 labels, but output 'y' has 3 classes"),
        ("cat\n \ndog\nbär\n", "line 2 is blank"),
        ("pets\ncat\ndog\nbär", "the first is 'pets', and the last 'bär'"),
        ("background\ncat\ndog\nunknown", "remove the one that is no class"),
        ("3 bär\n1 cat\n2 dog", "indexes count from 0, and 'bär' has 3"),
        ("0 cat\n1 dog\n1 bär", "have the index 1"),
        ("2 bär\n0 cat\ndog", "labels.txt:3: 'dog' is not an index and a name"),
        ('["cat",\n"dog",\n"bär",]', "labels.txt:3:7: not valid JSON"),
        ('["cat", null, "bär"]', "item 1 of the list is not a name"),
        ('{"model_type": "resnet"}', "a config.json that has 'id2label'"),
        ('{"0": 1, "1": 2, "2": 0}', "either could be the index"),
        ('{"cat": 0, "dog": 0}', "have the index 0"),
        ('{"999999999999999999": "cat"}', "indexes count from 0"),
        ("\n\n", "has no labels"),
        (b"\x93NUMPY\1\0", "not text"),
        (b"\xff\xfea\0\0\xd8", "not text"),
    ],
)
def test_a_mismatch_or_a_doubt_is_named(run, text, message):
    done = run(text, 3, status=1)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_last_line_unknown_leaves_the_3_its_name():
    Path("labels.txt").write_text("\n".join([*DIGITS, "unknown"]))
    graphs = ROOT / "graphs"
    arguments = ("-i", graphs / "digit.png", "--top", 1, "--labels", "labels.txt")
    assert gengine("run", graphs / "digits.yaml", *arguments).stdout.endswith("  three\n")


def test_labels_with_gaps_go_to_the_output_that_they_fit_best():
    Path("two.yaml").write_text(
        "gengine: 1\nconstants: {boxes: [1, 2, 3, 4], scores: [1, 2, 3]}\noutputs: [boxes, scores]"
    )
    Path("labels.txt").write_text("0 cat\n2 bär")
    done = gengine("run", "two.yaml", "--labels", "labels.txt", "--json")
    boxes, scores = json.loads(done.stdout)["outputs"]
    assert (boxes["values"], scores["top"][0]["label"]) == ([1, 2, 3, 4], "bär")


def test_a_label_stays_text(run):
    names = ['\x1b[2J%s"\\', "two\nlines"]
    (output,) = json.loads(run(json.dumps(names), 2, "--json").stdout)["outputs"]
    assert [top["label"] for top in output["top"]] == names
    lines = run(json.dumps(names), 2).stdout.splitlines()[1:]
    assert [line.split()[-1] for line in lines] == ['\\x1b[2J%s"\\', "two\\x0alines"]
