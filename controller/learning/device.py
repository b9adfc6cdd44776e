"""Where training runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from edgeledger.scenario.errors import BadInput


def choose_device(name: str) -> torch.device:
    """Resolve `--device`: `auto` is the card if PyTorch sees one."""
    if name not in ("auto", "cpu", "cuda"):
        raise BadInput(f"--device: {name!r} is not a device; use auto, cpu or cuda")
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if name == "cuda":
        raise BadInput(
            f"--device cuda: PyTorch {torch.__version__} sees no CUDA card. "
            "Check the driver and that this is a CUDA build of PyTorch, or use --device cpu"
        )
    return torch.device("cpu")


@contextmanager
def one_thread() -> Iterator[None]:
    """Networks this small gain little from more, and threads that spin for each other crawl beside a busy process."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
