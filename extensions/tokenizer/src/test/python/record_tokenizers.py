"""Trains a small vocabulary, and records what Hugging Face's libraries make of it with each rule."""

import json
import random
import tempfile
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer

RECORD = Path(__file__).parents[1] / "resources" / "recorded.json"
SHAKESPEARE = Path(__file__).parents[5] / "data" / "text" / "shakespeare.txt"
TEXT = (
    "I'll say't, and HE'S  the\tother's   \n\n\r\n  for (i=0; i<12345; i++) {x²+=½;}\n"
    "café cafe\u0301 ΟΔΟΣ İ ﬁn 日本語 かな 🙂👩‍👩‍👧 ٣٤\u00a0a\u2003\u2003b\u0085\x1c\x00 --a-b--"
    "<|endoftext|> <mask>  x<pad>  <pad><|end the thee the_ <|endoftext|><|endoftext|>   "
)
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def byte_level(space=False, regex=True):
    return {
        "type": "ByteLevel",
        "add_prefix_space": space,
        "trim_offsets": True,
        "use_regex": regex,
    }


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {
        "type": "Split",
        "pattern": {kind: pattern},
        "behavior": behavior,
        "invert": invert,
    }


def splitting(*steps):
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": list(steps)}}


def added(content, *flags):
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"content": content, **{name: name in flags for name in names}}


def adding(*tokens):
    return {"added_tokens": [{"id": 0, **token} for token in tokens]}


def train():
    """Merges cross every boundary, so that a cut in the wrong place changes the tokens."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(
        add_prefix_space=False, use_regex=False
    )
    trainer = trainers.BpeTrainer(
        vocab_size=620,
        max_token_length=4,
        special_tokens=["<|endoftext|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(
        SHAKESPEARE.read_text().split("\n\n")[:40] + [TEXT] * 9, trainer
    )
    return json.loads(tokenizer.to_str())["model"]


def whole_files(model):
    """What each case changes in a tokenizer.json. Its model's members change the shared one's."""
    last = byte_level(regex=False)
    template = {
        "type": "TemplateProcessing",
        "single": [
            {"SpecialToken": {"id": "start", "type_id": 0}},
            {"Sequence": {"id": "A", "type_id": 0}},
        ],
        "pair": [],
        "special_tokens": {
            "start": {"id": "start", "ids": [0, 7], "tokens": ["a", "b"]}
        },
    }
    shuffled = [" ".join(pair) for pair in model["merges"]]
    random.Random(1).shuffle(shuffled)
    letters = [
        letter for letter in pre_tokenizers.ByteLevel.alphabet() if letter.isascii()
    ]
    few = {
        "vocab": {key: i for i, key in enumerate(["Ġ", *sorted(letters)])},
        "merges": [],
    }
    cases = {
        "GPT-2": adding(added("<|endoftext|>", "special")),
        "a space first": {
            "pre_tokenizer": byte_level(space=True),
            **adding(added("<|endoftext|>", "special")),
        },
        "Llama 3": {
            **splitting(split(LLAMA3), last),
            "model": {"ignore_merges": True, "merges": model["merges"][:50]},
            "post_processor": {
                "type": "Sequence",
                "processors": [byte_level(), template],
            },
        },
        "SmolLM": splitting(
            {"type": "Digits", "individual_digits": True}, byte_level()
        ),
        "Falcon": splitting(
            {"type": "Punctuation", "behavior": "Contiguous"},
            byte_level(),
            {"type": "Digits", "individual_digits": False},
            split("[0-9][0-9][0-9]"),
        ),
        "BLOOM": splitting(split(r" ?[^(\s|[.,!?…。，、।۔،])]+"), last),
        "scripts and anchors": splitting(split(r"[\p{Han}]+|\s+$|^ "), last),
        "empty matches": splitting(split("e*"), last),
        "a literal": splitting(split("+", kind="String"), last),
        "RoBERTa": {
            **adding(added("<mask>", "lstrip", "special")),
            "post_processor": {
                "type": "RobertaProcessing",
                "sep": ["b", 2],
                "cls": ["a", 1],
                "trim_offsets": True,
                "add_prefix_space": False,
            },
        },
        "added tokens": {
            "normalizer": {"type": "NFC"},
            **adding(
                added("<|end"),
                added("<|endoftext|>"),
                added("<|endoftext|>x"),
                added("<pad>", "rstrip"),
                added("the", "single_word"),
                added("  ", "normalized"),
                added("   ", "normalized"),
                added("cafe\u0301", "normalized"),
                added("日本"),
            ),
        },
        "compatible and lower case": {
            "normalizer": {
                "type": "Sequence",
                "normalizers": [{"type": "NFKD"}, {"type": "Lowercase"}],
            }
        },
        "merges as text, out of order": {"model": {"merges": shuffled}},
        "missing bytes": {"model": few},
        "unknown bytes": {"model": {**few, "unk_token": "?"}},
        "fused unknown bytes": {"model": {**few, "unk_token": "?", "fuse_unk": True}},
    }
    for behavior in ["Removed", "MergedWithPrevious", "MergedWithNext", "Contiguous"]:
        for invert in [False, True]:
            name = f"{behavior}{', inverted' if invert else ''}"
            cases[name] = splitting(split(r"[-\s]", behavior, invert), last)
    base = {"pre_tokenizer": byte_level(), "decoder": byte_level()}
    return {name: {"tokenizer.json": {**base, **case}} for name, case in cases.items()}


def folders(size):
    """The files that lie beside vocab.json and merges.txt."""
    gpt2 = {"config.json": {"model_type": "gpt2"}}
    return {
        "two files": gpt2,
        "added_tokens.json": {
            **gpt2,
            "added_tokens.json": {"<mask>": size + 1, "<pad>": size},
            "special_tokens_map.json": {
                "pad_token": "<pad>",
                "additional_special_tokens": ["日本"],
            },
        },
        "added_tokens_decoder": {
            **gpt2,
            "tokenizer_config.json": {
                "add_prefix_space": True,
                "add_bos_token": True,
                "added_tokens_decoder": {
                    str(size): added("<pad>", "rstrip", "special")
                },
            },
        },
        "Qwen2": {
            "config.json": {"model_type": "qwen2"},
            "tokenizer_config.json": {"tokenizer_class": "Qwen2Tokenizer"},
        },
    }


def ids_of(files, model):
    if "tokenizer.json" in files:
        whole = files["tokenizer.json"]
        text = json.dumps({**whole, "model": {**model, **whole.get("model", {})}})
        return Tokenizer.from_str(text).encode(TEXT).ids
    with tempfile.TemporaryDirectory() as folder:
        for name, value in {**files, "vocab.json": model["vocab"]}.items():
            Path(folder, name).write_text(json.dumps(value))
        lines = ["#version: 0.2", *(" ".join(pair) for pair in model["merges"])]
        Path(folder, "merges.txt").write_text("\n".join(lines) + "\n")
        return AutoTokenizer.from_pretrained(folder)(TEXT).input_ids


def main():
    model = train()
    cases = {**whole_files(model), **folders(len(model["vocab"]))}
    lines = [
        json.dumps(
            {"name": name, "files": files, "ids": ids_of(files, model)}, separators=",:"
        )
        for name, files in cases.items()
    ]
    head = (
        f'{{"text":{json.dumps(TEXT)},\n"model":{json.dumps(model, separators=",:")},\n'
    )
    RECORD.write_text(head + '"cases":[\n' + ",\n".join(lines) + "]}\n")


if __name__ == "__main__":
    main()
