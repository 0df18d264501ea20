"""Makes the tests' model of awkward sizes, and records what PyTorch computes with it."""

import copy
import json
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

FOLDER = Path(__file__).parents[1] / "resources" / "odd-model"
TEXT = (Path(__file__).parents[5] / "data/text/shakespeare.txt").read_bytes()
# So short that the rows wrap around within a few steps.
TEXT_BYTES = 101
RATE = 0.01
PROMPT = "ROMEO"


def train(model: torch.nn.Module, batch: int, context: int) -> dict[str, object]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE)
    losses = []
    for step in range(6):
        starts = [
            (step * batch + row) * context % (TEXT_BYTES - context - 1)
            for row in range(batch)
        ]
        rows = torch.tensor([list(TEXT[at : at + context + 1]) for at in starts])
        loss = torch.nn.functional.cross_entropy(
            model(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten()
        )
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return {"batch": batch, "context": context, "lr": RATE, "losses": losses}


def generate(model: torch.nn.Module, count: int) -> list[int]:
    tokens = list(PROMPT.encode())
    for _ in range(count):
        tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[-count:]


def main() -> None:
    torch.manual_seed(1)
    sizes = {"n_positions": 19, "n_layer": 2, "n_embd": 21, "n_head": 3, "n_inner": 37}
    tokens = {"vocab_size": 256, "bos_token_id": 0, "eos_token_id": 0}
    config = GPT2Config.from_dict({**sizes, **tokens, "layer_norm_epsilon": 1e-3})
    model = GPT2LMHeadModel(config).eval()  # type: ignore[no-untyped-call]  # transformers has no hints here
    with torch.no_grad():
        for parameter in model.parameters():
            # Large, so that every term matters, and exact in both 16-bit formats.
            noisy = parameter + 0.4 * torch.randn_like(parameter)
            parameter.copy_((noisy * 64).round().clamp(-255, 255) / 64)
    model.save_pretrained(FOLDER)
    (FOLDER / "generation_config.json").unlink()
    reference = {
        "torch": torch.__version__,
        "text_bytes": TEXT_BYTES,
        "generate": {"prompt": PROMPT, "tokens": generate(model, 14)},
        "train": [
            train(copy.deepcopy(model), batch, context)
            for batch, context in [(3, 19), (2, 7), (1, 1)]
        ],
    }
    (FOLDER / "reference.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
