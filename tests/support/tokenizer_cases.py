"""Seeded text, small tokenizers, and cases whose results come from the `tokenizers` package."""

import functools
import json
import random
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import tokenizers
from harness import gengine, write_case

WORDS = """
    the of and a to in is that it was for on with as The It I we they don't it's I'll we've they're
    I'M DON'T he'd 'ſ tokenization unbelievable antidisestablishmentarianism
    1 42 365 2024 3.14159 1,000,000 ²³ ½ ٣٤٥ Ⅻ ① $9.99 50% a@b.org https://example.org/a?b=c&d=e
    f(x); {"k":[1,2]} </p> ## ##ing ... ...... ----- !!! ?! `` '' “quoted” ‘it’s’ — … « » ▁ ▁▁a Ġ
    café naïve Ångström façade Straße İstanbul ıı ǅ ﬁne ＡＢＣ ｶﾞ ™ ㍿ ΟΔΥΣΣΕΥΣ καλημέρα
    שָׁלוֹם مرحبا بِالْعَالَم ﷺ नमस्ते क्षत्रिय বাংলা தமிழ் สวัสดีน้ำ བོད ქართული ኣማርኛ Tiếng Việt
    你好，世界。 漢字 豈 𠀀 こんにちは カタカナ 한국어 안녕하세요 𝔘𝔫𝔦 😀 👍🏽 👨‍👩‍👧 🇯🇵 ❤️ 1️⃣
    camelCaseWord snake_case Привет мир ёж <0x41> <unk>
""".split()
ODD = [
    *"\0\x01\x1c\x7f\x85\xad\xa8\u0301\u0323\u0345\u0600\u180e\u200b\u200d\u202e\ufeff\ufffd\ue000",
    *("e\u0301", "a\u0301\u0323", "\xa0\u0301", "\u1112\u1161\u11ab", "가\u11a7", "\U0010ffff"),
]
SPACES = [*"\t\n\r\v\f\xa0\u1680\u2003\u2028\u202f\u3000", "", "", "  ", "    ", "\r\n", " \n\n "]


def sentences(seed, count, extras=(), most_words=14):
    """Words of many scripts, with odd characters and `extras` among them and odd spaces between."""
    draw = random.Random(seed)

    def word():
        if draw.random() < 0.05:
            start = draw.choice([0x21, 0xA0, 0x370, 0x900, 0x2000, 0x3040, 0x4E00, 0x1F300])
            return "".join(chr(start + draw.randrange(512)) for _ in range(draw.randint(1, 6)))
        return draw.choice(draw.choices([WORDS, ODD, extras or WORDS], [8, 1, 1])[0])

    def sentence():
        parts = []
        for _ in range(draw.randint(0, most_words)):
            parts += [" " if draw.random() < 0.6 else draw.choice(SPACES), word()]
        return "".join(parts[draw.random() < 0.8 :]) + draw.choice(["", "", " ", "\n"])

    return [sentence() for _ in range(count)]


@functools.cache
def download(model, file="tokenizer.json"):
    try:
        return Path(huggingface_hub.hf_hub_download(model, file))
    except OSError as error:
        pytest.skip(f"{model} cannot be downloaded: {error}")


def graph(decodes=True, is_pair=False, specials=True):
    names = ["text", "pair"][: 1 + is_pair]
    outputs = ["ids", "mask", "types"]
    file = {"tokenizer": "tokenizer.json"}
    encode = {"op": "text.Encode", "in": names, "out": outputs, "add_special_tokens": int(specials)}
    decode = {"op": "text.Decode", "in": "ids", "out": "back", "skip_special_tokens": int(specials)}
    nodes = [encode | file, decode | file][: 1 + decodes]
    inputs = dict.fromkeys(names, "string")
    outputs = outputs + ["back"] * decodes
    return json.dumps({"gengine": 1, "inputs": inputs, "nodes": nodes, "outputs": outputs})


def write_tokenizer_case(folder, file, batches, decodes=True, specials=True):
    """A batch is a text, a list of texts or a list of pairs. `file` is JSON, as text or a dict."""
    file = file if isinstance(file, str) else json.dumps(file)
    source = tokenizers.Tokenizer.from_str(file)
    pads = {name: getattr(source.padding, name, 0) for name in ("pad_id", "pad_type_id")}
    options = {"padding": tokenizers.Padding(**pads), "add_special_tokens": specials}
    peer, data_sets = source.compile(), []
    for batch in batches:
        is_scalar, is_pair = isinstance(batch, str), batch and isinstance(batch[0], tuple)
        rows = peer.encode_batch([batch] if is_scalar else batch, **options)
        fields = ("ids", "attention_mask", "type_ids")
        outputs = [np.array([getattr(row, name) for row in rows], np.int64) for name in fields]
        if decodes:
            outputs.append(np.array([peer.decode(row.ids, specials) for row in rows], object))
        texts = np.array(batch, object)
        outputs = [array[0, ...] if is_scalar else array for array in outputs]
        data_sets.append((list(texts.T) if is_pair else [texts], outputs))
    write_case(folder, graph(decodes, bool(is_pair), specials), data_sets, 0, 0)
    (folder / "tokenizer.json").write_text(file)
    return folder


def check_with_and_without_shortcuts(*folders):
    gengine("check", *folders, "--threads", 2)
    gengine("check", *folders, "--reference")


def added(content, **flags):
    names = ("single_word", "lstrip", "rstrip", "normalized", "special")
    return {"id": 0, "content": content, **dict.fromkeys(names, False), **flags}


@functools.cache
def gpt2_merges():
    model = json.loads(download("openai-community/gpt2").read_text())["model"]
    return list(model["vocab"])[:256], [merge.split(" ") for merge in model["merges"][:1200]]


def numbered(tokens):
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def byte_level_bpe(**options):
    """The start of GPT-2's, with merges that show where runs of spaces and digits were cut."""
    alphabet, merges = gpt2_merges()
    more = ["Ġ Ġ", "ĠĠ Ġ", "Ċ Ċ", "č Ċ", "Ġ Ċ", ". Ċ", "3 6", "36 5", "2 4", "ĉ t", "' M", "' T"]
    merges = merges + [pair for pair in map(str.split, more) if pair not in merges]
    tokens = [*alphabet, *map("".join, merges), "Ġtokenization"]
    return {"type": "BPE", "vocab": numbered(tokens), "merges": merges, **options}


def character_bpe(space="▁", prefix="", suffix="", **options):
    """The same merges on characters, of which most beyond ASCII are unknown."""
    pairs = [[part.replace("Ġ", space) for part in pair] for pair in gpt2_merges()[1]]
    pairs += [[space, space], [".", space], ["你", "好"], ["<unk>", "<unk>"]]
    starts, ends = dict.fromkeys(["", prefix]), dict.fromkeys(["", suffix])
    merges = [[x + a, prefix + b + y] for a, b in pairs for x in starts for y in ends]
    parts = [
        *map(chr, range(33, 127)),
        *"é\0и",
        *(part for a, b in pairs for part in (a, b, a + b)),
    ]
    tokens = [x + part + y for part in parts for x in starts for y in ends]
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    affixes = {"continuing_subword_prefix": prefix, "end_of_word_suffix": suffix}
    return {"type": "BPE", "vocab": numbered(tokens), "merges": merges, **affixes, **options}


def unigram(**options):
    tokens = ["<unk>", *(token for token in character_bpe()["vocab"] if token != "<unk>")]
    scores = np.random.default_rng(0).uniform(-14, -3, len(tokens)).astype(np.float32).tolist()
    return {
        "type": "Unigram",
        "vocab": list(zip(tokens, scores, strict=True)),
        "unk_id": 0,
    } | options


def wordpiece(**options):
    tokens = character_bpe(space="_", prefix="##")["vocab"]
    defaults = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 20}
    return {"type": "WordPiece", "vocab": tokens, "unk_token": "<unk>"} | defaults | options


def part(kind, **fields):
    return {"type": kind, **fields}


def sequence(members, *parts):
    return {"type": "Sequence", members: parts}


def tokenizer(model, **parts):
    return {"version": "1.0", "added_tokens": [], "model": model, **parts}
