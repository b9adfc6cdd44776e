"""Where a study's pieces are done: in this process, in several on this machine, or on a cluster."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, Literal, Protocol

from edgeledger.experiment.comparing.pieces import OnProgress, Piece, PieceResult
from edgeledger.experiment.running.engines import AnyEngine
from edgeledger.experiment.running.model_engine import ModelEngine
from edgeledger.scenario.errors import BadInput

MAX_JOBS = 1024

Jobs = int | Literal["all"]


class Workers(Protocol):
    count: int
    """How many pieces they do at once."""
    share_disk: bool

    def do(self, pieces: Sequence[Piece], advance: OnProgress) -> Iterator[tuple[int, PieceResult]]:
        """Start the pieces in order, and give each one's place and result as it ends. Raises what a piece raises."""

    def close(self) -> None:
        """Stop the work that is under way."""


class ThisProcess:
    count, share_disk = 1, True

    def do(self, pieces: Sequence[Piece], advance: OnProgress) -> Iterator[tuple[int, PieceResult]]:
        for place, piece in enumerate(pieces):
            yield place, piece.do(lambda share: advance(place, share))  # noqa: B023 (it is called at once)

    def close(self) -> None:
        """Nothing runs between two pieces."""


@contextmanager
def open_workers(engine: AnyEngine, jobs: Jobs = 1, cluster: Any = None) -> Iterator[Workers]:
    """However the block ends, the work that is under way is stopped."""
    if jobs != "all" and not 1 <= jobs <= MAX_JOBS:
        raise BadInput(f"--jobs must be from 1 to {MAX_JOBS:,}, or `all` for a job on each core, not {jobs}")
    if jobs == 1 and cluster is None:
        yield ThisProcess()
        return
    if not isinstance(engine, ModelEngine):
        option = "--jobs" if cluster is None else "--cluster"
        raise BadInput(
            f"{option} is for twin and paper. On {engine.name}, runs go one after another, since runs side by side "
            f"would distort each other's timing; leave out {option}"
        )
    from edgeledger.experiment.comparing.cluster import open_cluster
    from edgeledger.experiment.comparing.processes import Processes
    from edgeledger.node.work import usable_cores

    count = usable_cores() if jobs == "all" else jobs
    with closing(Processes(count)) if cluster is None else open_cluster(cluster, count) as workers:
        yield workers
