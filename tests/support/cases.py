"""Runs many cases in one `gengine check`, so that each can be a test without its own process."""

import functools
import random
import shutil
from pathlib import Path

import numpy as np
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


def assert_survives_damage(folder, file_name, whole, *inputs):
    """Loads and runs the model cut short at many places, and with each byte changed in turn."""
    chance = random.Random(0)
    variants = [whole[:size] for size in range(0, len(whole), 7)]
    for at, byte in enumerate(whole):
        changed = chance.choice([byte ^ 1 << chance.randrange(8), 0xFF, (byte + 1) % 256])
        variants.append(whole[:at] + bytes([changed]) + whole[at + 1 :])
    data_set = folder / "inputs"
    data_set.mkdir()
    for index, array in enumerate(inputs):
        np.save(data_set / f"input_{index}.npy", array)
    for number, variant in enumerate(variants):
        case = folder / "cases" / str(number)
        case.mkdir(parents=True)
        (case / file_name).write_bytes(variant)
        (case / "test_data_set_0").symlink_to(data_set)
    found = verdicts(folder / "cases", "--timeout", 0.2, "--max-memory", "100M")
    # There are no expected outputs, so a model that ran fails for that.
    ran = sum("output_K files" in failure for failure in found.values())
    assert len(found) == len(variants) and 0 < ran < len(variants)
