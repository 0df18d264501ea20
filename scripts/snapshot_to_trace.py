#!/usr/bin/env python3
"""Converts a PyTorch memory snapshot to a trace for `headroom replay`.

Record with torch.cuda.memory._record_memory_history(), and save with _dump_snapshot(FILE).

A pickle that names any global is refused, since that could run code. Blocks that are older than
the history are allocated first. A block is freed at its free_completed event or, if the history
lacks those, at free_requested, which is earlier for one that other streams still used.
"""

from __future__ import annotations

import argparse
import gzip
import pickle
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple, NoReturn

FREES = ("free_requested", "free_completed")


class Event(NamedTuple):
    op: str
    address: int
    size: int
    stream: int


class DataOnlyUnpickler(pickle.Unpickler):
    """A snapshot is plain data, and a pickle can run code only by naming a global."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(
            f"it names the global {module + '.' + name!r}, and so could run code"
        )


def load(path: str) -> Any:
    with open(path, "rb") as file:
        is_gzipped = file.peek(2).startswith(b"\x1f\x8b")
        return DataOnlyUnpickler(
            gzip.GzipFile(fileobj=file) if is_gzipped else file
        ).load()


def choose_device(snapshot: Any, wanted: int | None) -> int:
    used = [index for index, trace in enumerate(snapshot["device_traces"]) if trace]
    if not used:
        raise ValueError(
            "it has no history; call _record_memory_history() before the run"
        )
    if wanted is None and len(used) == 1:
        return used[0]
    if wanted is None or wanted not in used:
        raise ValueError(
            f"it has history for the devices {used}; choose one with --device"
        )
    return wanted


def live_at_end(snapshot: Any, device: int) -> dict[int, Event]:
    live = {}
    for segment in snapshot["segments"]:
        address = segment["address"]
        for block in segment["blocks"]:
            if segment["device"] == device and block["state"] != "inactive":
                size = block.get("requested_size", block["size"])
                live[address] = Event("alloc", address, size, segment["stream"])
            address += block["size"]
    return live


def incomplete(actions: str) -> ValueError:
    return ValueError(
        f"its history lacks {actions} events; record again without them in skip_actions"
    )


def events(snapshot: Any, device: int) -> list[Event]:
    """The history, after the blocks that are older. Undoing it on the final state finds those."""
    history = snapshot["device_traces"][device]
    recorded = {entry["action"] for entry in history} & {"alloc", *FREES}
    if recorded and "alloc" not in recorded:
        raise incomplete("alloc")
    live = live_at_end(snapshot, device)
    undone = []
    for entry in reversed(history):
        if entry["action"] not in recorded:
            continue
        block = Event("alloc", entry["addr"], entry["size"], entry["stream"])
        if entry["action"] == "alloc":
            if live.pop(block.address, None) is None and recorded == {"alloc"}:
                raise incomplete(" and ".join(FREES))
            undone.append(block)
        # The last word on a block frees it. That is the completion, after which PyTorch
        # reuses the memory, or the request if completions were not recorded.
        elif block.address not in live:
            live[block.address] = block
            undone.append(block._replace(op="free"))
        elif entry["action"] == "free_completed":
            raise incomplete("some alloc")
    return sorted(live.values()) + undone[::-1]


def rows(snapshot: Any, device: int) -> Iterator[str]:
    live: dict[int, str] = {}
    streams: dict[int, int] = {}
    count = 0
    yield "op,id,bytes,stream"
    for event in events(snapshot, device):
        if event.op == "free":
            yield "free," + live.pop(event.address)
        elif event.address in live:
            raise incomplete("some free")
        else:
            stream = streams.setdefault(event.stream, len(streams))
            live[event.address] = f"{count},{event.size:d},{stream}"
            count += 1
            yield "alloc," + live[event.address]
    yield from ("free," + buffer for buffer in live.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It prints the trace.")
    parser.add_argument("snapshot", help="a pickle, which may be gzipped")
    parser.add_argument(
        "--device", type=int, help="needed if several devices have a history"
    )
    arguments = parser.parse_args()
    try:
        snapshot = load(arguments.snapshot)
        trace = "\n".join(rows(snapshot, choose_device(snapshot, arguments.device)))
    except (OSError, EOFError, ValueError, zlib.error, pickle.UnpicklingError) as error:
        problem = str(error)
    except (
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        MemoryError,
    ) as error:
        problem = f"it is not what _dump_snapshot() writes ({error!r})"
    else:
        print(trace)
        return 0
    print(f"Cannot convert {arguments.snapshot}: {problem}", file=sys.stderr)
    return 2


if __name__ == "__main__":
    sys.exit(main())
