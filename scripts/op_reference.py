#!/usr/bin/env python3
"""Prints docs/ops.md from the registry: gengine plugins --json | scripts/op_reference.py"""

import json
import sys
from collections import defaultdict
from typing import Any

INTRODUCTION = """\
# Ops

<!-- Generated: gengine plugins --json | scripts/op_reference.py > docs/ops.md -->

These {count} ops come with gengine. Those without a domain, control flow and Atan2 aside, have the
meaning that [ONNX's operator manual](https://onnx.ai/onnx/operators/) gives them.
`gengine plugins --ops` prints the same facts for any plugin.

A row holds from its opset until the next row's. In a row:

| notation | meaning |
|---|---|
| `X:T` | an operand and its type, or a variable that "types" defines |
| `B?`, `rest*` | optional; one or more |
| `shape!` | the value decides the output's shape |
| `float`, `signed`, `unsigned`, `integer`, `number`, `any` | sets of the usual types |
| `narrow`, `all` | [the narrow numbers](types.md#narrow-numbers); `any`, `narrow` and `string` |
| `sequence`, `optional` | [containers](types.md#sequences-and-optionals) of any type |
| `axis:int=-1` | an attribute, its kind and its default; required without that or a `?` |
| `ndim:int==1` | one that is supported only at its default |
| `mode:linear\\|cubic` | one of these words |
"""
COLUMNS = ("inputs", "outputs", "types", "attributes")


def cell(schema: str) -> str:
    return " ".join(f"`{item}`" for item in schema.split()).replace("|", "\\|")


def section(name: str, versions: list[dict[str, Any]]) -> str:
    versions = sorted(versions, key=lambda version: version["since"])
    summary = next((version["summary"] for version in reversed(versions) if version["summary"]), "")
    lines = [f"### {name}", "", summary, "", f"| opset | {' | '.join(COLUMNS)} |", "|---" * 5 + "|"]
    for version in versions:
        lines.append(
            f"| {version['since']} | {' | '.join(cell(version[key]) for key in COLUMNS)} |"
        )
    return "\n".join(lines) + "\n"


def page(report: dict[str, Any]) -> str:
    parts = []
    count = 0
    for plugin in report["plugins"]:
        ops = defaultdict(list)
        for definition in plugin["definitions"]:
            ops[definition["name"]].append(definition)
        if ops:
            names = sorted(ops, key=str.lower)
            links = (f"[{name}](#{name.lower().replace('.', '')})" for name in names)
            parts += [f"## From `{plugin['name']}`\n", ",\n".join(links) + "\n"]
            parts += [section(name, ops[name]) for name in names]
            count += len(ops)
    return "\n".join([INTRODUCTION.format(count=count), *parts])


if __name__ == "__main__":
    sys.stdout.write(page(json.load(sys.stdin)))
