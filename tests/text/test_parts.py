"""Each part of a tokenizer.json, in small tokenizers, against the `tokenizers` package."""

import itertools
import json
import unicodedata

import tokenizers
from tokenizer_cases import (
    added,
    byte_level_bpe,
    character_bpe,
    check_with_and_without_shortcuts,
    download,
    part,
    sentences,
    sequence,
    tokenizer,
    unigram,
    wordpiece,
    write_tokenizer_case,
)

CONTRACTIONS = "'s|'t|'re|'ve|'m|'ll|'d"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LLAMA = rf"(?i:{CONTRACTIONS})|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{{1,3}}"
LLAMA += rf"| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"
BEHAVIORS = ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]
BYTES = part("ByteLevel", add_prefix_space=False, use_regex=True)
ONLY_BYTES = BYTES | {"use_regex": False}
METASPACE = part("Metaspace", replacement="▁", prepend_scheme="always")
BERT = part("BertNormalizer", clean_text=True, handle_chinese_chars=True, strip_accents=None)
BERT |= {"lowercase": True}
EXTRAS = ["<s>", "<S>", "[x]", "two words", "ing", "<s>>"]
TEXTS = sentences(2, 150, EXTRAS)


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return part("Split", pattern={kind: pattern}, behavior=behavior, invert=invert)


def replace(pattern, content, kind="String"):
    return part("Replace", pattern={kind: pattern}, content=content)


def strip(left, right):
    return part("Strip", strip_left=left, strip_right=right)


def charsmap():
    return json.loads(download("google-t5/t5-small").read_text())["normalizer"]


def transparent(**parts):
    """Its ids show each byte, and where each word ends."""
    tokens = [f"<0x{byte:02X}>" for byte in range(256)]
    model = part("BPE", vocab={token: i for i, token in enumerate(tokens)}, merges=[])
    return tokenizer(model | {"byte_fallback": True, "end_of_word_suffix": "|"}, **parts)


def check(folder, files, batches=(TEXTS,), **options):
    """Each file is also checked as the package saves it, in version 2 of the format."""
    cases = []
    for number, file in enumerate(files):
        saved = tokenizers.Tokenizer.from_str(json.dumps(file)).to_str()
        for version, text in enumerate((file, saved), 1):
            case = folder / f"{number}-version-{version}"
            cases.append(write_tokenizer_case(case, text, batches, **options))
    check_with_and_without_shortcuts(*cases)


def test_normalizers(tmp_path):
    plain = ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel")
    flipped = ("clean_text", "handle_chinese_chars", "lowercase", "strip_accents")
    patterns = (
        r"\s+",
        r"\w+",
        r"\bt|\W\B",
        r"^ +|$|[\S]\s\S",
        "x*",
        r"\p{Han}|\h{2,}",
        r"[\u0041-\u0043\d]",
    )
    normalizers = [
        *map(part, plain),
        *(BERT | {flag: False} for flag in flipped),
        *(replace(pattern, "<>", "Regex") for pattern in patterns),
        replace("..", ""),
        part("Prepend", prepend="▁"),
        sequence("normalizers", part("NFKD"), strip(True, False), part("StripAccents")),
    ]
    check(tmp_path, [transparent(normalizer=each) for each in normalizers], decodes=False)


def test_pre_tokenizers(tmp_path):
    splitters = [
        *map(part, ("Whitespace", "WhitespaceSplit", "BertPreTokenizer")),
        *(part("Punctuation", behavior=behavior) for behavior in BEHAVIORS),
        *(split("[aeo.]", *way) for way in itertools.product(BEHAVIORS, (False, True))),
        *(part("Digits", individual_digits=flag) for flag in (False, True)),
        *(METASPACE | {"prepend_scheme": scheme} for scheme in ("always", "first", "never")),
        *map(split, ("", LLAMA, LLAMA.replace("{1,3}", ""), r" ?[^(\s|[.,!?…。，、])]+")),
        METASPACE | {"split": False},
        split(" ", "MergedWithNext", kind="String"),
        split(LLAMA, "Removed", True),
        part("CharDelimiterSplit", delimiter="e"),
        part("FixedLength", length=3),
    ]
    files = [transparent(pre_tokenizer=each, added_tokens=[added("<s>")]) for each in splitters]
    check(tmp_path, files, decodes=False)


def test_every_character_is_classed_and_normalised_alike(tmp_path):
    """Python's tables stand for the least that utf8proc knows."""
    codes = [*range(0x3500), *range(0x9FF0, 0xAD00), *range(0xD700, 0x20010), 0x2F800, 0xE0041]
    known = [c for c in map(chr, codes) if unicodedata.category(c) not in ("Cn", "Cs", "Co")]
    text = "a".join(known) + " ".join(known)
    normalizers = [BERT, part("NFKC"), part("StripAccents"), charsmap()]
    splitters = [part("BertPreTokenizer"), part("Whitespace"), split(LLAMA)]
    files = [transparent(normalizer=each) for each in normalizers]
    files += [transparent(pre_tokenizer=each) for each in splitters]
    check_with_and_without_shortcuts(
        *(write_tokenizer_case(tmp_path / str(i), f, [text], False) for i, f in enumerate(files))
    )


def test_families_of_models(tmp_path):
    marks = [part("Prepend", prepend="▁"), replace(" ", "▁")]
    unmarks = [replace("▁", " "), part("ByteFallback"), part("Fuse")]
    unmarks = sequence("decoders", *unmarks, part("Strip", content=" ", start=1, stop=0))
    fallback = character_bpe(byte_fallback=True, unk_token="<unk>", fuse_unk=True)
    collapse = [charsmap(), strip(False, True), replace(" {2,}", "▁", "Regex")]
    spaces = {"pre_tokenizer": part("Whitespace")}
    files = [
        tokenizer(fallback, normalizer=sequence("normalizers", *marks), decoder=unmarks),
        tokenizer(fallback, pre_tokenizer=METASPACE | {"prepend_scheme": "first", "split": False}),
        tokenizer(
            byte_level_bpe(ignore_merges=True),
            normalizer=part("NFC"),
            pre_tokenizer=sequence("pretokenizers", split(LLAMA), ONLY_BYTES),
        ),
        tokenizer(byte_level_bpe(), pre_tokenizer=BYTES | {"add_prefix_space": True}),
        tokenizer(byte_level_bpe(), normalizer=BERT, pre_tokenizer=BYTES),
        tokenizer(character_bpe(unk_token="<unk>"), pre_tokenizer=METASPACE, decoder=METASPACE),
        tokenizer(character_bpe(unk_token="<unk>", fuse_unk=True, prefix="##"), **spaces),
        tokenizer(
            character_bpe(suffix="</w>"), decoder=part("BPEDecoder", suffix="</w>"), **spaces
        ),
        tokenizer(
            unigram(), normalizer=sequence("normalizers", *collapse), pre_tokenizer=METASPACE
        ),
        tokenizer(unigram(byte_fallback=True), pre_tokenizer=METASPACE, decoder=unmarks),
        tokenizer(wordpiece(), decoder=part("WordPiece", prefix="##", cleanup=False), **spaces),
        tokenizer(
            wordpiece(type="WordLevel"),
            decoder=part("CTC", pad_token="<unk>", word_delimiter_token="a", cleanup=True),
            **spaces,
        ),
    ]
    check(tmp_path, [file | {"added_tokens": [added("<s>", special=True)]} for file in files])


def test_added_tokens(tmp_path):
    flags = [{}, {"lstrip": True}, {"rstrip": True}, {"single_word": True}]
    files = []
    for flag, is_normalized, contents in itertools.product(flags, (False, True), (3, 6)):
        tokens = [added(text, normalized=is_normalized, **flag) for text in EXTRAS[1:contents]]
        tokens += [added("<s>", special=True), added("  ", normalized=True), added("[x]", **flag)]
        splitter = METASPACE | {"prepend_scheme": "first"}
        files.append(transparent(normalizer=part("Lowercase"), pre_tokenizer=splitter))
        files[-1]["added_tokens"] = tokens
    check(tmp_path, files, specials=False)


def test_templates_truncation_and_padding(tmp_path):
    def template(*names):
        pieces = zip(names, itertools.count())
        kinds = {"A": "Sequence", "B": "Sequence", "x": "SpecialToken"}
        return [{kinds[name]: {"id": name, "type_id": number}} for name, number in pieces]

    ends = {"cls": ["a", 5], "sep": ["b", 6]}
    own = part("TemplateProcessing", single=template(*"xA"), pair=template(*"AxBx"))
    own["special_tokens"] = {"x": {"id": "x", "ids": [7, 8], "tokens": ["c", "d"]}}
    processors = [None, part("BertProcessing", **ends), part("RobertaProcessing", **ends)]
    processors.append(sequence("processors", BYTES, own))
    padding = {"strategy": {"Fixed": 300}, "direction": "Left", "pad_token": "e"}
    padding |= {"pad_id": 9, "pad_type_id": 3}

    def file(processor, length, direction="Right", strategy="LongestFirst"):
        cut = {"max_length": length, "direction": direction, "strategy": strategy, "stride": 0}
        parts = {"post_processor": processor, "truncation": cut, "padding": padding}
        return transparent(pre_tokenizer=part("WhitespaceSplit"), **parts)

    ways = [(1,), (25,), (40, "Left"), (20000, "Left"), (20000,)]
    files = [file(processor, *way) for processor in processors for way in ways[:3]]
    pairs, long = list(itertools.pairwise(TEXTS[:60])), " ".join(TEXTS * 4)
    only = [file(None, 30, "Right", strategy) for strategy in ("OnlyFirst", "OnlySecond")]
    longer = [file(own, *way) for way in ways[3:]]
    check(tmp_path / "single", files + only[:1], [TEXTS[:60]], decodes=False)
    check(tmp_path / "long", longer, [long, [long, "", long[9:]]], decodes=False)
    check(tmp_path / "pairs", files, [pairs], decodes=False)
    check(tmp_path / "long pairs", longer, [[(long, "a"), (long[9:], long)]], decodes=False)
    check(tmp_path / "bare", files[-3:], [pairs], decodes=False, specials=False)
    check(tmp_path / "first", only[:1], [[(text, "a b") for text in TEXTS]], decodes=False)
    check(tmp_path / "second", only[1:], [[("a b", text) for text in TEXTS]], decodes=False)
