"""Measures in a fresh process: python -m language.memory ENGINE BUILD BITS TOKENS

Prints the most bytes that were resident, mapped files included, above those of the idle process,
while it loads the model, reads a prompt and generates on two threads.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path

import llama_cpp  # noqa: F401  Its code is part of the idle process, as gengine's is.
from library import Gengine
from startup import resident

from language import chat_engines

NEW_TOKENS = 32
ENGINES: dict[str, Callable[[Path, int, int, int], chat_engines.Generate]] = {
    "gengine": chat_engines.gengine,
    "llama.cpp": chat_engines.llama_cpp,
    "gengine, float16 cache": functools.partial(chat_engines.gengine, has_short_cache=True),
}


def main(name: str, build: str, bits: str, length: str) -> None:
    prompt = chat_engines.prompt_of(int(length))
    Gengine(Path(build)).load_plugins()
    Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
    idle = resident("VmRSS")
    generate = ENGINES[name](Path(build), int(bits), 2, int(length) + NEW_TOKENS)
    generate(prompt, NEW_TOKENS)
    print(resident("VmHWM") - idle)


if __name__ == "__main__":
    main(*sys.argv[1:])
