"""Scores each picture of a folder on a Dask cluster, and prints one JSON line for each.

    python score_folder.py graphs/digits.yaml pictures tcp://SCHEDULER:8786

The workers need gengine and the pictures, but not the model's files. Without an address, two
workers start on this machine. Dask runs the tasks of a worker that dies again on another.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import gengine
from distributed import Client, LocalCluster


def score(path: Path, model: gengine.Model) -> dict[str, object]:
    try:
        # A session for each picture, so that a model with state carries none between them.
        scores = model.session().run(path.read_bytes())[0].ravel()
    except (gengine.Error, OSError) as error:
        return {"file": path.name, "error": str(error)}
    return {"file": path.name, "class": int(scores.argmax()), "score": float(scores.max())}


def score_folder(client: Client, model: gengine.Model, folder: Path) -> Iterator[dict[str, object]]:
    # The result of a task, unlike scattered data, survives the loss of every worker that has it.
    shared = client.submit(lambda loaded: loaded, model, pure=False)
    paths = sorted(path for path in folder.resolve().iterdir() if path.is_file())
    for future in client.map(score, paths, model=shared):
        yield future.result()


def main(model_path: str, folder: str, address: str = "") -> None:
    model = gengine.Model(model_path, threads=1)  # Dask's own threads keep the cores busy
    cluster = address or LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None)
    with Client(cluster) as client:
        for result in score_folder(client, model, Path(folder)):
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
