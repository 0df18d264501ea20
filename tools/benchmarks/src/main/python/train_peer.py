"""Runs the training of `headroom train` in PyTorch, and prints each step's time as JSON.

Without --on-demand, the output is one object: {"torch", "device", "threads", "steps"}, where
each step is {"loss", "seconds"}. With it, the first line is that object without "steps", and
each line of standard input then runs one step and prints it on a line.
"""

import argparse
import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel

BYTE_VOCABULARY = 256


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", nargs="+", type=Path, help="files, read as bytes")
    parser.add_argument("--layers", type=int, default=12)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--heads", type=int, default=6)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--context", type=int, default=128)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--lr", type=float, default=1e-3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument(
        "--on-demand", action="store_true", help="run a step for each line of input"
    )
    return parser.parse_args()


def new_model(options: argparse.Namespace) -> torch.nn.Module:
    config = GPT2Config.from_dict(
        {
            "vocab_size": BYTE_VOCABULARY,
            "n_positions": options.context,
            "n_layer": options.layers,
            "n_embd": options.width,
            "n_head": options.heads,
            # The same function as the default gelu_new, but in one kernel.
            "activation_function": "gelu_pytorch_tanh",
            "attn_pdrop": 0.0,
            "embd_pdrop": 0.0,
            "resid_pdrop": 0.0,
            "bos_token_id": 0,
            "eos_token_id": 0,
            "use_cache": False,
        }
    )
    model: torch.nn.Module = GPT2LMHeadModel(config)  # type: ignore[no-untyped-call]  # transformers has no hints here
    return model.to(options.device).train()


def train(
    model: torch.nn.Module, text: torch.Tensor, options: argparse.Namespace
) -> Iterator[dict[str, float]]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=options.lr, fused=True)
    batch, context = options.batch, options.context
    limit = max(1, len(text) - context - 1)
    for step in itertools.count():
        began = time.perf_counter()
        starts = [(step * batch + row) * context % limit for row in range(batch)]
        rows = torch.stack([text[start : start + context + 1] for start in starts])
        rows = rows.to(options.device, torch.long)
        loss = torch.nn.functional.cross_entropy(
            model(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten()
        )
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        if options.device == "cuda":
            torch.cuda.synchronize()
        yield {"loss": loss.item(), "seconds": time.perf_counter() - began}


def main() -> None:
    options = parse_arguments()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device; use --device cpu")
    try:
        data = bytearray().join(path.read_bytes() for path in options.text)
    except OSError as error:
        sys.exit(f"Cannot read the text: {error}")
    if len(data) <= options.context:
        sys.exit(f"The text has only {len(data)} bytes; give more than the context")
    torch.set_num_threads(options.threads)
    torch.manual_seed(options.seed)
    text = torch.frombuffer(data, dtype=torch.uint8)
    steps = train(new_model(options), text, options)
    report: dict[str, object] = {
        "torch": torch.__version__,
        "device": options.device,
        "threads": torch.get_num_threads(),
    }
    if options.on_demand:
        print(json.dumps(report), flush=True)
        for _ in sys.stdin:
            print(json.dumps(next(steps)), flush=True)
    else:
        report["steps"] = list(itertools.islice(steps, options.steps))
        print(json.dumps(report))


if __name__ == "__main__":
    main()
