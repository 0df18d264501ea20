"""Makes the tests' model of three tiles, and records what PyTorch computes with it."""

import json
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

FOLDER = Path(__file__).parents[1] / "resources" / "tiled-model"
# Tokens on both sides of each tile's edge.
TEXT = [0, 1023, 1024, 2047, 2048, 2099, 7, 1500, 2050, 1024, 0, 2099, 600]
PROMPT = [2099, 1024]


def main() -> None:
    torch.manual_seed(1)
    sizes = {"n_positions": 8, "n_layer": 1, "n_embd": 6, "n_head": 2}
    words = {"vocab_size": 2100, "bos_token_id": 0, "eos_token_id": 0}
    config = GPT2Config.from_dict({**sizes, **words, "initializer_range": 0.4})
    model = GPT2LMHeadModel(config).eval()  # type: ignore[no-untyped-call]  # transformers has no hints here
    model.save_pretrained(FOLDER)
    (FOLDER / "generation_config.json").unlink()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    losses = []
    for step in range(5):
        starts = [(step * 2 + row) * 8 % (len(TEXT) - 9) for row in range(2)]
        rows = torch.tensor([TEXT[at : at + 9] for at in starts])
        loss = torch.nn.functional.cross_entropy(
            model(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten()
        )
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    tokens = list(PROMPT)
    for _ in range(6):
        tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    reference = {"text": TEXT, "losses": losses, "prompt": PROMPT, "tokens": tokens[2:]}
    (FOLDER / "reference.json").write_text(json.dumps(reference) + "\n")


if __name__ == "__main__":
    main()
