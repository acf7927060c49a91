"""Sets a shipped graph up as a user does, with graphs/fetch.py, from the tests' own downloads."""

import runpy
import shutil
import subprocess
import sys

from harness import ROOT
from tokenizer_cases import download


def fetched(folder, name, *files):
    """A copy of the graph in `folder`, with these files of the Hugging Face hub beside it."""
    script, mirror = ROOT / "graphs/fetch.py", folder / "hub"
    for path, _, _ in map(runpy.run_path(script)["HUB_FILES"].get, files):
        owner, model, _, _, file = path.split("/", 4)
        (mirror / path).parent.mkdir(parents=True, exist_ok=True)
        (mirror / path).symlink_to(download(f"{owner}/{model}", file))
    graph = shutil.copyfile(ROOT / f"graphs/{name}.yaml", folder / f"{name}.yaml")
    subprocess.run([sys.executable, script, graph, "--hub", mirror.as_uri()], check=True)
    return graph
