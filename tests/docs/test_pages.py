"""Runs the examples of the README and of docs/, against an installed copy of the build.

A page runs from top to bottom in a folder of its own, which has graphs/ and examples/.

- In a `console` block, each "$ " line is run by bash and must succeed, or exit with 1 or 2 if it
  ends in "# fails". The lines below it, if any, are its output, where "..." matches anything.
- A block whose first line is a comment with only a file name is saved under that name.
- Any other `yaml` block with a "gengine: 1" line must load.
- A `pycon` block is a doctest.
- A block after "<!-- from: PATH -->" must be an excerpt of that file.
- Other blocks, such as `sh`, are not run.
"""

import re
import runpy
import shutil
import subprocess
import sys
from urllib.parse import unquote

import pytest
from harness import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^<!-- from: (\S+) -->\n+)?^```(\w*)\n(.*?)^```$", re.M | re.S)
FILE_NAME = re.compile(r"(?:#|//|/\*) ([\w./-]+\.\w+)(?: \*/)?\n")
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def squeeze(text):
    return " ".join(text.split())


def matches(expected, output):
    parts = (re.escape(part.strip()) for part in squeeze(expected).split("..."))
    return re.fullmatch(".*?".join(parts), squeeze(output))


def run(command, folder, environment, expected=""):
    done = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    story = f"$ {command}\n{done.stdout}exit {done.returncode}"
    assert done.returncode in ((1, 2) if command.endswith("# fails") else (0,)), story
    assert not expected.strip() or matches(expected, done.stdout), f"{story}\nwanted:\n{expected}"


@each_page
def test_the_examples_do_what_the_page_says(page, tmp_path, installed, request):
    for folder in ("graphs", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    if page.name in ("README.md", "tutorial.md"):
        request.getfixturevalue("mediapipe_models")  # so that fetch.py finds its wheel
    if page.name == "tutorial.md":
        shutil.copy(
            runpy.run_path(ROOT / "bench/face_scenes.py")["PORTRAIT"], tmp_path / "photo.jpg"
        )
    environment = installed.environment
    doctests = ""
    for source, language, text in BLOCK.findall(page.read_text()):
        if source:
            assert squeeze(text) in squeeze((ROOT / source).read_text()), (
                f"not in {source}:\n{text}"
            )
        if named := FILE_NAME.match(text):
            (tmp_path / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / named[1]).write_text(text)
        elif language == "console":
            for command, expected in COMMAND.findall(text):
                run(command, tmp_path, environment, expected)
        elif language == "yaml" and not source and re.search(r"^gengine: 1\b", text, re.M):
            (tmp_path / "block.yaml").write_text(text)
            run("gengine inspect block.yaml", tmp_path, environment)
        elif language == "pycon":
            doctests += text + "\n"
    if doctests:
        (tmp_path / "doctests.txt").write_text(doctests)
        environment = {**environment, "PYTHONPATH": str(request.getfixturevalue("python_package"))}
        run(f"'{sys.executable}' -m doctest -o ELLIPSIS doctests.txt", tmp_path, environment)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    links = [link.partition("#") for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose)]
    targets = {path: page.parent / unquote(path) if path else page for path, _, _ in links}
    assert [path for path, target in targets.items() if not target.exists()] == []
    known = {path: anchors(target) for path, target in targets.items() if target.suffix == ".md"}
    assert [
        (path, anchor) for path, _, anchor in links if anchor and anchor not in known[path]
    ] == []


def test_the_matcher_can_fail():
    assert matches("median ... (3 runs)", "median  12 ms, min 11 ms\n(3 runs)")
    assert not matches("median ... (3 runs)", "median 12 ms (4 runs)")
    assert not matches("1 passed", "1 passed, 1 failed")
