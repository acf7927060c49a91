"""--live. Lines that nobody reads fill their pipe, which makes any model too slow."""

import re
from pathlib import Path

import numpy as np
import pytest
from harness import gengine
from piping import endless_wav_header, lines, send, started


def overfed(data, *arguments):
    """The lines, and the counts of dropped and of all frames, once the command has read `data`."""
    with started("run", *arguments, "--stream", "-", "--live") as process:
        send(process.stdin, data)
        text, errors = process.communicate()
    assert process.returncode == 0
    dropped, total = re.search(rb"dropped (\d+) of (\d+) frames", errors).groups()
    return lines(text), int(dropped), int(total)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_dropped_frame_keeps_its_number_is_counted_and_misses_the_state(threads):
    frames = np.float32([[number % 7, 1] for number in range(50000)])
    kept, dropped, total = overfed(frames.tobytes(), "total.yaml", "--threads", threads)
    numbers = [line["frame"] for line in kept]
    assert numbers == sorted(set(numbers))
    assert (numbers[-1], total, dropped) == (49999, 50000, 50000 - len(kept))
    assert dropped > 0
    assert [line["dropped"] for line in kept] == [n - place for place, n in enumerate(numbers)]
    sums = [line["outputs"][1]["values"][0] for line in kept]
    assert sums == np.cumsum(frames[numbers].sum(axis=1)).tolist()


@pytest.mark.parametrize(
    ("header", "flags"),
    [(endless_wav_header(), ()), (b"", ("--sample-rate", 16000)), (b"", ("--queue", 60))],
    ids=["wav", "raw with a rate", "queue"],
)
def test_a_burst_of_sound_drops_nothing(identity, header, flags):
    kept, dropped, total = overfed(header + bytes(60 * 256), identity("int16", "[128]"), *flags)
    assert (len(kept), dropped, total) == (60, 0, 60)


def test_only_the_newest_picture_waits(identity):
    picture = b"FRAME\n" + bytes(256 * 256 * 3 // 2)
    video = b"YUV4MPEG2 W256 H256 F30:1 C420jpeg\n" + 30 * picture
    kept, _, total = overfed(video, identity("uint8", "[256, 256, 3]"), "--threads", 1)
    assert (kept[-1]["frame"], total) == (29, 30)
    assert len(kept) <= 4


def test_a_regular_file_loses_nothing():
    Path("x.raw").write_bytes(bytes(8 * 3000))
    done = gengine("run", "total.yaml", "--stream", "x.raw", "--live")
    assert [(line["frame"], line["dropped"]) for line in lines(done.stdout)] == [
        (number, 0) for number in range(3000)
    ]
    assert "drops nothing" in done.stderr
