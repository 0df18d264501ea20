"""Records PyTorch's losses on the model of awkward sizes, with Headroom's dropout masks."""

import json
from collections.abc import Iterator
from itertools import count
from unittest import mock

import numpy as np
import torch
from record_odd_model import FOLDER, train
from transformers import GPT2LMHeadModel

RATE = 0.25
SEED = 5
LAYERS = 2


def split_mix(seed: int, draw: int = 1) -> int:
    """What a Java SplittableRandom's nextLong gives the n-th time."""
    bits = (seed + draw * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def mix(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16


def keys() -> Iterator[int]:
    """The masks' keys, in the order in which the model applies dropout."""
    for step in count():
        base = split_mix(split_mix(SEED) + step)
        for stage in range(1, 2 * LAYERS + 2):
            seed = split_mix(base + stage)
            if stage % 2 == 0:
                yield split_mix(seed, 2)
            yield split_mix(seed)


def main() -> None:
    upcoming = keys()

    def dropout(x: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        key = next(upcoming)
        index = np.arange(x.numel(), dtype=np.uint32)
        hashed = mix(mix(index ^ np.uint32(key % 2**32)) + np.uint32(key >> 32))
        return x * torch.tensor(hashed >> 8 >= RATE * 2**24).view(x.shape) / (1 - RATE)

    model = GPT2LMHeadModel.from_pretrained(FOLDER, attn_implementation="eager")
    with mock.patch("torch.nn.functional.dropout", dropout):
        run = train(model, 3, 19)
    run |= {"torch": torch.__version__, "dropout": RATE, "seed": SEED}
    (FOLDER / "dropout.json").write_text(json.dumps(run) + "\n")


if __name__ == "__main__":
    main()
