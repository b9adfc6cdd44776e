"""The keys that name a user's function or class."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from edgeledger.scenario.schema.units import Duration, Section

MODEL_FOLDER = "model"
"""Where a task function finds its model, beside its own file."""


def _model(text: str) -> str:
    """The loader has made a folder's path absolute."""
    if not (Path(text).is_absolute() or re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@[\w./-]+)?", text)):
        raise ValueError("there is no such folder, and a model on Hugging Face is named like Xenova/all-MiniLM-L6-v2")
    return text


def split_reference(value: object) -> object:
    if not isinstance(value, str):
        return value
    file, _, name = value.rpartition(":")
    if not file:
        raise ValueError("name the file and what to take from it, like mine.py:name")
    return {"file": file, "name": name}


class Code(Section):
    """A function or class in a user's Python file; `file.py:name` is short for it."""

    file: Path
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.name}"


class TaskFunction(Code):
    exact: bool = True
    """Whether the same payload always gives the same bytes, so that an audit can compare them."""
    compare: Annotated[str, Field(min_length=1)] | None = None
    """A function in the same file, `compare(claimed, recomputed) -> bool`, that audits use in place of equality."""
    files: tuple[Path, ...] = ()
    """Files and folders that lie beside the function's own file on every node."""
    requirements: tuple[str, ...] = ()
    """The packages that it imports."""
    inputs: Path | None = None
    """Real payloads: a file with one on each line, or a folder with one in each file."""
    model: Annotated[str, AfterValidator(_model)] | None = None
    """A model on Hugging Face, or a folder. On every node it is the folder `model`, beside the function's file."""
    model_files: tuple[str, ...] = ()
    """Patterns of the files that are taken from the model. Left out, all are."""
    timeout: Annotated[Duration, Field(le=86_400)] = 10.0
    """A call that takes longer is ended, and its task fails."""

    @property
    def can_be_audited(self) -> bool:
        """Otherwise honest servers may differ, and a mismatch would prove nothing."""
        return self.exact or self.compare is not None

    @property
    def brought(self) -> list[Path]:
        """The files and folders that travel with it, but for its model."""
        return list(dict.fromkeys([*self.files, *filter(None, [self.inputs])]))
