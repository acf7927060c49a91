"""graphs/chat.yaml, on a small random checkpoint against NumPy, and on SmolLM2."""

import json

import ml_dtypes
import numpy as np
import pytest
from harness import MODES, ROOT, gengine, write_case
from hub_mirror import fetched
from small_llama import END, Llama

TURNS = [("Hello", 12), ("Grüße, 世界", 1), ("", 9), ("and more " * 9, 20)]


def conversation(folder, llama, turns, **options):
    graph = llama.write(folder, **options)
    data_sets = [
        ([np.array(prompt, object), count], [np.array(llama.answer(prompt, count), object)])
        for prompt, count in turns
    ]
    return write_case(folder, graph.read_text(), data_sets)


def answer(graph, prompt, *flags, **inputs):
    flags = [*flags, *(f"--input={name}={value}" for name, value in inputs.items())]
    done = gengine("run", graph, "-i", prompt, *flags, "--json")
    return json.loads(done.stdout)["outputs"][0]["values"][0]


def test_it_is_short():
    assert len((ROOT / "graphs/chat.yaml").read_text().splitlines()) <= 120


@pytest.mark.parametrize(
    "dtype, heads, groups, shards",
    [(ml_dtypes.bfloat16, 6, 2, 1), (np.float16, 4, 4, 3), (np.float32, 5, 1, 2)],
)
def test_a_conversation_goes_on_from_run_to_run(tmp_path, dtype, heads, groups, shards):
    case = conversation(tmp_path / "case", Llama(1, dtype, heads, groups), TURNS, shards=shards)
    for mode in [*MODES, ("--threads", 1), ("--threads", 3), ("--cache-dir", tmp_path / "cache")]:
        gengine("check", case, *mode)
    gengine("check", case, "--cache-dir", tmp_path / "cache")
    gengine("check", case, env={"GENGINE_ISA": "generic"})


def test_a_long_prompt_is_read_in_parts(tmp_path):
    """The first turn has 103 tokens besides the prompt's, so it ends just where a part does."""
    turns = [("a" * (512 - 103), 3), ("ab" * 300, 3), ("c", 2)]
    gengine("check", conversation(tmp_path, Llama(2, layers=1), turns), "--threads", 2)


def test_the_end_token_ends_an_answer(tmp_path):
    llama = Llama(3)
    llama.answer("Hello", 4)
    table = llama.stored["model.embed_tokens.weight"]
    table[END] = table[llama.history[-1]] * 1.25
    llama.history = []
    case = conversation(tmp_path, llama, [("Hello", 200), ("Again", 5)])
    assert len(llama.history) < 250
    gengine("check", case)


def test_the_command_prints_the_answer_once(tmp_path):
    llama = Llama(1)
    graph, want = llama.write(tmp_path), llama.answer("Hello", 40)
    assert answer(graph, "Hello", max_tokens=40) == want
    shown = gengine("run", graph, "-i", "Hello", "-i", "max_tokens=40").stdout
    assert [c for c in shown if c > "\xff"] == [c for c in want if c > "\xff" and c.isprintable()]
    assert "answer" not in shown and answer(graph, "Hello", max_tokens=0) == ""


def test_sampling_follows_the_seed(tmp_path):
    graph = Llama(1).write(tmp_path)
    first, again, other = (
        answer(graph, "Hi", "--threads", threads, max_tokens=16, temperature=1.5, seed=seed)
        for seed, threads in [(7, 1), (7, 2), (8, 1)]
    )
    assert first == again != other
    greedy = answer(graph, "Hi", max_tokens=16)
    assert answer(graph, "Hi", max_tokens=16, temperature=9, top_k=1) == greedy != first
    assert answer(graph, "Hi", max_tokens=16, temperature=9, top_p=0) == greedy


def test_past_the_context_comes_an_error(tmp_path):
    graph = Llama(1).write(tmp_path, context=120)
    message = gengine("run", graph, "-i", "Hello", status=1).stderr
    assert "does not fit the model's context length of 120 tokens" in message
    assert len(answer(graph, "Hello", max_tokens=13)) > 0  # after 108 tokens; the last is not read


def test_a_prompt_that_is_too_long_is_refused_before_any_of_it_is_read(tmp_path):
    graph = Llama(1).write(tmp_path, context=2000)
    flags = ["-i", "a" * 2000, "--trace", tmp_path / "trace.json"]
    assert "context length" in gengine("run", graph, *flags, status=1).stderr
    trace = (tmp_path / "trace.json").read_text()
    assert "text.Encode" in trace and "Attention" not in trace


def test_it_converts_and_quantises(tmp_path):
    llama = Llama(1)
    graph, want = llama.write(tmp_path, shards=2), llama.answer("Hello", 12)
    sizes = {}
    for name in ("plain", "int8", "int4"):
        path = tmp_path / name / "chat.yaml"
        path.parent.mkdir()
        gengine("convert", graph, "-o", path, *(["--quantize", name] if name != "plain" else []))
        sizes[name] = path.with_suffix(".safetensors").stat().st_size
        assert answer(path, "Hello", max_tokens=1) == want[0] or name == "int4"
    assert answer(tmp_path / "plain/chat.yaml", "Hello", max_tokens=12) == want
    halves = sum(array.nbytes for array in llama.stored.values())
    assert sizes["int4"] < 0.45 * halves < sizes["int8"] < 0.65 * halves < sizes["plain"]
    assert sizes["plain"] < 1.15 * halves


def test_smollm_answers_as_transformers_does(tmp_path):
    graph = fetched(tmp_path, "chat", "model.safetensors", "tokenizer.json")
    done = gengine("run", graph, "-i", "What is the capital of France?", "-i", "max_tokens=7")
    assert done.stdout == "The capital of France is Paris.\n"
