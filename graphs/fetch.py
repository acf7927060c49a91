"""Downloads the models that a graph of this folder imports, and puts them beside it.

The graph may be a copy in another folder. This needs only the standard library.
"""

import argparse
import hashlib
import http.client
import re
import sys
import urllib.request
from pathlib import Path

SILERO = "snakers4/silero-vad/raw/806dcba3f0b5d95282d0889a074954a2f8c6397b"
DTLN = "breizhn/DTLN/raw/1de1f15a8b5b7e1c44905618ff2ef70ca8277fbc"
WAKE_WORDS = "esphome/micro-wake-word-models/raw/05b65922cc433c9df13e98e32a7fe520758c837e"

# The path on GitHub, the licence and the SHA-256 of each.
MODELS = {
    "silero_vad.onnx": (
        f"{SILERO}/src/silero_vad/data/silero_vad.onnx",
        "MIT",
        "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3",
    ),
    "hey_jarvis.tflite": (
        f"{WAKE_WORDS}/models/v2/hey_jarvis.tflite",
        "Apache-2.0",
        "21a7976add39ee24ec96c63d96b7aaa18e24d1d9824b963e451da8feb4b78b77",
    ),
    "okay_nabu.tflite": (
        f"{WAKE_WORDS}/models/v2/okay_nabu.tflite",
        "Apache-2.0",
        "0689abe1912a95a3318a0d8cb2e67bad0cbcfe3e24dd6e050c75debddfb6f891",
    ),
    "dtln_1.tflite": (
        f"{DTLN}/pretrained_model/model_1.tflite",
        "MIT",
        "91281a38e80fe9fd330e28eda7e16fe4e483ee5199a3e687a099939013c25de0",
    ),
    "dtln_2.tflite": (
        f"{DTLN}/pretrained_model/model_2.tflite",
        "MIT",
        "7ae37ec802862d8a65b5cdabfbcbbe22caaf7cd39e79adf574d15837d1520830",
    ),
}


def fetch(target: Path, server: str) -> None:
    if target.name not in MODELS:
        sys.exit(f"there is no download for {target.name}, only for {', '.join(MODELS)}")
    path, licence, checksum = MODELS[target.name]
    if target.exists():
        if hashlib.sha256(target.read_bytes()).hexdigest() != checksum:
            sys.exit(f"{target} is another model; remove it to fetch this one")
        return
    url = f"{server}/{path}"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = response.read()
    except (OSError, http.client.HTTPException) as error:
        sys.exit(f"cannot download {url}: {error}")
    if hashlib.sha256(content).hexdigest() != checksum:
        sys.exit(f"{url} has the wrong checksum")
    partial = target.with_name(f"partial-{target.name}")
    partial.write_bytes(content)
    partial.replace(target)
    print(f"{target}: {licence}, from {url}", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="+", type=Path, metavar="GRAPH")
    parser.add_argument("--server", default="https://github.com", help="GitHub, or a mirror of it")
    options = parser.parse_args()
    try:
        for graph in options.graphs:
            names = re.findall(r"^[^#\n]*\bimport: *([\w.-]+)", graph.read_text("utf-8"), re.M)
            if not names:
                sys.exit(f"{graph} imports no model")
            for name in names:
                fetch(graph.with_name(name), options.server)
    except (OSError, UnicodeError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
