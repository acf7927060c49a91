"""Times graphs/faces.yaml against OpenCV with LiteRT, and MediaPipe, for docs/performance.md.

It needs the packages of bench/requirements.txt, and gets MediaPipe's wheel with pip.
"""

import argparse
import functools
import importlib.metadata
import json
import runpy
import shutil
import statistics
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from face_mediapipe import MediaPipeMesh, load_bindings
from face_scenes import scene
from face_script import Array, FaceMesh
from library import Gengine
from programs import ROOT, output_of
from report import hardware, milliseconds, ratio, replace_section, table

WORK = ROOT / "build-bench/faces"
GRAPH, WHEEL = WORK / "faces.yaml", WORK / "wheel"
BEGIN, END = "<!-- bench/faces.py: begin -->", "<!-- bench/faces.py: end -->"
FACES, THREADS = (0, 1, 3), (1, 2)
LAYERS = {"cpu.Block", "cpu.Channelwise", "cpu.Conv"}

Run = Callable[[], object]


def fetch() -> str:
    """Puts the graph beside its models and unpacks the wheel. Returns MediaPipe's version."""
    WORK.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "graphs/faces.yaml", GRAPH)
    output_of([sys.executable, ROOT / "graphs/fetch.py", GRAPH])
    wheel: Path = runpy.run_path(str(ROOT / "graphs/fetch.py"))["fetch_wheel"]()
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(WHEEL)
    return wheel.name.split("-")[1]


def seconds(run: Run) -> float:
    """The median of some frames, once the others' threads have stopped spinning."""
    time.sleep(0.01)
    times = []
    for _ in range(14):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[3:])


def distance(ours: Array, theirs: Array, faces: int) -> float:
    if not ours.shape == theirs.shape == (faces, 468, 3):
        sys.exit(f"of {faces} faces, gengine finds {len(ours)} and a peer {len(theirs)}")
    worst = float(np.linalg.norm(ours - theirs, axis=2).max(initial=0))
    if not worst <= 1:
        sys.exit(f"with {faces} faces, a landmark is {worst} pixels from a peer's")
    return worst


def glue_share(build: Path, frame: Array) -> float:
    """What a profile on one thread shows outside the networks' convolutions and pools."""
    np.save(WORK / "frame.npy", frame)
    command = next(path for path in (build / "gengine", build / "bin/gengine") if path.exists())
    flags = ["-i", WORK / "frame.npy", "--threads", 1, "--runs", 30, "--profile", "--json"]
    shares = []
    for _ in range(7):
        nodes = json.loads(output_of([command, "bench", GRAPH, *flags]))["profile"]
        layers = sum(node["time_ns"] for node in nodes if node["op"] in LAYERS)
        shares.append(1 - layers / sum(node["time_ns"] for node in nodes))
    return float(statistics.median(shares))


def compare(options: argparse.Namespace, bindings: object, faces: int) -> list[list[str]]:
    frame, library = scene(faces), Gengine(options.build)
    frame.flags.writeable = False  # so that MediaPipe need not copy it
    ours = [library.load(GRAPH, [frame], threads) for threads in THREADS]
    scripts = [FaceMesh(WORK, threads) for threads in THREADS]
    meshes = [MediaPipeMesh(bindings, WHEEL, threads) for threads in THREADS]
    errors = [distance(ours[0].outputs()[0], peer[0](frame), faces) for peer in (scripts, meshes)]
    runs: list[Run] = [loaded.run for loaded in ours]
    runs += [functools.partial(script, frame) for script in scripts]
    runs += [functools.partial(mesh.run, frame) for mesh in meshes]
    rounds = np.array([[seconds(run) for run in runs] for _ in range(options.rounds)])
    for loaded in ours:
        loaded.close()
    own, *peers = rounds.T.reshape(3, len(THREADS), -1)
    rows = []
    for i, threads in enumerate(THREADS):
        row = ["" if i else str(faces), str(threads), milliseconds(float(np.median(own[i])))]
        for peer in peers:
            best = min(peer[: i + 1], key=np.median)  # it may use fewer threads
            row += [milliseconds(float(np.median(best))), ratio(float(np.median(best / own[i])))]
        glue = "" if i else f"{glue_share(options.build, frame):.1%}"
        rows.append([*row, glue, f"{errors[0]:.2f}, {errors[1]:.2f}" if faces and not i else ""])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--rounds", type=int, default=21)
    add("--only", nargs="+", type=int, choices=FACES, help="these rows; leaves the page alone")
    options = parser.parse_args()
    mediapipe, version = fetch(), importlib.metadata.version
    bindings = load_bindings(WHEEL)
    rows = [row for faces in options.only or FACES for row in compare(options, bindings, faces)]
    header = ["faces", "threads", "gengine", "OpenCV and LiteRT", "speed-up", "MediaPipe"]
    parts = [
        f"Hardware: {hardware()}.\nPeers: OpenCV {version('opencv-python-headless')}, "
        f"LiteRT {version('ai-edge-litert')}, MediaPipe {mediapipe}.",
        table("A frame of 1280×720, in ms", [*header, "speed-up", "glue", "pixels apart"], rows),
    ]
    print(*parts, sep="\n\n")
    if not options.only:
        replace_section(ROOT / "docs/performance.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
