#!/usr/bin/env python3
"""A --python for `headroom benchmark gpu` on the stand-in driver: PyTorch's CUDA, on the CPU.

Tensors and accelerate are real. Streams do nothing, and the caching allocator is a count of
bytes. It shows that the peers run and compute the right results, and nothing of their speed.
"""

import contextlib
import itertools
import os
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

TOTAL_BYTES = 16 << 30


def on_cpu(value: Any) -> Any:
    is_gpu = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
    return torch.device("cpu") if is_gpu else value


class OnCpu(TorchFunctionMode):
    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.device:
            return func("cuda", 0) if args == (0,) else func(*args, **(kwargs or {}))
        if func is torch.Tensor.pin_memory:
            return args[0].clone()
        if func is torch.Tensor.to and len(args) > 1 and isinstance(args[1], int):
            return args[0]
        named = {k: on_cpu(v) for k, v in (kwargs or {}).items() if k != "pin_memory"}
        return func(*map(on_cpu, args), **named)


class Stream:
    cuda_stream = 0

    def record_event(self) -> None: ...
    def wait_event(self, event: None) -> None: ...
    def wait_stream(self, stream: "Stream") -> None: ...


class Allocator:
    def __init__(self) -> None:
        self.sizes = {0: 0}
        self.addresses = itertools.count(1)
        self.live = self.peak = 0
        self.limit = TOTAL_BYTES

    def allocate(self, size: int, stream: int) -> int:
        if size == 0:
            return 0
        size += -size % 512
        if self.live + size > self.limit:
            raise torch.cuda.OutOfMemoryError
        self.live += size
        self.peak = max(self.peak, self.live)
        address = next(self.addresses)
        self.sizes[address] = size
        return address

    def free(self, address: int) -> None:
        self.live -= self.sizes.pop(address) if address else 0

    def set_fraction(self, fraction: float) -> None:
        self.limit = int(fraction * TOTAL_BYTES)

    def reset_peak(self) -> None:
        self.peak = self.live


def main() -> None:
    allocator = Allocator()
    functions: dict[str, Callable[..., object]] = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "synchronize": lambda: None,
        "empty_cache": lambda: None,
        "get_device_name": lambda: "the CPU, standing in for a GPU",
        "Stream": Stream,
        "current_stream": Stream,
        "stream": contextlib.nullcontext,
        "mem_get_info": lambda: (TOTAL_BYTES, TOTAL_BYTES),
        "set_per_process_memory_fraction": allocator.set_fraction,
        "reset_peak_memory_stats": allocator.reset_peak,
        "max_memory_reserved": lambda: allocator.peak,
        "memory_snapshot": lambda: [
            {"is_expandable": "True" in os.environ["PYTORCH_ALLOC_CONF"]}
        ],
    }
    # Before the changes, since it looks at CUDA as it loads.
    if "accelerate" in sys.argv:
        import accelerate  # noqa: F401
    for name, function in functions.items():
        getattr(torch.cuda, name)  # Fails for one that PyTorch does not have.
        setattr(torch.cuda, name, function)
    torch._C._cuda_cudaCachingAllocator_raw_alloc = allocator.allocate
    torch._C._cuda_cudaCachingAllocator_raw_delete = allocator.free
    _, option, source, *arguments = sys.argv
    sys.argv = [option, *arguments]
    with OnCpu():
        exec(source, {"__name__": "__main__"})  # noqa: S102  # It stands in for python -c.


if __name__ == "__main__":
    main()
