"""Runs many cases in one `gengine check`, so that each can be a test without a process of its own."""

import functools
import shutil
from pathlib import Path

from harness import MODES, gengine

WAYS = {mode[0].lstrip("-") if mode else "default": mode for mode in MODES}


def verdicts(*arguments, env=None):
    """Maps each case's folder name to None if it passes, or else to what `check` says of it."""
    done = gengine("check", "--verbose", *arguments, status=None, env=env)
    lines = done.stdout.splitlines()
    assert done.returncode in (0, 1) and lines[-1].endswith(" failed"), (
        f"exit {done.returncode} after {lines[-1:]}\n{done.stderr[-4000:]}"
    )
    found = {}
    for line in lines:
        if line.startswith(("ok   ", "FAIL ")):
            folder, _, failure = line[5:].partition(": ")
            found[Path(folder).name] = failure.replace(f"{folder}/", "") or None
    return found


def convert_case(source, target):
    """Copies a case with its model converted to a graph file."""
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("model.*"))
    gengine("convert", next(Path(source).glob("model.*")), "-o", target / "model.yaml")


@functools.cache
def _verdicts_by_way(folder):
    return {way: verdicts(folder, *mode) for way, mode in WAYS.items()}


def assert_passes(folder, name):
    """Asserts that one of a folder's cases passes in every way. The folder runs only once."""
    failures = {way: found[name] for way, found in _verdicts_by_way(folder).items() if found[name]}
    assert not failures, "\n".join(f"{way}: {failure}" for way, failure in failures.items())
