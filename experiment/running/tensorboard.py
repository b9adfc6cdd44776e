"""Write a training's figures for TensorBoard, which is an optional package."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from edgeledger.controller.problem import Progress
from edgeledger.experiment.results.folder import make_folder
from edgeledger.scenario.errors import BadInput


@contextmanager
def logging_to(folder: Path, shown: Progress) -> Iterator[Progress]:
    """Progress that also writes each figure as `train/NAME`, against the slots played so far."""
    if not find_spec("tensorboard"):
        raise BadInput("--tensorboard needs the package tensorboard, which the extra edgeledger[tensorboard] installs")
    from torch.utils.tensorboard import SummaryWriter

    make_folder(folder)
    with SummaryWriter(str(folder), flush_secs=5) as writer:

        def report(share: float, figures: Mapping[str, float]) -> None:
            for name in figures.keys() - {"steps"}:
                writer.add_scalar(f"train/{name}", figures[name], round(figures["steps"]))
            shown(share, figures)

        yield report
