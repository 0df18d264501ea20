#!/usr/bin/env python3
"""Converts a PyTorch memory snapshot to a trace for `headroom replay`.

Record with torch.cuda.memory._record_memory_history(), and save with _dump_snapshot(FILE).
"""

from __future__ import annotations

import argparse
import gzip
import pickle
import sys
import zlib
from collections.abc import Iterator
from typing import Any, NoReturn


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
    used = [index for index, events in enumerate(snapshot["device_traces"]) if events]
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


def live_at_start(snapshot: Any, device: int) -> dict[int, tuple[int, int]]:
    """The size and stream by address, from undoing the history on the final state."""
    live = {}
    for segment in snapshot["segments"]:
        address = segment["address"]
        for block in segment["blocks"]:
            if segment["device"] == device and block["state"] != "inactive":
                live[address] = (
                    block.get("requested_size", block["size"]),
                    segment["stream"],
                )
            address += block["size"]
    for event in reversed(snapshot["device_traces"][device]):
        if event["action"] == "alloc":
            live.pop(event["addr"], None)
        elif event["action"] == "free_completed":
            live[event["addr"]] = (event["size"], event["stream"])
    return live


def rows(snapshot: Any, device: int) -> Iterator[str]:
    # Memory counts as freed once every stream is done with it, which is when PyTorch reuses it.
    earlier = [
        {"action": "alloc", "addr": address, "size": size, "stream": stream}
        for address, (size, stream) in sorted(live_at_start(snapshot, device).items())
    ]
    live: dict[int, str] = {}
    streams: dict[int, int] = {}
    count = 0
    yield "op,id,bytes,stream"
    for event in earlier + snapshot["device_traces"][device]:
        if event["action"] == "alloc":
            stream = streams.setdefault(event["stream"], len(streams))
            live[event["addr"]] = f"{count},{event['size']:d},{stream}"
            count += 1
            yield "alloc," + live[event["addr"]]
        elif event["action"] == "free_completed":
            yield "free," + live.pop(event["addr"])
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
