"""Checks the model of the pool with Spin, and that each planted fault makes the check fail."""

import shutil
import subprocess
from pathlib import Path

import pytest

MODEL = Path(__file__).with_name("pool.pml")

pytestmark = pytest.mark.skipif(not shutil.which("spin"), reason="spin is not installed")


def search(folder, **settings):
    definitions = [f"-D{name.upper()}={value}" for name, value in settings.items()]
    optimization = "-O0" if settings["fault"] else "-O1"
    for command in (
        ["spin", *definitions, "-a", MODEL],
        ["cc", "-w", optimization, "-DSAFETY", "-o", "pan", "pan.c"],
    ):
        subprocess.run(command, cwd=folder, check=True)
    report = subprocess.check_output(["./pan", "-m100000", "-w21", "-n"], cwd=folder, text=True)
    assert "max search depth too small" not in report
    return report


@pytest.mark.parametrize("awaits_help", [0, 1])
def test_every_job_runs_once_and_no_thread_is_left_asleep(tmp_path, awaits_help):
    report = search(tmp_path, fault=0, workers=2, awaits_help=awaits_help)
    assert "errors: 0" in report
    assert "Search not completed" not in report


@pytest.mark.parametrize(
    ("fault", "awaits_help", "finding"),
    [
        (1, 0, "assertion violated (runs[job]==0)"),
        (2, 0, "invalid end state"),
        (3, 0, "assertion violated (posts[me]==0)"),
        (4, 1, "invalid end state"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, fault, awaits_help, finding):
    assert f"pan:1: {finding}" in search(tmp_path, fault=fault, workers=1, awaits_help=awaits_help)
