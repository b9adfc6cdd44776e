"""Workers on a cluster: those of a Dask scheduler, or of any `concurrent.futures` executor."""

from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, closing, contextmanager
from itertools import islice
from typing import Any

from edgeledger.deploy.errors import DeployError
from edgeledger.experiment.comparing.packing import FileContents, do_packed, packed_pieces, result_of
from edgeledger.experiment.comparing.pieces import OnProgress, Piece, PieceResult
from edgeledger.scenario.errors import BadInput

_QUEUED_BEYOND_WORKERS = 256
"""Enough to make a cluster grow on demand, and few enough that the packed pieces fit into memory."""


class Cluster:
    share_disk = False

    def __init__(self, executor: Executor, count: int) -> None:
        self._executor, self.count, self._contents = executor, count, FileContents()
        self._sent: dict[Future[bytes], int] = {}

    def do(self, pieces: Sequence[Piece], advance: OnProgress) -> Iterator[tuple[int, PieceResult]]:
        waiting, sent = packed_pieces(pieces, self._contents), self._sent
        while True:
            for place, packed in islice(waiting, self.count + _QUEUED_BEYOND_WORKERS - len(sent)):
                with _blaming_the_cluster():
                    sent[self._executor.submit(do_packed, packed)] = place
            if not sent:
                return
            for future in sorted(wait(sent, return_when=FIRST_COMPLETED).done, key=sent.__getitem__):
                with _blaming_the_cluster():
                    answer = future.result()
                yield sent.pop(future), result_of(answer)

    def close(self) -> None:
        """Withdraw the pieces that have not started. The executor is the user's, and stays open."""
        for future in self._sent:
            future.cancel()


@contextmanager
def open_cluster(cluster: Any, jobs: int) -> Iterator[Cluster]:
    """`cluster` is a Dask scheduler's address, a Dask client or an executor. The work is split for `jobs` at least."""
    with ExitStack() as stack:
        if isinstance(cluster, str):
            cluster = stack.enter_context(_connect(cluster))
        if hasattr(cluster, "get_executor") and hasattr(cluster, "nthreads"):
            cluster, jobs = cluster.get_executor(pure=False), max(jobs, len(cluster.nthreads()))
        if not isinstance(cluster, Executor):
            wanted = "a Dask scheduler's address, a Dask client or a concurrent.futures.Executor"
            raise BadInput(f"cluster: give {wanted}, not {type(cluster).__name__}")
        yield stack.enter_context(closing(Cluster(cluster, jobs)))


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput("--cluster needs Dask: pip install 'edgeledger[cluster]'") from None
    if not address.startswith(("tcp://", "tls://")):
        raise BadInput(f"--cluster: give a Dask scheduler's address, such as tcp://127.0.0.1:8786, not {address!r}")
    try:
        return Client(address, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise BadInput(f"--cluster: {address}: {error}") from None
    except OSError as error:
        raise DeployError(f"--cluster: no Dask scheduler answers at {address} ({error})") from None


@contextmanager
def _blaming_the_cluster() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        advice = "Check that every worker has edgeledger and enough memory. The same command resumes"
        raise DeployError(f"the cluster failed with {type(error).__name__}: {error}. {advice}") from error
