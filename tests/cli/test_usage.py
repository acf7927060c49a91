"""Help, wrong usage, the man page, completion, and what appears only on a terminal."""

import os
import pty
import re
import shutil
import subprocess

import pytest
from harness import COMMAND, ROOT, gengine

COMMANDS = "run bench check convert inspect diff plugins devices new-plugin".split()


def test_the_overview_lists_every_command_and_the_version_is_a_number():
    assert re.findall(r"^  ([a-z-]+)  ", gengine("--help").stdout, re.M) == COMMANDS
    assert re.fullmatch(r"gengine \d+\.\d+\.\d+\n", gengine("--version").stdout)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_and_its_flags_are_in_both_manuals(command):
    text = gengine(command, "--help").stdout
    assert f"Examples:\n  gengine {command} " in text
    assert max(map(len, text.splitlines())) <= 80
    flags = set(re.findall(r"^  (?:-., )?(--[a-z-]+)", text, re.M))
    assert "--help" in flags
    for manual in ("cli/gengine.1", "docs/command-line.md"):
        words = re.findall(r"--[a-z-]+", (ROOT / manual).read_text().replace("\\-", "-"))
        assert flags <= set(words), manual


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Usage:"),
        ("rnu add.yaml", "did you mean 'run'?"),
        ("run add.yaml --thraeds 2", "did you mean '--threads'?"),
        ("run add.yaml --no-optimise", "did you mean '--no-optimize'?"),
        ("run add.yaml --out x", "did you mean '--output'?"),
        ("run add.yaml --dot", "not a flag of 'run'"),
        ("run", "needs MODEL"),
        ("run add.yaml x.npy", "an input goes after -i"),
        ("run add.yaml -i", "needs a value"),
        ("run add.yaml --threads 0", "whole number"),
        ("run add.yaml --timeout -1", "not negative"),
        ("run add.yaml --max-memory lots", "such as 512M"),
        ("run add.yaml --bind fast", "none, higher, mid"),
        ("run add.yaml --set winograd", "KEY=VALUE"),
        ("run add.yaml --json=yes", "takes no value"),
        ("run add.yaml --each . --dump sum", "cannot go with"),
        ("run add.yaml --stream - --each .", "--stream cannot go with --each"),
        ("run add.yaml --stream - --output-dir out", "--stream cannot go with --output-dir"),
        ("run add.yaml --stream - --expect y.npy", "--stream cannot go with --expect"),
        ("run add.yaml --stream - --dump sum", "--stream cannot go with --dump"),
        ("bench add.yaml --stream - --profile", "--stream cannot go with --profile"),
        ("run add.yaml --stream-out y.wav", "--stream-out needs --stream"),
        ("run add.yaml --stream - -o y.png", "--stream writes with --stream-out"),
        ("run add.yaml --live", "--live needs --stream"),
        ("bench add.yaml --queue 2", "--queue needs --stream"),
        ("convert add.yaml", "needs -o"),
        ("inspect add.yaml --json --dot", "choose one"),
        ("new-plugin kernel k", "op or delegate"),
        ("new-plugin op 3d", "cannot name a plugin"),
    ],
)
def test_wrong_usage_exits_with_2_and_says_why(arguments, message):
    done = gengine(*arguments.split(), status=2)
    assert message in done.stderr
    assert done.stdout == ""


def on_a_terminal(*arguments, **variables):
    controller, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **variables}
    subprocess.run([COMMAND, *arguments], stdout=terminal, env=environment, check=True)
    os.close(terminal)
    with open(controller, "rb", buffering=0) as screen:
        return screen.read(4096)


def test_colour_appears_only_on_a_terminal_that_wants_it():
    arguments = ("run", "add.yaml", "-i", "[1]")
    assert b"\x1b[1mnegated" in on_a_terminal(*arguments)
    assert b"\x1b" not in on_a_terminal(*arguments, NO_COLOR="1")
    assert b"\x1b" not in on_a_terminal(*arguments, TERM="dumb")
    assert "\x1b" not in gengine(*arguments).stdout


@pytest.mark.parametrize(
    ("line", "completions"),
    [
        ("in", ["inspect"]),
        ("run add.yaml --t", ["--threads", "--timeout", "--top", "--trace"]),
        ("run add.yaml --stream", ["--stream", "--stream-out"]),
        ("bench add.yaml --bind h", ["higher"]),
        ("run ch", ["chain.yaml"]),
        ("run add.yaml --ou", ["--output", "--output-dir"]),
        ("run add.yaml -o ch", ["chain.yaml"]),
        ("run add.yaml -i x = ch", ["chain.yaml"]),
        ("new-plugin d", ["delegate"]),
    ],
)
def test_bash_completes_commands_flags_and_files(line, completions):
    script = """. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _gengine "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    words = ["bash", "-c", script, "bash", ROOT / "cli" / "gengine.bash", COMMAND, *line.split()]
    assert sorted(subprocess.check_output(words, text=True).split()) == completions


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_formats_without_warnings():
    command = ["groff", "-man", "-ww", "-Tascii", ROOT / "cli" / "gengine.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert "dataflow graphs" in done.stdout
