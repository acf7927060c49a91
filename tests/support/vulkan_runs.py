"""Runs the command on lavapipe, under the validation layer and tests/delegates/vulkan/layer."""

import collections
import dataclasses
import json
import os
import re
import tempfile
from pathlib import Path

import numpy as np
from harness import PLUGINS, ROOT, gengine

SOURCES = ROOT / "plugins/delegates/vulkan"
VALIDATION, MOCK = "VK_LAYER_KHRONOS_validation", "VK_LAYER_GENGINE_mock"
MOCK_LIBRARY = PLUGINS.parent / "libVkLayer_mock.so"
VALIDATION_SETTINGS = """
khronos_validation.debug_action = VK_DBG_LAYER_ACTION_LOG_MSG
khronos_validation.report_flags = error,warn,perf
"""
# How to ask for synchronisation checks and no cache of shaders, before version 1.4 and since.
OLD_SETTINGS = """
khronos_validation.enables = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT
khronos_validation.disables = VK_VALIDATION_FEATURE_DISABLE_SHADER_VALIDATION_CACHE_EXT
"""
NEW_SETTINGS = """
khronos_validation.validate_sync = true
khronos_validation.syncval_shader_accesses_heuristic = true
khronos_validation.check_shaders_caching = false
"""
MESSAGE = re.compile(r"Validation (Error|Warning|Performance).*|.*(VUID|SYNC)-.*")
ON_THE_CPU = "the CPU computes this run"
PLAN = re.compile(
    r"vulkan: (\d+) dispatches, (\d+) pipelines, (\d+) bytes moved, "
    r"(\d+) bytes of weights uploaded, (\d+) bytes in the pool"
)
Plan = collections.namedtuple("Plan", "dispatches pipelines moved uploaded pool")

VULKAN_1_0 = 1 << 22
# The mock's settings. `minimal` has the least limits that Vulkan allows, and rows of only seven
# workgroups, so that small tensors need several as large ones do on a real device.
PROFILES = {
    "default": {},
    "minimal": {
        "version": VULKAN_1_0 | 1 << 12,
        "invocations": 128,
        "shared_bytes": 16384,
        "alignment": 256,
        "workgroups_x": 7,
    },
    "discrete": {"discrete": 1},
}
# The claimed ops that have no node tests.
OPS_BEYOND_ONNX = {"ops.Narrow"} | {
    f"litert.{name}"
    for name in ("ArgMax", "Indices", "ResizeBilinear", "ResizeNearest", "SymmetricPad")
}


def claimed_ops():
    sources = SOURCES.glob("ops/*.c")
    rows = re.compile(r'^\s*\{"((?:[a-z.]+\.)?[A-Z]\w+)",', re.MULTILINE)
    return {op for source in sources for op in rows.findall(source.read_text())}


def seeds(count):
    """The first `count` seeds, or those of GENGINE_SEEDS=FIRST:END."""
    return range(*map(int, os.environ.get("GENGINE_SEEDS", f"0:{count}").split(":")))


@dataclasses.dataclass
class Result:
    status: int
    stdout: str
    stderr: str
    counts: collections.Counter  # the mock's report
    arrays: list | None = None

    @property
    def plans(self):
        return [Plan(*map(int, numbers)) for numbers in PLAN.findall(self.stderr)]

    @property
    def warnings(self):
        return re.findall("warning: (.*)", self.stderr)

    @property
    def messages(self):
        return [found[0] for found in MESSAGE.finditer(self.stdout + self.stderr)]


class Lavapipe:
    """The driver and the validation layer under `prefix`. FileNotFoundError without either."""

    def __init__(self, folder, prefix=Path("/usr"), env=None):
        self.folder = folder
        drivers = prefix / "share/vulkan/icd.d"
        self.driver = max(drivers.glob("lvp_icd*.json"), default=drivers / "lvp_icd.json")
        self.driver.stat()
        self.validation = prefix / "share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json"
        self.env = env or {}
        layer = {
            "name": MOCK,
            "type": "GLOBAL",
            "library_path": str(MOCK_LIBRARY),
            "api_version": "1.3.239",
            "implementation_version": "1",
            "description": "Poses as other devices",
        }
        manifest = {"file_format_version": "1.1.2", "layer": layer}
        (folder / "mock.json").write_text(json.dumps(manifest))
        # Debian 12's validation layer leaks a few kilobytes of its own.
        (folder / "leaks.txt").write_text("leak:libVkLayer_khronos_validation.so\n")
        is_old = json.loads(self.validation.read_text())["layer"]["api_version"] < "1.4"
        settings = VALIDATION_SETTINGS + (OLD_SETTINGS if is_old else NEW_SETTINGS)
        (folder / "vk_layer_settings.txt").write_text(settings)

    def environment(self, mock=None, mock_above=False):
        """Below the validation layer, the mock's limits are enforced. Above it, the mock's
        failures do not confuse that layer's record of which objects exist and are in use."""
        layers = [(VALIDATION, self.validation), (MOCK, self.folder / "mock.json")]
        names, manifests = zip(*(reversed(layers) if mock_above else layers), strict=True)
        return {
            "VK_ICD_FILENAMES": str(self.driver),
            "VK_DRIVER_FILES": str(self.driver),
            # Loaders differ in which of these two gives the order.
            "VK_INSTANCE_LAYERS": ":".join(names),
            "VK_LAYER_PATH": ":".join(map(str, manifests)),
            "VK_LAYER_SETTINGS_PATH": str(self.folder / "vk_layer_settings.txt"),
            "LSAN_OPTIONS": f"suppressions={self.folder}/leaks.txt:print_suppressions=0",
            # ThreadSanitizer cannot see the atomics of the driver and the validation layer.
            "TSAN_OPTIONS": os.getenv("TSAN_OPTIONS", "") + " ignore_noninstrumented_modules=1",
            "NODEVICE_SELECT": "1",
            "MESA_SHADER_CACHE_DISABLE": "true",
            **{f"VULKAN_MOCK_{name.upper()}": str(value) for name, value in (mock or {}).items()},
            **self.env,
        }

    def unchecked(self, *arguments, mock=None, mock_above=False, env=None, status=None):
        report = Path(tempfile.mkdtemp(dir=self.folder)) / "counts.json"
        environment = self.environment({**(mock or {}), "report": report}, mock_above)
        done = gengine(*arguments, env=environment | (env or {}), status=status)
        counts = collections.Counter()
        dict.update(counts, json.loads(report.read_text()) if report.exists() else {})
        return Result(done.returncode, done.stdout, done.stderr, counts)

    def command(self, *arguments, status=0, **settings):
        """The validation layer must have nothing to say, and nothing may be left open."""
        done = self.unchecked(*arguments, **settings)
        assert not done.messages, done.messages[0] + done.stdout[:4000]
        # A sanitizer exits with the status of an ordinary failure.
        assert not re.search("Sanitizer|runtime error", done.stderr), done.stderr[-6000:]
        assert done.status in ((0, 1) if status is None else (status,)), (
            f"exit {done.status}\n{done.stdout[-4000:]}{done.stderr[-4000:]}"
        )
        assert done.counts["open devices"] == 0
        return done

    def delegate(self, *arguments, options="", **settings):
        """A command with the delegate, which is free to leave work to the CPU."""
        request = ",".join(filter(None, ["vulkan:software=1", options]))
        return self.command(*arguments, "--delegate", request, "--verbose", **settings)

    def run(self, *arguments, strict=True, cpu_runs=0, **settings):
        """The device must compute all runs but `cpu_runs`, and if `strict` all of their nodes."""
        done = self.delegate(*arguments, *["--strict-delegate"] * strict, **settings)
        assert not done.warnings
        declined = [line for line in done.stderr.splitlines() if ON_THE_CPU in line]
        assert len(declined) == cpu_runs, declined
        assert done.counts["CmdDispatch"] > 0 and done.counts["QueueSubmit"] > 0
        return done

    def inspect(self, *arguments, **settings):
        return json.loads(self.delegate("inspect", *arguments, "--json", **settings).stdout)

    def compute(self, *arguments, **settings):
        """Runs a model once, and gives the result its `arrays`."""
        target = Path(tempfile.mkdtemp(dir=self.folder))
        done = self.run("run", *arguments, "--output-dir", target, **settings)
        done.arrays = [np.load(target / f"output_{i}.npy") for i in range(len(os.listdir(target)))]
        return done


def difference(got, want, rtol, atol):
    """None if the arrays agree, or else how they do not. Integers must be equal."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} in place of {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        wrong = ~np.isclose(np.float64(got), np.float64(want), rtol, atol, equal_nan=True)
    else:
        wrong = got != want
    if not wrong.any():
        return None
    first = tuple(map(int, np.argwhere(wrong)[0]))
    return f"{wrong.sum()} of {wrong.size} differ; {list(first)} is {got[first]}, not {want[first]}"
