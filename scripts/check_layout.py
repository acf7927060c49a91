"""Checks that the C sources keep their layout: small folders, and includes that run one way."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MOST_FILES = 20

# Each part of the source, and the parts whose private headers it may include beside its own.
PARTS = {
    "include": [],
    "core": [],
    "executor": ["core"],
    "api": ["executor", "core"],
    "cli": [],
    "python/native": [],
    **{f"plugins/{folder.name}": [] for folder in ROOT.glob("plugins/*/") if folder.is_dir()},
}


def find_header(source: Path, name: str, roots: list[Path]) -> Path | None:
    for folder in (source.parent, *roots):
        header = (folder / name).resolve()
        if header.is_file():
            return header if any(header.is_relative_to(root) for root in roots) else None
    return None


def find_cycles(edges: dict[Path, set[Path]]) -> Iterator[str]:
    try:
        TopologicalSorter(edges).prepare()
    except CycleError as error:
        yield "include cycle: " + " -> ".join(str(p.relative_to(ROOT)) for p in error.args[1][::-1])


def check_part(part: str) -> Iterator[str]:
    roots = [ROOT / name for name in (part, *PARTS[part])]
    sources = sorted(roots[0].rglob("*.[ch]"))
    files: dict[Path, set[Path]] = defaultdict(set)
    folders: dict[Path, set[Path]] = defaultdict(set)
    for source in sources:
        for name in re.findall(r'^#\s*include "(.*)"', source.read_text(), re.MULTILINE):
            if name.endswith(".inc"):  # a compiled shader, which is in the build folder
                continue
            header = find_header(source, name, roots)
            if header is None:
                yield f'{source.relative_to(ROOT)}: "{name}" is not in a folder that it may include'
                continue
            files[source].add(header)
            folders[source.parent] |= {header.parent} - {source.parent}
    yield from find_cycles(files)
    yield from find_cycles(folders)
    for folder in sorted({source.parent for source in sources}):
        count = sum(source.parent == folder for source in sources)
        if count > MOST_FILES:
            yield f"{folder.relative_to(ROOT)} has {count} source files; the limit is {MOST_FILES}"


if __name__ == "__main__":
    faults = [fault for part in sys.argv[1:] or PARTS for fault in check_part(part)]
    sys.exit("\n".join(faults) or None)
