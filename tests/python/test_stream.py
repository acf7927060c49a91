"""Streams as iterators: their order, their pace and the ways in which they end."""

import itertools
import os
import queue
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from harness import ROOT

TOTAL = ROOT / "graphs/total.yaml"

# Adds x[index] to a total. It turns for ever while that element is 1.
PICK = b"""
gengine: 1
inputs: {x: {type: float32, shape: [n]}, index: {type: int64, shape: [], default: 0}}
state: {total: {type: float32, value: 0, next: sum}}
constants: {one: 1.0}
nodes:
  - {op: Gather, in: [x, index], out: picked}
  - {op: While, cond: is_one, body: root, in: picked, out: part}
  - {op: Add, in: [total, part], out: sum}
outputs: [sum]
subgraphs:
  is_one: {inputs: [x], nodes: [{op: Equal, in: [x, one], out: again}], outputs: [again]}
  root: {inputs: [x], nodes: [{op: Sqrt, in: x, out: y}], outputs: [y]}
"""

ECHO = b"""
gengine: 1
inputs:
  gain: {type: float32, shape: [], default: 2}
  audio: {type: float32, shape: [4], sample_rate: 8000}
nodes: [{op: Mul, in: [audio, gain], out: loud}]
outputs: [loud]
"""

# A list is read on the caller's thread, and an iterator on another.
each_reader = pytest.mark.parametrize("kind", [list, iter])


def assert_readers_end():
    for thread in threading.enumerate():
        if thread.name == "gengine stream":
            thread.join(60)
            assert not thread.is_alive()


@each_reader
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_results_are_those_of_one_run_after_another(gengine, kind, threads):
    random = np.random.default_rng(0)
    frames = [random.standard_normal(random.integers(0, 3000), np.float32) for _ in range(200)]
    model = gengine.Model(TOTAL, threads=threads)
    got = list(model.stream(kind(frames)))
    assert got == list(map(model.session().run, frames))
    np.testing.assert_allclose(np.ravel(got), np.cumsum([f.sum() for f in frames]), atol=0.01)
    assert model.state["total"] == got[-1][0]


@each_reader
def test_a_frame_is_a_value_a_tuple_or_a_mapping(gengine, kind):
    model = gengine.Model(PICK)
    model.run([0, 0], 1)
    frames = [[2, 3], ([2, 3], 1), {"x": [2, 3], "index": 1}, ([2, 3], None), np.float32([5])]
    assert list(model.stream(kind(frames))) == [[2], [5], [8], [10], [15]]
    assert list(model.stream(kind([]))) == []


def test_an_endless_iterable_is_read_lazily_and_left_early(gengine):
    model, numbers = gengine.Model(TOTAL, threads=2), itertools.count(1)
    frames = ([n] for n in numbers)
    stream = model.stream(frames)
    assert next(numbers) == 1
    assert list(itertools.islice(stream, 3)) == [[2], [5], [9]]
    del stream
    assert_readers_end()
    assert next(frames)[0] <= 5 + 8
    assert model.run([0]) == [9]


def test_no_result_waits_for_a_later_frame(gengine):
    microphone = queue.Queue()
    stream = gengine.Model(TOTAL).stream(iter(lambda: microphone.get(timeout=60), None))
    for n in range(1, 20):
        microphone.put([1])
        assert next(stream) == [n]
    microphone.put(None)
    assert list(stream) == []


def test_the_iterable_may_fill_one_buffer_again(gengine):
    def frames():
        buffer = np.empty(1000, np.float32)
        for n in range(100):
            buffer[:] = n
            yield buffer

    assert list(gengine.Model(TOTAL).stream(frames())) == [[500 * n * (n + 1)] for n in range(100)]


def test_what_the_iterable_raises_follows_the_earlier_results(gengine):
    def frames():
        yield from ([1], [2])
        raise OSError("unplugged")

    stream = gengine.Model(TOTAL).stream(frames())
    assert [next(stream), next(stream)] == [[1], [3]]
    with pytest.raises(OSError, match="unplugged"):
        next(stream)


@each_reader
@pytest.mark.parametrize("bad", [([2], 9), [[2]], ["two"], {"y": 2}, [1]], ids=str)
def test_a_bad_frame_ends_the_stream_after_the_earlier_ones(gengine, kind, bad):
    model = gengine.Model(PICK, timeout=0.5 if bad == [1] else 0)
    stream = model.stream(kind([[2], [3], bad, [4]]))
    assert [next(stream), next(stream)] == [[2], [5]]
    with pytest.raises(gengine.Error, match="^frame 2: (?!frame)"):
        next(stream)
    assert list(stream) == [] and model.run([2]) == [7]


@each_reader
def test_other_calls_take_effect_between_two_frames(gengine, kind):
    model = gengine.Model(TOTAL)
    stream, other = model.stream(kind([[1]] * 20)), model.stream(kind([[100]] * 20))
    assert [next(stream), next(stream), model.state["total"]] == [[1], [2], 2]
    assert [model.run([10]), next(stream), next(other), next(stream)] == [[12], [13], [113], [114]]
    other.close()
    model.reset()
    assert next(stream) == [1]
    model.state["total"] = 50
    assert list(stream) == [[n] for n in range(51, 66)]


def test_the_iterable_may_not_touch_the_state_that_it_is_ahead_of(gengine):
    model = gengine.Model(TOTAL)

    def frames():
        yield model.session().run([4])[0][None]
        model.reset()

    stream = model.stream(frames())
    assert next(stream) == [4]
    with pytest.raises(gengine.Error, match="ahead of the state"):
        next(stream)


def test_a_live_stream_drops_the_oldest_frames_and_counts_them(gengine):
    may_go_on, is_done = threading.Event(), threading.Event()

    def camera():
        yield [0]
        may_go_on.wait(60)
        yield from ([n] for n in range(1, 100))
        is_done.set()

    stream = gengine.Model(TOTAL, threads=1).stream(camera(), live=True)
    assert next(stream) == [0]
    may_go_on.set()
    assert is_done.wait(60)
    assert [(total, stream.frame) for (total,) in stream] == [(98, 98), (197, 99)]
    assert stream.dropped == 97


@pytest.mark.parametrize("blocked_in", ["a frame", "the iterable"])
def test_ctrl_c_stops_a_stream(gengine, blocked_in):
    model, microphone = gengine.Model(PICK, timeout=60), queue.Queue()
    microphone.put([2])
    stream = model.stream([[2], [1]] if blocked_in == "a frame" else iter(microphone.get, None))
    assert next(stream) == [2]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt) as caught:
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        next(stream)
    signal.signal(signal.SIGINT, handler)
    microphone.put(None)
    assert_readers_end()
    assert caught.value.__context__ is None
    assert model.run([3]) == [5]


def test_a_program_can_end_while_its_iterable_waits_for_standard_input(python_package):
    script = f"""if True:
        import gengine, sys
        frames = iter(lambda: sys.stdin.buffer.read(1), b"")
        stream = gengine.Model({str(TOTAL)!r}).stream(frames)
        print(*next(stream))"""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = {"PYTHONPATH": python_package}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as program:
        os.write(program.stdin.fileno(), b"\3")
        assert program.wait(60) == 0, program.stderr.read()
        assert program.stdout.read() == b"3.0\n"


def test_a_path_is_cut_into_frames(gengine, tmp_path):
    model, samples = gengine.Model(ECHO), np.arange(10, dtype=np.float32) / 32
    soundfile.write(tmp_path / "sound.wav", samples, 8000)
    got = np.ravel(list(model.stream(tmp_path / "sound.wav")))
    np.testing.assert_array_equal(got, np.pad(2 * samples, (0, 2)), strict=True)
    samples.tofile(tmp_path / "cut.raw")
    stream = model.stream(str(tmp_path / "cut.raw"))
    np.testing.assert_array_equal(np.ravel([next(stream), next(stream)]), 2 * samples[:8])
    with pytest.raises(gengine.Error, match="cut.raw"):
        next(stream)
    with pytest.raises(gengine.Error, match="missing.wav"):
        model.stream(tmp_path / "missing.wav")


def test_closing_a_stream_stops_its_wait_for_a_pipe(gengine, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        pipe.write(np.ones(8, np.float32).tobytes())
        with gengine.Model(ECHO).stream(tmp_path / "pipe") as stream:
            assert next(stream)[0].tolist() == [2] * 4
        assert_readers_end()


@each_reader
def test_a_long_stream_leaks_nothing(gengine, kind):
    model, frames = gengine.Model(TOTAL), [np.ones(1, np.float32)] * 3000
    list(model.stream(kind(frames[:10])))
    blocks = sys.getallocatedblocks()
    assert sum(1 for _ in model.stream(kind(frames))) == 3000
    assert sys.getallocatedblocks() < blocks + 200
