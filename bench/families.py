"""Times families of networks against five peers, for docs/performance.md."""

import argparse
import re
import runpy
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from cases import Arrays, Case, Group, fetch, image, tokens
from compare import PAGE, ROOT, time_case
from converted_engines import Mnn, Ncnn
from engines import Engine, LiteRt, OnnxRuntime, OpenVino
from library import Gengine
from report import PEERS, Result, hardware, milliseconds, progress, ratio, replace_section, table

BEGIN, END = "<!-- bench/families.py: begin -->", "<!-- bench/families.py: end -->"
MODELS = ROOT / "build-bench/models"
MOBILE, VISION, TRANSFORMERS = Group("Mobile TFLite"), Group("Vision"), Group("Transformers")
INTEGER, BFLOAT16 = Group("8 bits"), Group("bfloat16")
ONNX_PEERS = ("onnxruntime", "openvino", "mnn", "ncnn")


def noise(*shape: int) -> Arrays:
    return [np.random.default_rng(1).random(shape, np.float32)]


def words() -> Arrays:
    return [np.random.default_rng(1).integers(1000, 20000, (1, 128))]


def mobile(name: str, title: str, height: int, width: int) -> Case:
    peers = ("litert", "openvino", "mnn")
    return Case(name, title, MOBILE, name, lambda: noise(1, height, width, 3), peers)


CASES = [
    mobile("pose_detection", "pose detection", 224, 224),
    mobile("pose_landmark_full", "pose landmarks", 256, 256),
    mobile("palm_detection_full", "palm detection", 192, 192),
    mobile("hand_landmark_full", "hand landmarks", 224, 224),
    mobile("hand_landmark_lite", "hand landmarks, lite", 224, 224),
    mobile("face_detection_full_range_sparse", "face detection, sparse", 192, 192),
    mobile("face_landmark", "face landmarks", 192, 192),
    mobile("iris_landmark", "iris landmarks", 64, 64),
    mobile("selfie_segmentation", "selfie segmentation", 256, 256),
    *(
        Case(name, title, group, name, inputs, ONNX_PEERS)
        for name, title, group, inputs in [
            ("convnext", "ConvNeXt-T", VISION, image),
            ("shufflenet", "ShuffleNetV2", VISION, image),
            ("regnet", "RegNetY-800MF", VISION, image),
            ("densenet", "DenseNet-121", VISION, image),
            ("lraspp", "LR-ASPP", VISION, image),
            ("inception", "Inception v3", VISION, image),
            ("resnext", "ResNeXt-26", VISION, image),
            ("ghostnet", "GhostNet", VISION, image),
            ("mobilevit", "MobileViT-XS", VISION, image),
            ("resnet50", "ResNet-50", VISION, image),
            ("swin", "Swin-T", TRANSFORMERS, image),
            ("dinov2", "DINOv2-S", TRANSFORMERS, image),
            ("distilbert", "DistilBERT, 128 tokens", TRANSFORMERS, words),
            ("t5", "T5-small's encoder, 128 tokens", TRANSFORMERS, words),
            ("whisper", "Whisper tiny's encoder", TRANSFORMERS, lambda: noise(1, 80, 3000)),
            ("wav2vec2", "wav2vec2, 2 s", TRANSFORMERS, lambda: noise(1, 32000)),
        ]
    ),
]
SMALL_MODELS = Path(
    subprocess.check_output([ROOT / "scripts/data-folder"], text=True).strip(), "models"
)
CASES += [
    Case(name, title, INTEGER, name, inputs, (peer, "openvino"), tolerance=0.1)
    for name, title, inputs, peer in [
        ("mobilenet_v2_224_uint8", "MobileNetV2, uint8", None, "litert"),
        ("resnet8_int8", "ResNet-8, int8", None, "litert"),
        ("kws_int8", "keyword spotting, int8", None, "litert"),
        ("resnet50_qdq", "ResNet-50, QDQ", image, "onnxruntime"),
        ("minilm_int8", "MiniLM-L6, dynamic, 128 tokens", tokens(128), "onnxruntime"),
    ]
]
CASES += [
    replace(case, name=f"{case.name}_bf16", group=BFLOAT16, peers=("openvino",), tolerance=0.1)
    for case in CASES
    if case.name in ("resnet50", "convnext", "distilbert", "dinov2")
    and re.search(r"\b(avx512_)?bf16\b", Path("/proc/cpuinfo").read_text())
]


def find(case: Case) -> tuple[Path, Arrays]:
    if case.group is not MOBILE or not case.inputs:
        return fetch(case, MODELS, SMALL_MODELS)
    path = MODELS / f"{case.source}.tflite"
    if not path.exists():
        MODELS.mkdir(parents=True, exist_ok=True)
        read_from_wheel = runpy.run_path(str(ROOT / "graphs/fetch.py"))["read_from_wheel"]
        path.write_bytes(read_from_wheel(path.name))
    return path, case.inputs()


def family_table(group: Group, results: list[Result]) -> str:
    if not results:
        return f"### {group.title}\n\nNot measured, since that CPU has no instructions for it."
    names = ["gengine", *(name for name in PEERS if any(name in one.times[1] for one in results))]
    rows = [
        [result.case.title]
        + [milliseconds(result.times[1][name]) if name in result.times[1] else "" for name in names]
        + [ratio(result.speedup(1)), milliseconds(result.times[2]["gengine"])]
        + [ratio(result.speedup(2))]
        for result in results
    ]
    one, two = (statistics.geometric_mean(each.speedup(n) for each in results) for n in (1, 2))
    rows.append(["geometric mean", *[""] * len(names), ratio(one), "", ratio(two)])
    header = ["ms, 1 thread", "gengine", *(PEERS[name] for name in names[1:]), "speed-up"]
    return table(group.title, [*header, "gengine, 2 threads", "speed-up"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"some of {', '.join(case.name for case in CASES)}, to print")
    add("--quick", action="store_true", help="3 rounds in place of 9, and print only")
    add("--threads", type=int, nargs="+", default=[1, 2])
    add("--baseline", type=Path, help="another build, to time beside it and print only")
    options = parser.parse_args()
    engines: dict[str, Engine] = {
        "gengine": Gengine(ROOT / "build"),
        "onnxruntime": OnnxRuntime(),
        "openvino": OpenVino(),
        "litert": LiteRt(),
        "mnn": Mnn(MODELS / "converted"),
        "ncnn": Ncnn(MODELS / "converted"),
    }
    results = []
    for case in (each for each in CASES if each.name in options.models or not options.models):
        chosen = {name: engines[name] for name in ("gengine", *case.peers)}
        if case.group is BFLOAT16:
            chosen["gengine"] = Gengine(ROOT / "build", setting="cpu.precision=bfloat16")
            chosen["openvino"] = OpenVino("bf16")
        chosen |= {"baseline": Gengine(options.baseline)} if options.baseline else {}
        found, rounds = find(case), 3 if options.quick else 9
        times = {count: time_case(case, *found, chosen, count, rounds) for count in options.threads}
        results.append(Result(case, times))
        print(progress(results[-1]), flush=True)
    if len(sys.argv) == 1:
        versions = ", ".join(engines[name].version for name in PEERS)
        parts = [f"Hardware: {hardware()}.\nPeers: {versions}."]
        for group in (MOBILE, VISION, TRANSFORMERS, INTEGER, BFLOAT16):
            parts.append(family_table(group, [one for one in results if one.case.group is group]))
        replace_section(PAGE, BEGIN, END, parts)


if __name__ == "__main__":
    main()
