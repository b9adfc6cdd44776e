"""Workers on this machine.

Each is a new interpreter that runs this module. A fork is not safe once gRPC or PyTorch has started threads, and
`multiprocessing` would run the user's script again in every worker.
"""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import cast

from edgeledger.experiment.comparing.packing import FileContents, do_packed, packed_pieces, result_of
from edgeledger.experiment.comparing.pieces import OnProgress, Piece, PieceResult
from edgeledger.experiment.running.child_process import end_with_parent, start_child

_STANDARD_ERROR = 2


class Processes:
    """A worker starts when there is a piece for it, so a study that is already done starts none."""

    share_disk = True

    def __init__(self, count: int) -> None:
        self.count, self._contents = count, FileContents()
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}

    def close(self) -> None:
        for process in self._processes.values():
            process.kill()
        while self._processes:
            connection, process = self._processes.popitem()
            process.communicate()
            connection.close()

    def do(self, pieces: Sequence[Piece], advance: OnProgress) -> Iterator[tuple[int, PieceResult]]:
        while len(self._processes) < min(self.count, len(pieces)):
            self._start()
        waiting, busy = packed_pieces(pieces, self._contents), dict[Connection, int]()

        def hand_out() -> None:
            idle = [connection for connection in self._processes if connection not in busy]
            for connection, (place, packed) in zip(idle, waiting, strict=False):
                busy[connection] = place
                with self._watching(connection):
                    connection.send_bytes(packed)

        hand_out()
        while busy:
            for connection in cast(list[Connection], wait(busy)):
                with self._watching(connection):
                    message = connection.recv()
                if isinstance(message, bytes):
                    yield busy.pop(connection), result_of(message)
                    hand_out()
                else:
                    advance(busy[connection], message)

    def _start(self) -> None:
        ours, theirs = Pipe()
        # Threads that spin while they wait would take the cores of the other workers.
        environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ}
        with theirs:
            self._processes[ours] = start_child(
                __name__,
                str(theirs.fileno()),
                environment=environment,
                stdout=_STANDARD_ERROR,  # What a policy prints stays out of the results.
                pass_fds=[theirs.fileno()],
            )

    @contextmanager
    def _watching(self, connection: Connection) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            status = self._processes[connection].wait()
            how = f"was ended by signal {-status}" if status < 0 else f"ended with status {status}"
            advice = "If memory ran out, give fewer --jobs. The same command resumes"
            raise ChildProcessError(f"a worker {how}. {advice}") from None


def _serve(connection: Connection) -> None:
    end_with_parent()
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(do_packed(connection.recv_bytes(), lambda share: connection.send(float(share))))


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
