"""Times .ms models against their ONNX or TFLite sources, and against MindSpore Lite's runtime."""

import argparse
import contextlib
import statistics
import sys
from pathlib import Path

import families
import onnx
from cases import CASES as MAIN_CASES
from cases import SMALL, Arrays, Case, fetch
from compare import (
    APPROXIMATE,
    BLOCK_SECONDS,
    PAGE,
    ROOT,
    check_agreement,
    time_block,
    wait_until_idle,
)
from engines import Loaded
from library import Gengine
from report import hardware, milliseconds, ratio, replace_section, table, threads_title

sys.path.append(str(ROOT / "scripts"))
from mindspore_peer import Peer, PeerError, converted_inputs

BEGIN, END = "<!-- bench/ms_models.py: begin -->", "<!-- bench/ms_models.py: end -->"
KNOWN = {case.name: case for case in [*families.CASES, *MAIN_CASES]}
CASES = [
    Case("hello_world", "sine", SMALL, "hello_world_fp32"),
    Case("while", "a loop", SMALL, "while_multi_subgraphs"),
    Case("ad01", "anomaly detection", SMALL, "ad01_fp32"),
    Case("super_resolution", "super-resolution", SMALL, "super_resolution"),
    *map(KNOWN.__getitem__, ["resnet8", "mnist", "ultraface", "blazeface", "magika"]),
    *map(KNOWN.__getitem__, ["resnet18", "squeezenet", "mobilenet_v2", "mobilenet_v3"]),
    *map(KNOWN.__getitem__, ["efficientnet_b0", "shufflenet", "lraspp", "convnext"]),
    *map(KNOWN.__getitem__, ["minilm_128", "distilbert", "vit", "whisper", "wav2vec2"]),
    *map(KNOWN.__getitem__, ["kws_int8", "resnet8_int8", "mobilenet_v2_uint8"]),
]


def simplify(source: Path) -> Path:
    """Rewrites what the converter refuses or misreads, so that both files are the same network."""
    if source.suffix != ".onnx":
        return source
    target = families.MODELS / f"{source.parent.name}-{source.stem}-for-mindspore.onnx"
    if target.exists():
        return target
    model = onnx.load(source)
    nodes = []
    for node in model.graph.node:
        for attribute in list(node.attribute):
            if (
                node.op_type == "MaxPool"
                and attribute.name == "dilations"
                and {*attribute.ints} == {1}
            ):
                node.attribute.remove(attribute)
            elif node.op_type == "LayerNormalization" and attribute.name == "epsilon":
                attribute.f = 0
        if node.op_type == "HardSwish":
            gate = f"{node.output[0]}_gate"
            nodes.append(onnx.helper.make_node("HardSigmoid", node.input, [gate], alpha=1 / 6))
            node.op_type = "Mul"
            node.input.append(gate)
        nodes.append(node)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    target.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, target)
    return target


def convert(peer: Peer, case: Case, source: Path, inputs: Arrays) -> Path:
    """A quantised model keeps its source's integer inputs and outputs."""
    target = families.MODELS / f"{case.source}.ms"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        kind = inputs[0].dtype.name.upper()
        types = {"input_data_type": kind, "output_data_type": kind} if "INT8" in kind else {}
        peer.convert(source, target, "", **types)
    return target


def time_peer(peer: Peer) -> float:
    """As time_block does, in the peer's own process."""
    wait_until_idle()
    first = peer.time(2)[1]
    return statistics.median(peer.time(int(BLOCK_SECONDS / first) + 1))


def try_peer(
    peer: Peer, path: Path, inputs: Arrays, threads: int, wanted: Arrays, tolerance: float
) -> bool:
    try:
        peer.load(path, inputs, threads)
        check_agreement(Loaded(lambda: None, peer.run), wanted, max(tolerance, APPROXIMATE))
    except (PeerError, RuntimeError) as error:
        print(f"{path.name}: MindSpore Lite cannot run it: {error}", file=sys.stderr)
        return False
    return True


def measure(case: Case, threads: int, rounds: int) -> list[dict[str, float]]:
    """The source model's outputs are the judge of both runs of the .ms file."""
    source, inputs = fetch(case, families.MODELS, families.SMALL_MODELS)
    source = simplify(source)
    moved = converted_inputs(source, inputs)
    engine = Gengine(ROOT / "build")
    with Peer() as peer, contextlib.ExitStack() as stack:
        path = convert(peer, case, source, inputs)
        models = {
            "source": engine.load(source, inputs, threads),
            "ms": engine.load(path, moved, threads),
        }
        for loaded in models.values():
            stack.callback(loaded.close)
        models["source"].run()
        wanted = models["source"].outputs()
        check_agreement(models["ms"], wanted, case.tolerance)
        has_peer = try_peer(peer, path, moved, threads, wanted, case.tolerance)
        blocks = [
            {name: time_block(loaded) for name, loaded in models.items()}
            | ({"peer": time_peer(peer)} if has_peer else {})
            for _ in range(rounds)
        ]
    return blocks


def cells(blocks: list[dict[str, float]]) -> list[str]:
    """A ratio is taken within each round, since the machine's speed drifts between them."""

    def compare(first: str, second: str) -> str:
        return ratio(statistics.median(block[first] / block[second] for block in blocks))

    time = milliseconds(statistics.median(block["ms"] for block in blocks))
    speedup = compare("peer", "ms") if "peer" in blocks[0] else "cannot run it"
    return [time, compare("ms", "source"), speedup]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"some of {', '.join(case.name for case in CASES)}, to print")
    add("--quick", action="store_true", help="3 rounds in place of 15, and print only")
    add("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    rows = []
    for case in (each for each in CASES if each.name in options.models or not options.models):
        rounds = 3 if options.quick else 15
        rows.append([case.title])
        for threads in options.threads:
            try:
                rows[-1] += cells(measure(case, threads, rounds))
            except (PeerError, RuntimeError) as error:
                print(f"{case.title}: FAILED: {error}", file=sys.stderr)
                rows[-1] += ["failed", "", ""]
        print(*rows[-1], sep="  ", flush=True)
    if len(sys.argv) == 1:
        header = ["model"]
        for threads in options.threads:
            header += [f"ms, {threads_title(threads)}", "of the source's time", "speed-up"]
        parts = [f"Hardware: {hardware()}.\nPeer: MindSpore Lite 2.0.0."]
        replace_section(PAGE, BEGIN, END, [*parts, table("One run of a .ms file", header, rows)])


if __name__ == "__main__":
    main()
