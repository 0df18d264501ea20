"""Runs a published model in Headroom under a budget and in transformers, and compares them.

It needs torch, transformers and gguf, and the model in the hub's cache. It fails on
any difference. These are its parts, of which the last three need llama.cpp's programs:

tokenizer  the ids of over 1 MB of prose, code and random Unicode
generate   the tokens after five prompts, in a quarter of the weights, on the host and OpenCL
train      ten steps' losses in an eighth of the memory, and what transformers makes of the save
quantised  as generate, for a split Q4_K_M file, beside the weights that gguf decodes from it
traffic    the median uploads of tokens 4 to 32 at Q8_0, with half the weights resident
speed      a token's time at Q8_0 over llama-bench's, as the median of three interleaved pairs
"""

import argparse
import filecmp
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import write_gguf
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file

ROOT = Path(__file__).resolve().parents[1]
TEXT = ROOT / "data" / "text" / "shakespeare.txt"
PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):\n    if n < 2:\n",
    "In 1969, 600 million people watched as they'd",
    "ROMEO:\nBut soft, what light",
    "Un café à Zürich,   東京の夜 🙂🚀 \t and\n\n\n  then the owner of the",
]
RATE = 1e-4
LOSS_TOLERANCE = 1e-3
BATCH_TOKENS = 32
TIMED_TOKENS = 256
ENCODE = """
import dev.headroom.tokenizer.Tokenizer;

void main(String[] arguments) throws IOException {
  String text = Files.readString(Path.of(arguments[1]));
  IO.println(Arrays.toString(Tokenizer.open(Path.of(arguments[0])).orElseThrow().encode(text)));
}
"""


def run(*command: object) -> bytes:
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr.decode())
    return done.stdout


def output_of(*command: object) -> Any:
    return json.loads(run(*command))


def headroom(*arguments: object) -> Any:
    return output_of(ROOT / "headroom", *arguments, "--json")


def report(holds: bool, claim: str) -> bool:
    print("same     " if holds else "DIFFERENT", claim, flush=True)
    return holds


def mib(size: int) -> str:
    return f"{size / 2**20:,.0f} MiB"


def mixed_text() -> str:
    """Prose, this project's code and manual, and characters drawn from all of Unicode."""
    draw = random.Random(0)
    sources = sorted(ROOT.glob("strategies/src/main/**/*.java")) + sorted(
        ROOT.glob("docs/*.md")
    )
    draw.shuffle(sources)
    code = "".join(file.read_text() for file in sources)[:700_000]
    ranges = [
        (0, 0x80),
        (0x80, 0x3000),
        (0x3000, 0xD800),
        (0x1F300, 0x1FB00),
        (0xE000, 0x110000),
    ]
    pieces = [
        *PROMPTS,
        "<|endoftext|>",
        "'S",
        "'ll",
        "\r\n",
        " ",
        "   ",
        "\u00a0",
        "\u3000",
    ]
    noise = "".join(
        chr(draw.randrange(*draw.choice(ranges)))
        if draw.random() < 0.9
        else draw.choice(pieces)
        for _ in range(80_000)
    )
    return TEXT.read_text() + code + noise


def compare_tokenizer(folder: Path, scratch: Path) -> bool:
    text = mixed_text()
    (scratch / "mixed.txt").write_bytes(text.encode())
    (scratch / "Encode.java").write_text(ENCODE)
    headroom("devices")  # Builds the jars.
    home = subprocess.check_output(
        ["bash", "-c", "source scripts/java.sh; find_java_home javac"],
        cwd=ROOT,
        text=True,
    )
    ours = output_of(
        Path(home.strip(), "bin", "java"),
        *["-cp", ROOT / "tools/cli/target/launcher/lib/*"],
        *[scratch / "Encode.java", folder, scratch / "mixed.txt"],
    )
    theirs = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    return report(
        ours == theirs, f"{len(theirs):,} ids for {len(text.encode()):,} bytes"
    )


def load(name: str | Path) -> Any:
    """In evaluation mode, which turns dropout off, as it is in Headroom unless asked for."""
    return AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).eval()


def continuation(name: str | Path, prompt: str, count: int) -> dict[str, Any]:
    tokenizer = AutoTokenizer.from_pretrained(name)
    start = tokenizer(prompt, return_tensors="pt")
    whole = load(name).generate(**start, max_new_tokens=count, do_sample=False)
    tokens = whole[0, start.input_ids.shape[1] :].tolist()
    text = tokenizer.decode(
        tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False
    )
    return {"prompt": prompt, "tokens": tokens, "text": text}


def compare_generation(
    name: str | Path, prompts: list[str], backends: list[str]
) -> bool:
    quarter = load(name).num_parameters()  # Each has four bytes.
    results = []
    for prompt in prompts:
        theirs = continuation(name, prompt, 40)
        for backend in backends:
            ours = headroom(
                *["generate", "--model", name, "--prompt", prompt],
                *["--backend", backend, "--device-budget", quarter],
            )
            tokens = [step["token"] for step in ours["steps"]]
            same = (tokens, ours["text"]) == (theirs["tokens"], theirs["text"])
            used = ours["peak_device_bytes"]
            claim = f"{len(tokens)} tokens on {backend} in {mib(used)} after {prompt!r}"
            results.append(report(same and used <= quarter, claim))
    return all(results)


def compare_batch(
    model: Any, name: str, path: str | Path, weights: int, backends: list[str]
) -> bool:
    """All the prompts at once, in a quarter of the weights' bytes and with no budget."""
    tokenizer = AutoTokenizer.from_pretrained(name)
    model.generation_config.eos_token_id = None
    theirs = []
    for prompt in PROMPTS:
        start = tokenizer(prompt, return_tensors="pt")
        whole = model.generate(**start, max_new_tokens=BATCH_TOKENS, do_sample=False)
        theirs.append(whole[0, -BATCH_TOKENS:].tolist())
    results = []
    for backend in backends:
        generate = ["generate", "--model", path, "--backend", backend, "--ignore-eos"]
        generate += [
            f"--tokens={BATCH_TOKENS}",
            *(f"--prompt={each}" for each in PROMPTS),
        ]
        tight = headroom(*generate, "--device-budget", weights // 4)
        free = headroom(*generate)
        ours = [each["tokens"] for each in tight["completions"]]
        bits = [
            [step["logits_crc32"] for step in each["steps"]] for each in (tight, free)
        ]
        used = tight["peak_device_bytes"]
        results += [
            report(
                ours == theirs and used <= weights // 4,
                f"{BATCH_TOKENS} tokens after {len(PROMPTS)} prompts on {backend}, in {mib(used)} for {mib(weights)} of weights",
            ),
            report(
                bits[0] == bits[1],
                f"logits' bits as in {mib(free['peak_device_bytes'])}",
            ),
        ]
    return all(results)


def quantised(
    options: argparse.Namespace, folder: Path, scratch: Path, kind: str
) -> Path:
    """Has llama.cpp quantise the model."""
    plain, file = scratch / "plain.gguf", scratch / f"{kind}.gguf"
    if not plain.exists():
        write_gguf.write(
            load(folder), folder, options.rules, plain, lambda _: write_gguf.Type.BF16
        )
    run(options.llama_cpp / "llama-quantize", plain, file, kind)
    return file


def compare_quantised(options: argparse.Namespace, folder: Path, scratch: Path) -> bool:
    whole = quantised(options, folder, scratch, "Q4_K_M")
    run(
        options.llama_cpp / "llama-gguf-split",
        "--split-max-tensors",
        100,
        whole,
        scratch / "part",
    )
    parts = sorted(scratch.glob("part-*.gguf"))
    model = load(folder)
    write_gguf.load_decoded(model, parts)
    print(f"          Q4_K_M in {len(parts)} parts, beside its decoded weights:")
    return compare_batch(
        model, options.model, parts[0], write_gguf.weight_bytes(whole), options.backends
    )


def compare_speed(options: argparse.Namespace, folder: Path, scratch: Path) -> bool:
    file = quantised(options, folder, scratch, "Q8_0")
    generate = ["generate", "--model", file, "--prompt", PROMPTS[0], "--ignore-eos"]
    generate += ["--threads", options.threads, "--tokens", TIMED_TOKENS]
    ratios = []
    for _ in range(3):
        bench = [
            "-m",
            file,
            "-t",
            options.threads,
            "-p",
            0,
            "-n",
            TIMED_TOKENS,
            "-r",
            1,
        ]
        theirs = (
            1
            / output_of(options.llama_cpp / "llama-bench", *bench, "-o", "json")[0][
                "avg_ts"
            ]
        )
        steps = headroom(*generate)["steps"]
        ours = statistics.median(step["seconds"] for step in steps[1:])
        ratios.append(ours / theirs)
        print(
            f"          a token: {ours * 1e3:.1f} ms, and {theirs * 1e3:.1f} ms in llama.cpp"
        )
    ratio = statistics.median(ratios)
    return report(ratio <= 2.5, f"speed, within 2.5 times: {ratio:.2f}")


def compare_traffic(options: argparse.Namespace, folder: Path, scratch: Path) -> bool:
    """The budget is half the weights, and all else that the run holds."""
    file = quantised(options, folder, scratch, "Q8_0")
    weights = write_gguf.weight_bytes(file)
    generate = ["generate", "--model", file, "--prompt", PROMPTS[0], "--ignore-eos"]
    generate += ["--backend", "host", "--tokens", BATCH_TOKENS]
    budget = headroom(*generate)["needed_bytes"] - weights // 2
    steps = headroom(*generate, "--device-budget", budget)["steps"]
    share = statistics.median(step["bytes_to_device"] for step in steps[3:]) / weights
    return report(
        share <= 0.55,
        f"traffic, within 0.55 of the weights: {share:.3f} in {mib(budget)}",
    )


def losses(name: str | Path, steps: int, batch: int, context: int) -> list[float]:
    model = load(name)
    text = torch.tensor(AutoTokenizer.from_pretrained(name)(TEXT.read_text()).input_ids)
    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE)
    result = []
    for step in range(steps):
        starts = [(step * batch + row) * context for row in range(batch)]
        rows = torch.stack([text[start : start + context + 1] for start in starts])
        logits = model(rows[:, :-1]).logits
        loss = torch.nn.functional.cross_entropy(
            logits.flatten(0, 1), rows[:, 1:].flatten()
        )
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        result.append(loss.item())
    return result


def compare_training(name: str, backend: str, scratch: Path) -> bool:
    train = ["train", TEXT, "--model", name, "--lr", RATE, "--backend", backend]
    free = headroom(*train, "--save", scratch / "free")
    eighth = free["needed_bytes"] // 8
    tight = headroom(*train, "--save", scratch / "tight", "--device-budget", eighth)
    began = time.perf_counter()
    theirs = losses(name, 10, 4, 128)
    seconds = [sum(step["seconds"] for step in each["steps"]) for each in (free, tight)]
    print(
        f"          ten steps: {seconds[0]:.0f} s, {seconds[1]:.0f} s under the budget,",
        end=" ",
    )
    print(f"{time.perf_counter() - began:.0f} s in PyTorch with loading")
    ours, unbudgeted = (
        [step["loss"] for step in each["steps"]] for each in (tight, free)
    )
    error = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
    files = ["model.safetensors", "headroom-step-10/optimizer.safetensors"]
    equal, _, _ = filecmp.cmpfiles(
        scratch / "free", scratch / "tight", files, shallow=False
    )
    used = tight["peak_device_bytes"]
    _, loading = AutoModelForCausalLM.from_pretrained(
        scratch / "tight", output_loading_info=True
    )
    return all(
        [
            report(
                error <= LOSS_TOLERANCE,
                f"losses from {ours[0]:.4f} to {ours[-1]:.4f}, within {error:.1e} of PyTorch's",
            ),
            report(
                ours == unbudgeted and equal == files and used <= eighth,
                f"bits in {mib(used)} as in {mib(free['needed_bytes'])}",
            ),
            report(
                not any(loading.values()), "tensors in the save as transformers expects"
            ),
            compare_generation(scratch / "tight", PROMPTS[3:], [backend]),
        ]
    )


def main() -> None:
    parts = ["tokenizer", "generate", "train", "quantised", "traffic", "speed"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", nargs="?", default="openai-community/gpt2")
    parser.add_argument("--only", nargs="+", choices=parts)
    parser.add_argument("--backends", nargs="+", default=["host", "opencl"])
    parser.add_argument(
        "--llama-cpp",
        type=Path,
        default=Path(),
        help="the folder of its programs, if they are not on the path",
    )
    parser.add_argument(
        "--rules", default="smollm", help="GGUF's name for the tokenizer's"
    )
    parser.add_argument("--threads", type=int, default=2, help="for the speed")
    parser.add_argument(
        "--record", type=Path, help="write PublishedModelTest's figures instead"
    )
    options = parser.parse_args()
    name = options.model
    if options.record:
        generated = continuation(name, PROMPTS[-1], 8)
        record = {
            "model": name,
            "generate": generated,
            "losses": losses(name, 3, 1, 32),
        }
        options.record.write_text(json.dumps(record) + "\n")
        return
    folder = Path(cached_file(name, "tokenizer.json")).parent
    is_gpt2 = AutoConfig.from_pretrained(name).model_type == "gpt2"
    weights = sum(file.stat().st_size for file in folder.glob("*.safetensors"))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        checks = {
            "tokenizer": lambda: compare_tokenizer(folder, Path(scratch)),
            "generate": lambda: (
                compare_generation(name, PROMPTS, options.backends)
                if is_gpt2
                else compare_batch(load(name), name, name, weights, options.backends)
            ),
            "train": lambda: compare_training(name, options.backends[0], Path(scratch)),
            "quantised": lambda: compare_quantised(options, folder, Path(scratch)),
            "traffic": lambda: compare_traffic(options, folder, Path(scratch)),
            "speed": lambda: compare_speed(options, folder, Path(scratch)),
        }
        usual = parts[:3] if is_gpt2 else parts[:2]
        results = [checks[part]() for part in options.only or usual]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
