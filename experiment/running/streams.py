"""Standard output and error that may go away, as a closed pipe or terminal does, without ending the command."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO, cast


class _Stream:
    """After an error that `is_harmless` accepts, whatever is written is dropped."""

    def __init__(self, stream: TextIO, is_harmless: Callable[[OSError], bool]) -> None:
        self._stream, self._is_harmless = stream, is_harmless

    def write(self, text: str) -> int:
        with self._dropping():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._dropping():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _dropping(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())
            if not self._is_harmless(error):
                raise OSError(f"cannot write standard output: {error.strerror}") from None


@contextmanager
def output_may_close() -> Iterator[None]:
    """A failure to show progress never ends a run. Results that do not fit on the disk are still an error."""
    results = _Stream(sys.stdout, lambda error: error.errno in (errno.EPIPE, errno.EIO))
    progress = _Stream(sys.stderr, lambda error: True)
    with redirect_stdout(cast(TextIO, results)), redirect_stderr(cast(TextIO, progress)):
        try:
            yield
        finally:
            results.flush()
