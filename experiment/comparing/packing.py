"""A piece of work as bytes, with the user's code and files, and its result as bytes on the way back."""

import io
import linecache
import marshal
import pickle
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType
from typing import Any

import cloudpickle

from edgeledger.controller import fingerprint
from edgeledger.experiment.comparing.pieces import Piece, PieceResult, Playing, ShareDone
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import MODULE_PREFIX, load_object

_ONE_AT_A_TIME = threading.Lock()
"""A worker of a cluster may have several threads, but PyTorch's settings and a user's modules belong to the process."""


class FileContents(dict[Path, bytes]):
    """Each file as it was first read, so that an edit made while a study runs changes none of its results."""

    def read(self, file: Path) -> bytes:
        if (path := file.absolute()) not in self:
            self[path] = path.read_bytes()
        return self[path]


def packed_pieces(pieces: Sequence[Piece], contents: FileContents) -> Iterator[tuple[int, bytes]]:
    """Each with its place. All files are read at once, and each piece is packed when it is asked for."""
    for piece in pieces:
        for file in piece.files:
            contents.read(file)
    return ((place, _pack(piece, contents)) for place, piece in enumerate(pieces))


def _pack(piece: Piece, contents: FileContents) -> bytes:
    stream = io.BytesIO()
    packer = _Packer(stream, set(piece.files), contents)
    try:
        packer.dump(piece)
    except (pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError) as error:
        name = piece.policy.name if isinstance(piece, Playing) else piece.algorithm
        raise BadInput(
            f"policy {name}: it cannot be sent to another process ({error}). Make that object in the constructor of "
            "the policy's class, or use one job"
        ) from error
    return pickle.dumps((fingerprint.CODE, packer.notebook_cells, stream.getvalue()))


def do_packed(packed: bytes, advance: ShareDone = lambda share: None) -> bytes:
    """What a worker does. An error is part of the answer, so that it is never taken for a failure of the worker."""
    try:
        with _ONE_AT_A_TIME:
            return pickle.dumps((_unpack(packed).do(advance), ""))
    except BaseException as error:
        return cloudpickle.dumps((error, traceback.format_exc()))  # type: ignore[no-any-return]


def result_of(answer: bytes) -> PieceResult:
    """Raises what the piece raised."""
    result, trace = pickle.loads(answer)
    if isinstance(result, PieceResult):
        return result
    raise result from RuntimeError(f"In the worker:\n{trace}")


def _unpack(packed: bytes) -> Piece:
    code, notebook_cells, content = pickle.loads(packed)
    if code != fingerprint.CODE:
        raise BadInput(
            "a worker runs other code than this process: edgeledger's source, Python, NumPy, Numba or PyTorch differs. "
            "Install the same versions everywhere, and restart a notebook or a worker that has loaded older ones"
        )
    linecache.cache.update(notebook_cells)
    try:
        piece: Piece = pickle.loads(content)
    except (ImportError, AttributeError) as error:
        raise BadInput(f"a worker cannot load the policy ({error}); install what it imports there") from error
    return piece


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle copies what a notebook or script defines. This adds the user's files, which a worker runs again."""

    def __init__(self, stream: io.BytesIO, files: set[Path], contents: FileContents) -> None:
        super().__init__(stream)
        self._files, self._contents = files, contents
        self.notebook_cells: dict[str, Any] = {}
        """Their text, so that an error can quote its line."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Path) and value in self._files:
            return _file_with, (str(value.absolute()), self._contents.read(value))
        if file := _defining_file(value):
            self._files.add(file)
            return _defined_in, (file, value.__qualname__)
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file or cell.
            if len(cell := linecache.cache.get(value.co_filename, ())) > 1:
                self.notebook_cells[value.co_filename] = cell
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


def _defining_file(value: Any) -> Path | None:
    """The user's file, if `value` is a class or function that can be found there by its name."""
    if not (callable(value) and str(getattr(value, "__module__", "")).startswith(MODULE_PREFIX)):
        return None
    module, steps = sys.modules[value.__module__], getattr(value, "__qualname__", "").split(".")
    found = reduce(lambda holder, step: getattr(holder, step, None), steps, module)  # type: ignore[arg-type,return-value]
    return Path(str(module.__file__)) if found is value else None


def _defined_in(file: Path, dotted_name: str) -> Any:
    first, *rest = dotted_name.split(".")
    return reduce(getattr, rest, load_object(f"{file}:{first}"))


def _file_with(path: str, content: bytes) -> Path:
    """The file itself on a worker that has it, so that the modules beside it are found. Elsewhere, a copy."""
    file = Path(path)
    try:
        if file.read_bytes() == content:
            return file
    except OSError:
        pass
    copy = Path(_folder_of_copies().name, sha256(content).hexdigest()[:16], file.name)
    if not copy.exists():
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(content)
    return copy


@cache
def _folder_of_copies() -> TemporaryDirectory[str]:
    """Removed when the process ends."""
    return TemporaryDirectory(prefix="edgeledger-")
