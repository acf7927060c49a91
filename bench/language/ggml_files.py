"""Writes checkpoints of Hugging Face in the formats of llama.cpp and whisper.cpp."""

import json
import struct
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
from numpy.typing import NDArray
from safetensors.torch import load_file

QUANTISED = {8: llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0, 4: llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0}
WHISPER_NAMES = [
    ("model.", ""),
    ("layers.", "blocks."),
    ("self_attn_layer_norm", "attn_ln"),
    ("encoder_attn_layer_norm", "cross_attn_ln"),
    ("final_layer_norm", "mlp_ln"),
    ("self_attn", "attn"),
    ("encoder_attn", "cross_attn"),
    ("q_proj", "query"),
    ("k_proj", "key"),
    ("v_proj", "value"),
    ("out_proj", "out"),
    ("fc1", "mlp.0"),
    ("fc2", "mlp.2"),
    ("embed_positions.weight", "positional_embedding"),
    ("embed_tokens", "token_embedding"),
    ("encoder.layer_norm", "encoder.ln_post"),
    ("decoder.layer_norm", "decoder.ln"),
]


def read_weights(checkpoint: Path) -> dict[str, NDArray[Any]]:
    tensors = load_file(checkpoint / "model.safetensors")
    return {name: tensor.float().numpy() for name, tensor in tensors.items()}


def read_json(path: Path) -> Any:
    return json.loads(path.read_text("utf-8"))


def add_vocabulary(writer: gguf.GGUFWriter, checkpoint: Path) -> None:
    model = read_json(checkpoint / "tokenizer.json")["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(model["vocab"], key=model["vocab"].get))
    writer.add_token_merges(model["merges"])


def write_llama(checkpoint: Path, path: Path) -> None:
    """In float16, which is its usual form of 16 bits."""
    config = read_json(checkpoint / "config.json")
    heads, groups = config["num_attention_heads"], config["num_key_value_heads"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(groups)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_vocabulary(writer, checkpoint)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, array in read_weights(checkpoint).items():
        if count := {"q_proj": heads, "k_proj": groups}.get(name.split(".")[-2]):
            # llama.cpp rotates neighbours, and Transformers the two halves of a head.
            array = array.reshape(count, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
        stored = array.astype(np.float16 if array.ndim == 2 else np.float32)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise_llama(source: Path, bits: int, path: Path) -> None:
    settings = llama_cpp.llama_model_quantize_default_params()
    settings.ftype = QUANTISED[bits]
    if llama_cpp.llama_model_quantize(bytes(source), bytes(path), settings):
        raise SystemExit(f"llama.cpp cannot quantise {source}")


def token_bytes(checkpoint: Path) -> list[bytes]:
    """Byte-level BPE spells printable bytes as themselves, and the rest from U+0100 on."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    byte_of = {chr(byte): byte for byte in printable}
    byte_of |= {chr(256 + index): byte for index, byte in enumerate(others)}
    vocabulary = read_json(checkpoint / "vocab.json")
    return [
        bytes(map(byte_of.__getitem__, each)) for each in sorted(vocabulary, key=vocabulary.get)
    ]


def write_whisper(checkpoint: Path, path: Path) -> None:
    from transformers import WhisperFeatureExtractor  # Slow to import.

    config = read_json(checkpoint / "config.json")
    sizes = """vocab_size max_source_positions d_model encoder_attention_heads encoder_layers
        max_target_positions d_model decoder_attention_heads decoder_layers num_mel_bins"""
    filters = WhisperFeatureExtractor().mel_filters.T.astype(np.float32)
    tokens = token_bytes(checkpoint)

    def integers(*values: int) -> bytes:
        return struct.pack(f"<{len(values)}i", *values)

    parts = [b"lmgg", integers(*(config[name] for name in sizes.split()), 1, *filters.shape)]
    parts += [filters.tobytes(), integers(len(tokens))]
    parts += [integers(len(token)) + token for token in tokens]
    for name, array in read_weights(checkpoint).items():
        for old, new in WHISPER_NAMES:
            name = name.replace(old, new)
        is_half = array.ndim > 1 and "positional" not in name
        array = array[:, None] if "conv" in name and array.ndim == 1 else array
        parts += [integers(array.ndim, len(name), is_half, *array.shape[::-1]), name.encode()]
        parts.append(array.astype(np.float16 if is_half else np.float32).tobytes())
    path.write_bytes(b"".join(parts))
