"""Public models and known corner cases give their expected outputs, before and after `convert`."""

import pytest
from cases import assert_passes, convert_case
from harness import SHARED_DATA, gengine

if not SHARED_DATA.is_dir():
    pytest.skip(f"{SHARED_DATA} is absent", allow_module_level=True)

CASES = sorted(path.parent for path in SHARED_DATA.glob("*/*/model.*"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_gives_the_expected_outputs(case):
    assert_passes(case.parent, case.name)


def test_converted_models_give_them_too(tmp_path):
    for case in CASES:
        convert_case(case, tmp_path / case.name)
    for mode in ((), ("--no-optimize",)):
        assert gengine("check", tmp_path, *mode).stdout == f"{len(CASES)} passed, 0 failed\n"


def test_integer_sums_are_exact_on_every_instruction_set():
    for isa in ("avx2", "generic"):
        case = SHARED_DATA / "corners/matmulinteger_saturation"
        gengine("check", case, env={"GENGINE_ISA": isa})
