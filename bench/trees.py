"""Times tree ensembles, and a pipeline of text and a forest, against ONNX Runtime.

Each model is trained once on seeded data, and kept. It is exported without ZipMap, which would only
cost ONNX Runtime time. Single rows are many different ones in turn, since a CPU learns the branches
of one that is repeated.
"""

import argparse
import contextlib
import fnmatch
import functools
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import xgboost
from compare import ROOT, time_block
from engines import Loaded, OnnxRuntime
from library import Gengine, as_strings
from numpy.typing import NDArray
from onnxmltools.convert.common.data_types import FloatTensorType
from report import hardware, ratio, replace_section, table
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

BEGIN, END = "<!-- bench/trees.py: begin -->", "<!-- bench/trees.py: end -->"
FEATURES, ROWS, SINGLE_ROWS = 28, 10_000, 200
CATEGORICAL = 6  # the first features, where a model takes categories

Array = NDArray[Any]


def numbers(seed: int, count: int) -> tuple[Array, Array]:
    """Rows with a few missing values, and ten noisy functions of them."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    x = random.standard_normal((count, FEATURES), np.float32)
    codes = random.integers(0, 24, (count, CATEGORICAL))
    x[:, :CATEGORICAL] = fixed.standard_normal(24)[codes]
    y = np.tanh(x @ fixed.normal(0, 0.4, (FEATURES, 16))) @ fixed.standard_normal((16, 10))
    x[:, :CATEGORICAL] = codes
    x[:, -2:][random.random((count, 2)) < 0.05] = np.nan
    return x, y + random.normal(0, 0.5, y.shape)


def texts(seed: int, count: int) -> tuple[Array, Array]:
    """Texts of about 50 words by Zipf's law, a third of them from one of four topics."""
    random, fixed = np.random.default_rng(seed), np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(["".join(fixed.choice(letters, fixed.integers(2, 10))) for _ in range(20_000)])
    topics = random.integers(0, 4, count)

    def draw(topic: int) -> str:
        ranks = (len(words) ** random.random(random.integers(10, 90))).astype(int)
        ranks += (random.random(len(ranks)) < 0.3) * 100 * topic
        return " ".join(words[ranks % len(words)]).capitalize() + "."

    return np.array([draw(topic) for topic in topics], object), np.eye(10)[topics]


class Case(NamedTuple):
    name: str
    title: str
    estimator: Any
    classes: int = 0
    data: Callable[[int, int], tuple[Array, Array]] = numbers
    has_categories: bool = False

    def export(self) -> Any:
        x, y = self.data(1, ROWS if self.data is numbers else ROWS // 4)
        settings = {"categorical_feature": [*range(CATEGORICAL)]} if self.has_categories else {}
        target = y[:, : self.classes].argmax(1) if self.classes else y[:, 0]
        fitted = self.estimator.fit(x, target, **settings)
        ports = [("x", FloatTensorType([None, FEATURES]))]
        if isinstance(fitted, lightgbm.LGBMModel):
            model = onnxmltools.convert_lightgbm(fitted, initial_types=ports, zipmap=False)
            # It declares one label, and ONNX Runtime holds an output that is bound to that.
            model.graph.output[0].type.tensor_type.ClearField("shape")
            return model
        if isinstance(fitted, xgboost.XGBModel):
            return onnxmltools.convert_xgboost(fitted, initial_types=ports)
        options: dict[type, Any] = {RandomForestClassifier: {"zipmap": False}}
        # ONNX Runtime's default locale is not on every machine.
        options[TfidfVectorizer] = {"locale": "C.UTF-8"}
        return skl2onnx.to_onnx(fitted, x[:1], options=options)

    def path(self, cache: Path) -> Path:
        path = cache / f"trees-{self.name}.onnx"
        if not path.exists():
            cache.mkdir(parents=True, exist_ok=True)
            with warnings.catch_warnings(action="ignore"):
                path.write_bytes(self.export().SerializeToString())
        return path


def family(name: str, title: str, regressor: Any, classifier: Any, **settings: Any) -> list[Case]:
    settings |= {"n_estimators": 100, "random_state": 0, "n_jobs": 1}
    return [
        Case(f"{name}-regression", f"{title}, regression", regressor(**settings)),
        Case(f"{name}-binary", f"{title}, 2 classes", classifier(**settings), 2),
        Case(f"{name}-classes", f"{title}, 10 classes", classifier(**settings), 10),
    ]


CASES = [
    *family(
        "forest",
        "Random forest",
        RandomForestRegressor,
        RandomForestClassifier,
        max_features="sqrt",
    ),
    *family("lightgbm", "LightGBM", lightgbm.LGBMRegressor, lightgbm.LGBMClassifier, verbose=-1),
    Case(
        "lightgbm-categories",
        "LightGBM, categorical features",
        lightgbm.LGBMRegressor(verbose=-1, n_jobs=1),
        has_categories=True,
    ),
    *family("xgboost", "XGBoost", xgboost.XGBRegressor, xgboost.XGBClassifier),
    Case(
        "text",
        "TF-IDF and a random forest",
        make_pipeline(TfidfVectorizer(max_features=5000), RandomForestClassifier(random_state=0)),
        4,
        texts,
    ),
]


def load_for_text(path: Path, inputs: list[Array], threads: int) -> Loaded:
    """ONNX Runtime cannot bind strings beforehand, so its time includes copying them in."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options)

    def with_inputs(arrays: list[Array]) -> Callable[[], Any]:
        return functools.partial(session.run, None, {session.get_inputs()[0].name: arrays[0]})

    return Loaded(with_inputs(inputs), with_inputs(inputs), with_inputs=with_inputs)


def in_turn(loaded: Loaded, batches: list[Array]) -> Loaded:
    runs = [loaded.with_inputs([batch]) for batch in batches]
    return Loaded(lambda: [run() and None for run in runs], loaded.outputs)


def measure(case: Case, threads: int, options: argparse.Namespace) -> list[list[str]]:
    """For one row and for all: the cells of gengine's time, the peer's, and their ratio."""
    path, x = case.path(options.cache), case.data(2, ROWS)[0]
    load_peer = load_for_text if case.data is texts else OnnxRuntime(fixes_shapes=False).load
    feeds = [x, x]
    if case.data is texts:
        feeds[0], _kept = as_strings(list(x))
    both = [Gengine(options.build).load(path, feeds[:1], threads), load_peer(path, [x], threads)]
    cells = []
    with contextlib.closing(both[0]):
        both[1].run()
        for got, wanted in zip(both[0].outputs(), both[1].outputs(), strict=True):
            # On several threads ONNX Runtime adds in another order, which can decide a tie.
            if threads == 1 or got.dtype == np.float32:
                np.testing.assert_allclose(got, wanted, 1e-5, 1e-5)
        for parts in ([slice(row, row + 1) for row in range(SINGLE_ROWS)], [slice(None)]):
            turns = [
                in_turn(loaded, [feed[part] for part in parts])
                for loaded, feed in zip(both, feeds, strict=True)
            ]
            times = np.array([[time_block(each) for each in turns] for _ in range(options.rounds)])
            unit = 1e6 / SINGLE_ROWS if len(parts) > 1 else 1e3
            medians = [f"{unit * each:,.1f}" for each in np.median(times, axis=0)]
            cells.append([*medians, ratio(float(np.median(times[:, 1] / times[:, 0])))])
    return cells


def main() -> None:
    cache = os.environ.get("GENGINE_BENCH_CACHE", ROOT / "build-bench/models")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("models", nargs="*", help=f"names or patterns, of {', '.join(c.name for c in CASES)}")
    add("--build", type=Path, default=ROOT / "build", help="gengine's build folder or prefix")
    add("--cache", type=Path, default=cache, help="for the models; or GENGINE_BENCH_CACHE")
    add("--rounds", type=int, default=7)
    add("--print", action="store_true", help="only print the tables, as with a choice of models")
    options = parser.parse_args()
    single, batched = [], []
    for case in CASES:
        if any(fnmatch.fnmatch(case.name, each) for each in options.models or ["*"]):
            one, two = measure(case, 1, options), measure(case, 2, options)
            single.append([case.title, *one[0], *two[0]])
            batched.append([case.title, *one[1], *two[1]])
    header = ["ONNX Runtime", "speed-up"]
    header = ["gengine", *header, "gengine, 2 threads", *header]
    parts = [
        f"Hardware: {hardware()}.\nPeer: {OnnxRuntime().version}.",
        table("One row", ["µs", *header], single),
        table(f"{ROWS:,} rows", ["ms", *header], batched),
    ]
    print(*parts, sep="\n\n")
    if not (options.print or options.models):
        replace_section(ROOT / "docs/classical-ml.md", BEGIN, END, parts)


if __name__ == "__main__":
    main()
