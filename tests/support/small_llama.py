"""A small random checkpoint for graphs/chat.yaml, and the model in NumPy. Tokens are bytes."""

import json
import re

import ml_dtypes
import numpy as np
from harness import ROOT
from safetensors.numpy import save_file
from tokenizer_cases import added, gpt2_merges, numbered, part, tokenizer

SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
END, WIDTH, HIDDEN, HEAD_SIZE, THETA = 2, 96, 160, 16, 100000.0
SYSTEM = "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
# Byte-level BPE lists the printable bytes first.
PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTES = PRINTABLE + [byte for byte in range(256) if byte not in PRINTABLE]


def encode(text):
    ids = []
    for piece in re.split(f"({'|'.join(map(re.escape, SPECIALS))})", text):
        is_special = piece in SPECIALS
        ids += (
            [SPECIALS.index(piece)] if is_special else [3 + BYTES.index(b) for b in piece.encode()]
        )
    return ids


def decode(ids):
    return bytes(BYTES[each - 3] for each in ids if each >= 3).decode(errors="replace")


def normalise(x, weight):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * weight


def rotate(x):
    """Of [heads, tokens, size]."""
    angles = np.arange(x.shape[1])[:, None] / THETA ** (np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    low, high = np.split(x, 2, -1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], -1)


class Llama:
    def __init__(self, seed=0, dtype=ml_dtypes.bfloat16, heads=6, groups=2, layers=2):
        self.heads, self.groups, self.layers = heads, groups, layers
        shapes = {"model.embed_tokens": (3 + len(BYTES), WIDTH), "model.norm": (WIDTH,)}
        for layer in range(layers):
            own = {
                "input_layernorm": (WIDTH,),
                "self_attn.q_proj": (heads * HEAD_SIZE, WIDTH),
                "self_attn.k_proj": (groups * HEAD_SIZE, WIDTH),
                "self_attn.v_proj": (groups * HEAD_SIZE, WIDTH),
                "self_attn.o_proj": (WIDTH, heads * HEAD_SIZE),
                "post_attention_layernorm": (WIDTH,),
                "mlp.gate_proj": (HIDDEN, WIDTH),
                "mlp.up_proj": (HIDDEN, WIDTH),
                "mlp.down_proj": (WIDTH, HIDDEN),
            }
            shapes |= {f"model.layers.{layer}.{name}": shape for name, shape in own.items()}
        normal = np.random.default_rng(seed).normal
        self.stored = {
            f"{name}.weight": normal(len(shape) == 1, 0.2, shape).astype(dtype)
            for name, shape in shapes.items()
        }
        self.history = []

    def write(self, folder, shards=1, context=8192):
        """Returns the graph, with its files beside it."""
        folder.mkdir(exist_ok=True)
        files = {name: f"part-{i % shards}.safetensors" for i, name in enumerate(self.stored)}
        for file in set(files.values()):
            tensors = {name: array for name, array in self.stored.items() if files[name] == file}
            save_file(tensors, folder / (file if shards > 1 else "model.safetensors"))
        if shards > 1:
            index = {"metadata": {"total_size": 1}, "weight_map": files}
            (folder / "model.safetensors.index.json").write_text(json.dumps(index))
        level = part("ByteLevel", add_prefix_space=False, trim_offsets=True, use_regex=True)
        model = part("BPE", vocab=numbered(SPECIALS + gpt2_merges()[0]), merges=[])
        specials = [added(each, special=True, id=i) for i, each in enumerate(SPECIALS)]
        file = tokenizer(model, pre_tokenizer=level, decoder=level, added_tokens=specials)
        (folder / "tokenizer.json").write_text(json.dumps(file))
        text = (ROOT / "graphs/chat.yaml").read_text()
        for old, new in {
            "&heads 9": f"&heads {self.heads}",
            "&groups 3": f"&groups {self.groups}",
            "[1, 0, 192]": f"[1, 0, {self.groups * HEAD_SIZE}]",
            "head_size: 64.0": f"head_size: {HEAD_SIZE}.0",
            "context: 8192": f"context: {context}",
        }.items():
            assert text.count(old) == 1
            text = text.replace(old, new)
        (folder / "model.yaml").write_text(text)
        return folder / "model.yaml"

    def weight(self, name):
        return self.stored[f"model.{name}.weight"].astype(np.float64)

    def attend(self, x, prefix):
        q, k, v = (
            (x @ self.weight(f"{prefix}.{name}_proj").T)
            .reshape(len(x), -1, HEAD_SIZE)
            .swapaxes(0, 1)
            for name in "qkv"
        )
        k, v = (each.repeat(self.heads // self.groups, 0) for each in (rotate(k), v))
        scores = np.where(np.tri(len(x)), rotate(q) @ k.swapaxes(1, 2) / HEAD_SIZE**0.5, -np.inf)
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True)) @ v
        return mixed.swapaxes(0, 1).reshape(len(x), -1) @ self.weight(f"{prefix}.o_proj").T

    def logits(self, tokens):
        """Without a cache."""
        x = self.weight("embed_tokens")[tokens]
        for name in (f"layers.{layer}" for layer in range(self.layers)):
            normal = normalise(x, self.weight(f"{name}.input_layernorm"))
            x = x + self.attend(normal, f"{name}.self_attn")
            normal = normalise(x, self.weight(f"{name}.post_attention_layernorm"))
            gate, up = (
                normal @ self.weight(f"{name}.mlp.{each}_proj").T for each in ("gate", "up")
            )
            x = x + (gate / (1 + np.exp(-gate)) * up) @ self.weight(f"{name}.mlp.down_proj").T
        return normalise(x[-1], self.weight("norm")) @ self.weight("embed_tokens").T

    def answer(self, prompt, max_tokens):
        """Goes on with the conversation, greedily."""
        turn = f"<|im_end|>\n<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n"
        self.history += encode(turn if self.history else SYSTEM + turn)
        start = len(self.history)
        while len(self.history) - start < max_tokens:
            logits = self.logits(self.history)
            assert np.diff(np.sort(logits)[-2:]) > 1e-3, "a near tie: take another seed"
            if logits.argmax() == END:
                break
            self.history.append(int(logits.argmax()))
        return decode(self.history[start:])
