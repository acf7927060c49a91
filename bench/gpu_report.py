"""Turns the GPU benchmark's measurements into tables."""

from dataclasses import dataclass, field

from gpu_cases import Case
from gpu_engines import ENGINES, Plan, Target
from report import hardware, milliseconds, ratio, table

VULKAN_PEERS = ("ncnn", "MNN")
SOFTWARE = "SOFTWARE RUN at reduced sizes: these are a CPU's times, and say nothing about a GPU."


@dataclass
class Result:
    case: Case
    times: dict[str, float] = field(default_factory=dict)  # by engine


def label(case: Case) -> list[str]:
    return [case.model.title, str(case.batch), case.precision]


def speedup(times: dict[str, float], peers: tuple[str, ...]) -> str:
    theirs = [times[name] for name in peers if name in times]
    return ratio(min(theirs) / times["gengine"]) if theirs and "gengine" in times else ""


def progress(result: Result) -> str:
    times = (f"{name} {milliseconds(seconds)} ms" for name, seconds in result.times.items())
    return f"{result.case.title}: {', '.join(times)}"


def networks_table(results: list[Result], prefix: str) -> str:
    rows = [
        label(result.case)
        + [milliseconds(result.times[name]) if name in result.times else "" for name in ENGINES]
        + [speedup(result.times, VULKAN_PEERS), speedup(result.times, ("PyTorch",))]
        for result in results
    ]
    peers = [name for name in VULKAN_PEERS if any(name in result.times for result in results)]
    against = "the faster of ncnn and MNN" if len(peers) != 1 else f"{peers[0]} alone"
    header = ["ms", "batch", "precision", *ENGINES, f"speed-up over {against}", "over PyTorch"]
    return table(f"{prefix}Networks, with their transfers", header, rows)


def rates(short: Result, long: Result) -> dict[str, float]:
    """In FLOP/s, by engine, of the products that only the longer chain has."""
    flops = 2 * long.case.batch**3 * (long.case.model.depth - short.case.model.depth)
    return {
        name: flops / (seconds - short.times[name])
        for name, seconds in long.times.items()
        if seconds > short.times.get(name, seconds)
    }


def products_table(chains: list[list[Result]], peak: float | None, prefix: str) -> str:
    rows = []
    for short, long in chains:
        found, side, precision = rates(short, long), long.case.batch, long.case.precision
        rows.append([f"{side}×{side}×{side}", precision])
        for name in ("gengine", "PyTorch"):
            rows[-1].append(f"{found[name] / 1e9:,.1f}" if name in found else "")
            rows[-1].append(f"{found[name] / peak:.0%}" if name in found and peak else "")
    share = "of the float32 peak"
    header = ["GFLOP/s", "precision", "gengine", share, "PyTorch", share]
    return table(f"{prefix}Matrix products", header, rows)


def timing_parts(
    target: Target,
    versions: list[str],
    networks: list[Result],
    chains: list[list[Result]],
    peak: float | None,
    notes: list[str],
) -> list[str]:
    prefix = "Software run, not a GPU's times. " if target.is_software else ""
    parts = [SOFTWARE] if target.is_software else []
    parts.append(
        f"Device: {target.name} ({target.details}).\nHost: {hardware()}.\n"
        f"Software: {', '.join(versions)}."
    )
    parts += [networks_table(networks, prefix)] if networks else []
    parts += [products_table(chains, peak, prefix)] if chains else []
    return parts + (["\n".join(f"- {note}" for note in notes)] if notes else [])


def plan_parts(target: Target, plans: dict[Case, Plan | None]) -> list[str]:
    rows = []
    for case, plan in plans.items():
        cells = [""] * len(Plan._fields)
        if plan:
            sizes = (plan.moved_bytes, plan.weight_bytes, plan.pool_bytes)
            cells = [str(plan.dispatches), str(plan.pipelines)]
            cells += [f"{size / 1e6:,.1f}" for size in sizes]
        rows.append(label(case) + cells)
    header = ["", "batch", "precision", "dispatches", "pipelines"]
    header += ["moved, MB", "weights, MB", "pool, MB"]
    text = f"Planned for {target.name}."
    if not all(plans.values()):
        text += " A row is empty where a tensor exceeds that device's buffer range."
    return [table("Dispatches and bytes moved", header, rows), text]
