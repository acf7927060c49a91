"""The Dask example, on two worker processes of which one is killed on the way."""

import os
import runpy
import shutil
import signal

import dask
import distributed
from harness import ROOT

COUNT = 120


def test_no_result_is_lost_with_a_worker(python_package, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(python_package)
    example = runpy.run_path(ROOT / "examples" / "score_folder.py", run_name="__example__")
    graphs = shutil.copytree(ROOT / "graphs", tmp_path / "graphs")
    pictures = tmp_path / "pictures"
    pictures.mkdir()
    for number in range(COUNT):
        shutil.copy(graphs / "digit.png", pictures / f"{number:03}.png")
    (pictures / "bad.png").write_text("no picture")
    model = example["gengine"].Model(graphs / "digits.yaml", threads=1)
    want = example["score"](graphs / "digit.png", model)

    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        # Otherwise the client tries the dead worker for 30 seconds.
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids = client.run(os.getpid)
        stream = example["score_folder"](client, model, pictures)
        results = [next(stream)]
        shutil.rmtree(graphs)
        # The worker that holds the most, which the client has yet to fetch.
        holdings = client.has_what()
        victim = max(holdings, key=lambda worker: len(holdings[worker]))
        os.kill(pids[victim], signal.SIGKILL)
        results += stream
        assert victim not in client.nthreads()

    assert results[:COUNT] == [{**want, "file": f"{number:03}.png"} for number in range(COUNT)]
    assert [set(result) for result in results[COUNT:]] == [{"file", "error"}]
