"""PyTorch's side of the GPU benchmarks of `headroom benchmark`.

It prints a line of JSON when it is ready. Each line of input is then a JSON object whose "do"
names a method of the chosen peer, and whose other keys are its arguments. The answer is a line.
"""

import argparse
import json
import os
import sys
import time
import zlib
from collections.abc import Callable

# Before PyTorch loads, and under the names of both its older and its newer versions.
SETTINGS = f"expandable_segments:{'--expandable' in sys.argv}"
os.environ.update(PYTORCH_CUDA_ALLOC_CONF=SETTINGS, PYTORCH_ALLOC_CONF=SETTINGS)

import torch

GPU = torch.device("cuda", 0)

Answer = dict[str, object]


def timed(work: Callable[[], object]) -> Answer:
    """Times from an idle device to an idle device."""
    torch.cuda.synchronize()
    began = time.perf_counter()
    work()
    torch.cuda.synchronize()
    return {"seconds": time.perf_counter() - began}


class CachingAllocator:
    """The bindings under caching_allocator_alloc and _delete, without the work of those two."""

    def __init__(self) -> None:
        self.allocate = torch._C._cuda_cudaCachingAllocator_raw_alloc
        self.free = torch._C._cuda_cudaCachingAllocator_raw_delete
        self.stream = torch.cuda.current_stream().cuda_stream
        self.blocks: list[int] = []

    def free_all(self) -> None:
        for address in self.blocks:
            self.free(address)
        self.blocks = []
        torch.cuda.empty_cache()


class Allocation(CachingAllocator):
    def fill(self, live: int, sizes: list[int], victims: list[int]) -> Answer:
        self.free_all()
        self.blocks = [self.allocate(size, self.stream) for size in sizes[:live]]
        self.requests = list(zip(victims, sizes))
        self.empty_requests = [(victim, 0) for victim in victims]
        return {"live": len(self.blocks)}

    def replace(self) -> Answer:
        return self.loop(self.blocks, self.requests)

    def replace_nothing(self) -> Answer:
        """What Python and the bindings cost: the allocator returns at once for 0 and for null."""
        return self.loop([0] * len(self.blocks), self.empty_requests)

    def loop(self, blocks: list[int], requests: list[tuple[int, int]]) -> Answer:
        allocate, free, stream = self.allocate, self.free, self.stream
        began = time.perf_counter()
        for victim, size in requests:
            free(blocks[victim])
            blocks[victim] = allocate(size, stream)
        return {"seconds": time.perf_counter() - began}


class Traces(CachingAllocator):
    def __init__(self, expandable: bool) -> None:
        super().__init__()
        self.blocks = [self.allocate(1, self.stream)]
        if any(s["is_expandable"] != expandable for s in torch.cuda.memory_snapshot()):
            sys.exit(f"PyTorch did not take expandable_segments:{expandable}")
        self.free_all()

    def load(self, sizes: list[int], events: list[int]) -> Answer:
        """An event is a buffer's number, or for its free the complement of that."""
        self.sizes, self.events = sizes, events
        return {"events": len(events)}

    def replay(self, limit: int) -> Answer:
        _, total = torch.cuda.mem_get_info()
        # The allocator multiplies by the total again, and rounds down.
        torch.cuda.set_per_process_memory_fraction(min(1.0, (limit + 0.5) / total))
        torch.cuda.reset_peak_memory_stats()
        self.blocks = [0] * len(self.sizes)
        try:
            answer = timed(self.play) | {"completed": True}
        except torch.cuda.OutOfMemoryError:
            answer = {"seconds": 0, "completed": False}
        answer["reserved"] = torch.cuda.max_memory_reserved()
        self.free_all()
        return answer

    def play(self) -> None:
        blocks = self.blocks
        for event in self.events:
            if event < 0:
                self.free(blocks[~event])
                blocks[~event] = 0
            else:
                blocks[event] = self.allocate(self.sizes[event], self.stream)


class Link:
    def __init__(self, pieces: int, size: int) -> None:
        def pair() -> tuple[torch.Tensor, torch.Tensor]:
            host = torch.empty(size, dtype=torch.uint8, pin_memory=True).fill_(1)
            return host, host.to(GPU, copy=True)

        self.incoming = [pair() for _ in range(pieces)]
        self.outgoing = [pair() for _ in range(pieces)]
        self.uploads = torch.cuda.Stream()  # type: ignore[no-untyped-call]  # no hints
        self.downloads = torch.cuda.Stream()  # type: ignore[no-untyped-call]  # no hints

    def copy(self, up: bool, down: bool) -> Answer:
        def enqueue() -> None:
            with torch.cuda.stream(self.uploads):
                for host, device in self.incoming if up else []:
                    device.copy_(host, non_blocking=True)
            with torch.cuda.stream(self.downloads):
                for host, device in self.outgoing if down else []:
                    host.copy_(device, non_blocking=True)

        return timed(enqueue)


def advance(state: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return torch.add(weight, state, alpha=3, out=state)


class Streaming:
    """The model that Layers.java describes."""

    def __init__(self, layer_bytes: int) -> None:
        self.odd = torch.arange(layer_bytes // 4, dtype=torch.int32) * 2 + 1
        self.state = torch.zeros_like(self.odd, device=GPU)

    def result(self) -> Answer:
        return {
            "checksum": zlib.crc32(self.state.cpu().numpy().tobytes()),
            "reserved": torch.cuda.max_memory_reserved(),
        }


class Layer(torch.nn.Module):  # type: ignore[misc]  # Any, where PyTorch is not installed
    def __init__(self, weight: torch.Tensor) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(weight, requires_grad=False)

    def forward(self, state: torch.Tensor) -> torch.Tensor:
        return advance(state, self.weight)


class Accelerate(Streaming):
    """As device_map="auto" with max_memory: what fits stays, and hooks upload the rest."""

    def __init__(self, layer_bytes: int, budget: int, factors: list[int]) -> None:
        from accelerate import dispatch_model, infer_auto_device_map

        super().__init__(layer_bytes)
        model = torch.nn.Sequential(*(Layer(self.odd * factor) for factor in factors))
        room: dict[int | str, int | str] = {
            0: budget - layer_bytes,  # The state is in the budget too.
            "cpu": 2 * layer_bytes * len(factors),
        }
        places = infer_auto_device_map(model, room, no_split_module_classes=["Layer"])
        self.model = dispatch_model(model, places)

    def forward(self) -> Answer:
        return timed(lambda: self.model(self.state))


class Prefetch(Streaming):
    """What fits stays. The rest goes from pinned memory into two slots, on a second stream."""

    SLOTS = 2

    def __init__(self, layer_bytes: int, budget: int, factors: list[int]) -> None:
        super().__init__(layer_bytes)
        staying = budget // layer_bytes - 1 - self.SLOTS
        self.resident = [(self.odd * factor).to(GPU) for factor in factors[:staying]]
        self.pinned = [(self.odd * factor).pin_memory() for factor in factors[staying:]]
        self.slots = [torch.empty_like(self.state) for _ in range(self.SLOTS)]
        self.uploads = torch.cuda.Stream()  # type: ignore[no-untyped-call]  # no hints

    def forward(self) -> Answer:
        return timed(self.enqueue)

    def enqueue(self) -> None:
        kernels = torch.cuda.current_stream()
        emptied = [kernels.record_event() for _ in self.slots]
        for weight in self.resident:
            advance(self.state, weight)
        for layer, weight in enumerate(self.pinned):
            slot = layer % self.SLOTS
            self.uploads.wait_event(emptied[slot])
            with torch.cuda.stream(self.uploads):
                self.slots[slot].copy_(weight, non_blocking=True)
            kernels.wait_stream(self.uploads)
            advance(self.state, self.slots[slot])
            emptied[slot] = kernels.record_event()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "peer", choices=["allocation", "traces", "link", "accelerate", "prefetch"]
    )
    parser.add_argument("--expandable", action="store_true")
    parser.add_argument("--pieces", type=int)
    parser.add_argument("--bytes", type=int, help="of a piece or a layer")
    parser.add_argument("--budget", type=int)
    parser.add_argument("--factors", type=json.loads, help="one for each layer")
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no CUDA device")
    torch.cuda.synchronize()  # Starts CUDA, which the allocator's bindings do not.
    torch.set_grad_enabled(False)
    model = (options.bytes, options.budget, options.factors)
    peers: dict[str, Callable[[], object]] = {
        "allocation": Allocation,
        "traces": lambda: Traces(options.expandable),
        "link": lambda: Link(options.pieces, options.bytes),
        "accelerate": lambda: Accelerate(*model),
        "prefetch": lambda: Prefetch(*model),
    }
    peer = peers[options.peer]()
    greeting = {"torch": torch.__version__, "device": torch.cuda.get_device_name()}
    if options.peer == "accelerate":
        greeting["accelerate"] = sys.modules["accelerate"].__version__
    print(json.dumps(greeting), flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps(getattr(peer, request.pop("do"))(**request)), flush=True)


if __name__ == "__main__":
    main()
