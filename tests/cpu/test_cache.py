"""Whatever happens to the cache folder or to the model, a run gives the bits of one without it."""

import os
import resource
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from harness import DATA, assert_same, gengine, needs_data, run_outputs
from node_text import ISAS, build, run_on, save

# Winograd, a folded BatchNormalization, halved and sparse weights, an LSTM and an 8-bit product.
TEXT = """
    a = Conv<pads = [1, 1, 1, 1]>(x, w3); b = Conv(a, w1)
    c = BatchNormalization(b, gain, gain, gain, gain); d = Reshape(c, rows)
    e = MatMul(d, halves); f = Relu(e); g = MatMul(f, back); h = Reshape(g, steps)
    i, last = LSTM<hidden_size = 32>(h, wx, wh)
    q = QuantizeLinear(g, scale); p = MatMulInteger(q, bytes); r = Cast<to = 1>(p)
    s = Mul(r, scale); y = Add(s, last)
"""


def write_model(folder, seed=0):
    random = np.random.default_rng(seed)

    def weights(*shape):
        return random.standard_normal(shape, np.float32) / 16

    constants = {
        "w3": weights(32, 32, 3, 3),
        "w1": weights(128, 32, 1, 1),
        "gain": abs(weights(128)) + 1,
        "rows": [12, 1536],
        "halves": weights(1536, 256).astype(np.float16).astype(np.float32),
        "back": weights(256, 640),
        "steps": [12, 1, 640],
        "wx": weights(1, 128, 640),
        "wh": weights(1, 128, 32),
        "scale": 0.02,
        "bytes": random.integers(-128, 128, (640, 32), np.int8),
    }
    inputs = {"x": np.sin(np.arange(32 * 144, dtype=np.float32)).reshape(1, 32, 12, 12)}
    return save(folder, build(TEXT, inputs, constants, 21, False), inputs)


class Cached:
    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "deep" / "cache"
        self.arguments = write_model(folder)

    def run(self, *arguments):
        return run_outputs(self.folder, *self.arguments, "--cache-dir", self.cache, *arguments)[0]

    def check(self):
        want = run_outputs(self.folder, *self.arguments)[0]
        assert_same(self.run(), want)
        return want

    def entries(self):
        return {
            path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in self.cache.iterdir()
        }


@pytest.fixture
def cached(tmp_path):
    return Cached(tmp_path)


def test_a_second_load_writes_nothing_whatever_its_threads(cached):
    want, entries = cached.check(), cached.entries()
    assert len(entries) >= 9
    for threads in (1, 3):
        assert_same(cached.run("--threads", threads), want)
        assert cached.entries() == entries


def test_a_model_that_changes_in_place_and_keeps_its_time_is_packed_again(cached, tmp_path):
    before, entries, path = cached.check(), cached.entries(), cached.arguments[0]
    (tmp_path / "other").mkdir()
    other, facts = write_model(tmp_path / "other", 1)[0].read_bytes(), path.stat()
    assert len(other) == facts.st_size
    with path.open("r+b") as file:
        file.write(other)
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert (cached.check() != before).all()
    assert len(cached.entries()) < 2 * len(entries), "entries of the file's weights are replaced"


def test_external_weights_may_change_alone(cached, tmp_path):
    path, data = cached.arguments[0], tmp_path / "weights.bin"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=data.name)
    before = cached.check()
    words = np.fromfile(data, np.uint32)
    (words ^ np.uint32(1 << 21)).tofile(data)
    assert (cached.check() != before).all()


def test_each_instruction_set_has_entries_of_its_own(cached, tmp_path):
    for isa in ISAS * 2:
        want = run_on(isa, tmp_path, *cached.arguments)
        assert_same(run_on(isa, tmp_path, *cached.arguments, "--cache-dir", cached.cache), want)


@pytest.mark.parametrize("damage", ["bit", "cut", "empty", "longer", "zeros", "swapped"])
def test_damaged_entries_are_made_again(cached, damage):
    want = cached.check()
    sound = {path: path.read_bytes() for path in cached.entries()}
    for number, (path, data) in enumerate(sound.items()):
        at = len(data) * number // len(sound)
        damaged = {
            "bit": data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :],
            "cut": data[:-1],
            "empty": b"",
            "longer": data + b"\0",
            "zeros": bytes(len(data)),
            "swapped": list(sound.values())[number - 1],
        }
        facts = path.stat()
        path.write_bytes(damaged[damage])
        os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert_same(cached.run(), want)
    assert {path: path.read_bytes() for path in cached.entries()} == sound


def test_a_full_disk_gets_one_warning_and_leaves_no_partial_file(cached, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    options = ("--cache-dir", cached.cache, "--output-dir", tmp_path / "out")
    done = gengine("run", *cached.arguments, *options, preexec_fn=limit_files)
    assert done.stderr.count("cannot write to the cache folder") == 1
    assert {path.suffix for path in cached.entries()} == {".packed"}
    assert_same(np.load(tmp_path / "out" / "output_0.npy"), cached.check())


def test_several_processes_may_fill_the_folder_at_once(cached):
    want = cached.check()
    names = set(cached.entries())
    shutil.rmtree(cached.cache)
    with ThreadPoolExecutor(6) as pool:
        for got in pool.map(lambda _: cached.run(), range(6)):
            assert_same(got, want)
    assert set(cached.entries()) == names


def test_a_file_is_no_cache_folder(cached):
    done = gengine("run", *cached.arguments, "--cache-dir", cached.arguments[0], status=None)
    assert done.returncode and "as the cache folder: Not a directory" in done.stderr


@needs_data
def test_the_public_models_pass_from_one_folder(tmp_path):
    for _ in range(2):
        gengine("check", *(DATA / "models").iterdir(), "--cache-dir", tmp_path)
