"""What a task function brings to the nodes: files, a model and packages."""

import hashlib
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Self

from packaging.requirements import Requirement

from edgeledger.deploy.models import model_files
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.inputs import files_under
from edgeledger.scenario.schema.code import MODEL_FOLDER, TaskFunction


@dataclass(frozen=True)
class Bundle:
    files: Mapping[str, Path] = field(default_factory=dict)
    """By their path on a node, from the folder of the function's own file."""
    requirements: tuple[str, ...] = ()

    @classmethod
    def of(cls, function: TaskFunction | None) -> Self:
        """This downloads its model, if need be."""
        if not function:
            return cls()
        files = {
            file.relative_to(path.parent).as_posix(): file for path in function.brought for file in files_under(path)
        }
        files.pop(function.file.name, None)  # It is mounted like all of a user's code.
        if function.model:
            taken = model_files(function.model, function.model_files)
            files |= {f"{MODEL_FOLDER}/{name}": file for name, file in taken.items()}
        return cls(files, function.requirements)

    def __bool__(self) -> bool:
        return bool(self.files or self.requirements)

    @cached_property
    def digest(self) -> str:
        """Of the content, so it is the same wherever the files lie."""
        try:
            stats = {name: (file, file.stat()) for name, file in sorted(self.files.items())}
            digests = {name: _digest(file, stat.st_size, stat.st_ctime_ns) for name, (file, stat) in stats.items()}
        except OSError as error:
            raise BadInput(f"workload.function: {error.filename}: {error.strerror}") from None
        return hashlib.sha256(repr((digests, self.requirements)).encode()).hexdigest()

    def copy_to(self, folder: Path) -> None:
        for name, file in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name)


@cache
def _digest(file: Path, _size: int, _changed_ns: int) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def not_installed(requirements: tuple[str, ...]) -> str:
    """Which of them this Python lacks, and how to get them. Empty if it has all."""
    lacking = {text: problem for text in requirements if (problem := _problem(Requirement(text)))}
    if not lacking:
        return ""
    listed = ", ".join(f"{text} {problem}" for text, problem in lacking.items())
    return f"workload.function.requirements: {listed}. Run: pip install {shlex.join(lacking)}"


def _problem(requirement: Requirement) -> str:
    if requirement.marker and not requirement.marker.evaluate():
        return ""
    try:
        version = metadata.version(requirement.name)
    except metadata.PackageNotFoundError:
        return "is not installed"
    return "" if requirement.specifier.contains(version, prereleases=True) else f"is not met by {version}"
