"""Models the Arm kernels' inner loops with llvm-mca, for docs/performance.md.

It needs Debian's gcc-aarch64-linux-gnu and llvm-22. With an argument, it prints the loops too.
"""

import re
import subprocess
import sys
from pathlib import Path

from report import replace_section, table

ROOT = Path(__file__).resolve().parents[1]
BEGIN, END = "<!-- bench/arm_loops.py: begin -->", "<!-- bench/arm_loops.py: end -->"
# LLVM describes the Cortex-A76 by the A57's pipelines. The Neoverse N1 has the A76's.
CORES = {"Cortex-A76": "neoverse-n1", "Neoverse V2": "neoverse-v2"}
PRODUCTS = {"fmla": 4, "smlal": 4, "sdot": 16, "smmla": 32, "bfmmla": 16}
TILE = 24  # accumulators
LOOPS = [
    ("float32 GEMM", "f32/gemm.c", "tiles_6x4", "fmla"),
    ("8-bit GEMM without dot products", "q8/qgemm.c", "multiply_pairs", "smlal"),
    ("8-bit GEMM", "q8/qgemm.c", "multiply_quads", "sdot"),
    ("8-bit GEMM with i8mm", "q8/qgemm.c", "multiply_matrices", "smmla"),
    ("bfloat16 GEMM", "matrix/rounded.c", "register_tile", "bfmmla"),
]


def inner_loop(file: str, function: str, instruction: str) -> list[str]:
    """Of the function's loops over a whole tile, the one with the least beside the instruction."""
    command = ["aarch64-linux-gnu-gcc", "-O2", "-S", "-o-", "-DCPU_ISA_NEON", "-DNDEBUG", "-fPIC"]
    command += ["-fno-schedule-insns", "-Iinclude", "-Iplugins/cpu", f"plugins/cpu/kernels/{file}"]
    text = subprocess.check_output(command, cwd=ROOT, text=True)
    body = text.split(f"\n{function}:\n")[1].split("\t.size\t")[0]
    lines = re.findall(r"^\.L\d+:|(?<=^\t)\w.*", body, re.M)
    loops = [
        [each for each in lines[lines.index(f"{line.split()[-1]}:") : end + 1] if each[0] != "."]
        for end, line in enumerate(lines)
        if f"{line.split()[-1]}:" in lines[:end]
    ]
    whole = [loop for loop in loops if count(loop, instruction) >= TILE]
    whole = [loop for loop in whole if not any(line.startswith("b\t") for line in loop)]
    return max(whole, key=lambda loop: count(loop, instruction) / len(loop))


def count(loop: list[str], instruction: str) -> int:
    return sum(line.startswith(instruction) for line in loop)


def cycles(loop: list[str], core: str) -> float:
    command = ["llvm-mca-22", "-mtriple=aarch64", f"-mcpu={core}", "-iterations=1000"]
    text = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(re.findall(r"Total Cycles: +(\d+)", text)[0]) / 1000


def main() -> None:
    rows = []
    for title, file, function, instruction in LOOPS:
        loop = inner_loop(file, function, instruction)
        products = count(loop, instruction) * PRODUCTS[instruction]
        bare = [line for line in loop if line.startswith(instruction)]
        rows.append([title, f"`{instruction}`"])
        for core in CORES.values():
            if "mmla" in instruction and core == "neoverse-n1":
                rows[-1] += ["", ""]
            else:
                taken = cycles(loop, core)
                rows[-1] += [f"{products / taken:.1f}", f"{cycles(bare, core) / taken:.0%}"]
        print(*rows[-1], *(["", *loop] if sys.argv[1:] else []), sep="; ")
    header = ["multiply-adds a cycle", "instruction"]
    header += [cell for name in CORES for cell in (name, "of its peak")]
    replace_section(ROOT / "docs/performance.md", BEGIN, END, [table("Inner loops", header, rows)])


if __name__ == "__main__":
    main()
