"""Public models and known corner cases give their expected outputs, before and after `convert`."""

import subprocess
import sys
import tomllib

import pytest
from cases import assert_passes, convert_case
from harness import DATA, ROOT, gengine, needs_data

pytestmark = needs_data
CASES = sorted(path.parent for path in DATA.glob("*/*/model.*")) or [DATA]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_gives_the_expected_outputs(case):
    assert_passes(case.parent, case.name)


def test_converted_models_give_them_too(tmp_path):
    for case in CASES:
        convert_case(case, tmp_path / case.name)
    for mode in ((), ("--no-optimize",)):
        assert gengine("check", tmp_path, *mode).stdout == f"{len(CASES)} passed, 0 failed\n"


@pytest.mark.parametrize("isa", ["avx2", "generic"])
def test_every_instruction_set_gives_them(isa):
    gengine("check", *CASES, env={"GENGINE_ISA": isa})


def test_the_script_makes_cases_of_all_the_models_or_nothing(tmp_path):
    script = [sys.executable, ROOT / "scripts/fetch_models.py", tmp_path / "data"]
    script += ["--server", (tmp_path / "mirror").as_uri()]
    failed = subprocess.run(script, capture_output=True, text=True, check=False)
    assert "cannot download" in failed.stderr and not list(tmp_path.iterdir())
    for name, entry in tomllib.loads((ROOT / "scripts/public_models.toml").read_text()).items():
        repository, commit, path = entry["source"]
        link = tmp_path / "mirror" / repository / "raw" / commit / path
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(DATA / name)
    subprocess.run(script, check=True)
    count = len(list((DATA / "models").iterdir()))
    assert gengine("check", tmp_path / "data/models").stdout == f"{count} passed, 0 failed\n"
