"""Turns the benchmark's measurements into the tables and the chart of docs/performance.md."""

import os
import platform
import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cases import Case, Group

BEGIN, END = "<!-- bench/run: begin -->", "<!-- bench/run: end -->"
PEERS = {
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "litert": "LiteRT",
    "mnn": "MNN",
    "ncnn": "ncnn",
}


class Startup(NamedTuple):
    seconds: float
    peak_bytes: float


@dataclass
class Result:
    case: Case
    times: dict[int, dict[str, float]] = field(default_factory=dict)  # by threads, then engine
    startup: dict[str, Startup] = field(default_factory=dict)

    def speedup(self, threads: int) -> float:
        """Against the fastest peer, which may use fewer threads if that suits it better."""
        allowed = [times for count, times in self.times.items() if count <= threads]
        best = min(times[peer] for times in allowed for peer in PEERS if peer in times)
        return best / self.times[threads]["gengine"]

    def cell(self, threads: int, engine: str) -> str:
        if engine in self.times[threads]:
            return milliseconds(self.times[threads][engine])
        was_tried = engine in self.case.peers or (engine == "xnnpack" and self.case.xnnpack)
        return "cannot run it" if was_tried else ""


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.0f}" if seconds >= 0.1 else f"{seconds * 1e3:#.3g}"


def ratio(value: float) -> str:
    return f"{value:.2f}×"


def threads_title(threads: int) -> str:
    return f"{threads} thread" + ("s" if threads > 1 else "")


def progress(result: Result) -> str:
    lines = [
        f"{threads_title(threads):9} {result.speedup(threads):5.2f}x  "
        + "  ".join(f"{name} {milliseconds(seconds)} ms" for name, seconds in times.items())
        for threads, times in result.times.items()
    ]
    lines += [
        f"start     {name} {milliseconds(start.seconds)} ms, {start.peak_bytes / 1e6:.1f} MB"
        for name, start in result.startup.items()
    ]
    return "\n".join(f"{result.case.name:19}{line}" for line in lines)


def table(title: str, header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return f"### {title}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)


def speed_table(group: Group, results: list[Result]) -> str:
    counts = list(results[0].times)
    engines = {"gengine": "gengine", **PEERS, "xnnpack": "`--delegate xnnpack`"}
    used = [name for name in engines if any(name in each.times[counts[0]] for each in results)]
    rows = [
        [result.case.title if threads == counts[0] else "", str(threads)]
        + [result.cell(threads, name) for name in used]
        + [ratio(result.speedup(threads))]
        for result in results
        for threads in counts
    ]
    if group.by_mean:
        for threads in counts:
            mean = statistics.geometric_mean(result.speedup(threads) for result in results)
            label = "geometric mean" if threads == counts[0] else ""
            rows.append([label, str(threads), *[""] * len(used), ratio(mean)])
    header = ["ms", "threads", *(engines[name] for name in used), "speed-up"]
    return table(group.title, header, rows)


def avx2_table(results: list[Result]) -> str:
    title = "AVX2 against AVX-512"
    rows = []
    for result in (each for each in results if "avx2" in each.times.get(1, {})):
        best, capped = result.times[1]["gengine"], result.times[1]["avx2"]
        slowdown = ratio(capped / best)
        rows.append([result.case.title, milliseconds(best), milliseconds(capped), slowdown])
    if not rows:
        reason = "" if has_avx512() else ", since this machine has no AVX-512"
        return f"### {title}\n\nNot measured{reason}."
    header = ["ms, 1 thread", "AVX-512", "`GENGINE_ISA=avx2`", "slowdown"]
    return table(title, header, rows)


def startup_table(results: list[Result]) -> str:
    rows = []
    for result in results:
        ours, theirs = result.startup["gengine"], result.startup["onnxruntime"]
        speedup, share = theirs.seconds / ours.seconds, ours.peak_bytes / theirs.peak_bytes
        rows.append(
            [result.case.title, milliseconds(ours.seconds), milliseconds(theirs.seconds)]
            + [ratio(speedup)]
            + [f"{each.peak_bytes / 1e6:.1f}" for each in (ours, theirs)]
            + [ratio(share)]
        )
    title = "First result and peak memory"
    header = ["", "gengine, ms", "ONNX Runtime, ms", "speed-up"]
    return table(title, [*header, "gengine, MB", "ONNX Runtime, MB", "share"], rows)


def has_avx512() -> bool:
    return "avx512f" in Path("/proc/cpuinfo").read_text()


def hardware() -> str:
    text = Path("/proc/cpuinfo").read_text()
    fields = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.MULTILINE))
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    vectors = ", AVX-512" if has_avx512() else ", AVX2" if "avx2" in text else ""
    return f"{name}, {len(os.sched_getaffinity(0))} cores{vectors}"


def draw_chart(results: list[Result], path: Path) -> None:
    import matplotlib  # Slow to import, and only a whole run needs it.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.36 * len(results)), layout="constrained")
    axes = figure.subplots()
    counts = list(results[0].times)
    height = 0.8 / len(counts)
    for index, threads in enumerate(counts):
        places = [row - 0.4 + (index + 0.5) * height for row in range(len(results))]
        speedups = [result.speedup(threads) for result in results]
        bars = axes.barh(places, speedups, height, label=threads_title(threads))
        axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=7)
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(results)), [result.case.title for result in results])
    axes.set_ylim(len(results) - 0.4, -0.6)
    axes.set_xlabel("the fastest peer's time divided by gengine's (above 1, gengine is faster)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside upper right", ncols=len(counts))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "gengine"}):
        figure.savefig(path, metadata={"Date": None})


def replace_section(page: Path, begin: str, end: str, parts: list[str]) -> None:
    before, rest = page.read_text().split(begin)
    page.write_text("\n\n".join([before + begin, *parts, end + rest.split(end)[1]]))


def publish(results: list[Result], versions: list[str], gaps: list[str], page: Path) -> None:
    """Replaces the text between the page's markers, and draws the chart beside the page."""
    chart = page.with_suffix(".svg")
    draw_chart(results, chart)
    parts = [
        f"Hardware: {hardware()}.\nSoftware: {', '.join(versions)}.",
        *gaps,
        f"![Speed-up over the fastest peer, for each model]({chart.name})",
    ]
    for group in dict.fromkeys(result.case.group for result in results):
        parts.append(speed_table(group, [each for each in results if each.case.group == group]))
    parts.append(avx2_table(results))
    if started := [result for result in results if result.startup]:
        parts.append(startup_table(started))
    replace_section(page, BEGIN, END, parts)
    print(f"wrote {page} and {chart}")
