"""Graph files of format 1 keep their meaning. Add files to v1/graphs, but never change one."""

import pytest
import yaml
from harness import MODES, ROOT, run_outputs

KEPT = sorted(ROOT.glob("tests/compatibility/v1/graphs/*.yaml"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_graph_gives_what_it_expects(tmp_path, path, mode):
    outputs = run_outputs(tmp_path, path, *mode)
    assert [output.tolist() for output in outputs] == yaml.safe_load(path.read_text())["x-expected"]
