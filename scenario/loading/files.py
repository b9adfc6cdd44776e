"""Find the files that a scenario names, and copy them beside a saved one."""

import glob
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.inputs import files_under
from edgeledger.scenario.loading.document import FREE_SECTIONS, Origin, Tree
from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.schema.keys import DATA_SECTIONS

_CODE_KEYS = ("function", "rule", "code")
_DATA_KEYS = tuple(f"{section}.file" for section in DATA_SECTIONS)
_SHIPPED = {f"builtin:{file.name}": file.resolve() for file in BUILTINS["factory"].parent.glob("inference.*")}
"""The files of built-in scenarios, by the name that finds them wherever the package is installed."""
_SHIPPED_NAMES = {str(file): name for name, file in _SHIPPED.items()}


def find_files(tree: Tree) -> None:
    """Make each path absolute, starting from the folder of the scenario file that gave it. Patterns become lists."""
    for dotted, section, key in _file_keys(tree):
        origin, given = section.origins[key], section[key]
        if dotted in _DATA_KEYS:
            files = _data_files(given if isinstance(given, list) else [given], origin, dotted)
            section[key] = files[0] if len(files) == 1 else files
        else:
            path, colon, name = given.rpartition(":") if key in _CODE_KEYS else (given, "", "")
            section[key] = f"{_absolute(path, origin, dotted)}{colon}{name}"
    workload = tree.get("workload")
    if isinstance(workload, Tree) and isinstance(function := workload.get("function"), Tree):
        _find_brought(function)


def _find_brought(function: Tree) -> None:
    """What a task function brings may be folders too. A value of the wrong type stays, for validation to refuse."""

    def found(key: str, path: object) -> object:
        if not isinstance(path, str):
            return path
        return _folder(path, function.origins[key]) or _absolute(
            path, function.origins[key], f"workload.function.{key}"
        )

    if isinstance(function.get("files"), list):
        function["files"] = [found("files", path) for path in function["files"]]
    if "inputs" in function:
        function["inputs"] = found("inputs", function["inputs"])
    if isinstance(model := function.get("model"), str):
        function["model"] = _folder(model, function.origins["model"]) or model


def copy_files(tree: dict[str, Any], folder: Path) -> None:
    """Copy each file into `inputs` in `folder`, and make the tree name the copy.

    A copy keeps its name, since that decides its kind and may be a device's id.
    """
    copies: dict[Path, Path] = {}
    folders: Counter[str] = Counter()
    for dotted, section, key in _file_keys(tree):
        if isinstance(section[key], list):
            root, own = os.path.commonpath(section[key]), _free_folder(dotted, folders)
            pairs = [(Path(file), own / Path(file).relative_to(root)) for file in section[key]]
            section[key] = [copy.as_posix() for _, copy in pairs]
        elif section[key] in _SHIPPED_NAMES:
            section[key], pairs = _SHIPPED_NAMES[section[key]], []
        else:
            file = Path(section[key])
            if file not in copies:
                is_taken = Path("inputs", file.name) in copies.values()
                copies[file] = (_free_folder(dotted, folders) if is_taken else Path("inputs")) / file.name
            pairs = [(file, copies[file])]
            section[key] = copies[file].as_posix()
        for file, copy in pairs:
            _copy(file, folder / copy)
    if function := tree["workload"].get("function"):
        function["files"] = [_copy_brought(path, folder) for path in function["files"]]
        if "inputs" in function:
            function["inputs"] = _copy_brought(function["inputs"], folder)


def name_shipped_files(tree: dict[str, Any]) -> None:
    """Make the tree name a built-in scenario's files so that they are found on any machine."""
    function = tree["workload"].get("function", {})
    for key in function.keys() & {"file", "inputs"}:
        function[key] = _SHIPPED_NAMES.get(function[key], function[key])


def _copy_brought(path: str, folder: Path) -> str:
    if path in _SHIPPED_NAMES:
        return _SHIPPED_NAMES[path]
    copy = Path("inputs", "workload.function.files", Path(path).name)
    if Path(path).is_dir():
        (folder / copy).mkdir(parents=True, exist_ok=True)
    for file in files_under(Path(path)):
        _copy(file, folder / copy / file.relative_to(path))
    return copy.as_posix()


def _copy(file: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if file != copy.resolve():
        shutil.copyfile(file, copy)


def _free_folder(dotted: str, used: Counter[str]) -> Path:
    """One named after the key. The items of a list share their key, so the later ones get a number."""
    used[dotted] += 1
    return Path("inputs", dotted if used[dotted] == 1 else f"{dotted}-{used[dotted]}")


def _file_keys(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each key that names a file: its dotted name, its section and its own name."""
    for key, value in section.items():
        if _names_files(prefix + key, key, value):
            yield prefix + key, section, key
        elif key not in FREE_SECTIONS:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    yield from _file_keys(item, f"{prefix}{key}.")


def _names_files(dotted: str, key: str, value: object) -> bool:
    if isinstance(value, list):
        return dotted in _DATA_KEYS and all(isinstance(item, str) for item in value)
    return isinstance(value, str) and (key == "file" or (key in _CODE_KEYS and ":" in value))


def _data_files(entries: list[str], origin: Origin, dotted: str) -> list[str]:
    paths = list(islice((path for entry in entries for path in _matches(entry, origin)), limits.DATA_FILES + 1))
    if len(paths) > limits.DATA_FILES:
        raise BadInput(f"{origin}: {dotted}: the limit is {limits.DATA_FILES:,} files")
    files = [_absolute(path, origin, dotted) for path in paths]
    if twice := [file for file, times in Counter(files).items() if times > 1]:
        raise BadInput(f"{origin}: {dotted}: this names {twice[0]} twice; name each file once")
    return files


def _matches(entry: str, origin: Origin) -> list[str]:
    """The files that a pattern matches, in order. An entry that is a file's name, or matches none, stays as it is."""
    pattern = os.path.expanduser(entry)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
    if _is_file(origin.folder / pattern) or "\0" in pattern:
        return [entry]
    found = glob.iglob(pattern, root_dir=origin.folder, recursive=True)  # noqa: PTH207 (Path.glob refuses `/a/*`)
    files = (path for path in found if _is_file(origin.folder / path))
    return sorted(islice(files, limits.DATA_FILES + 1)) or [entry]


def _absolute(path: str, origin: Origin, dotted: str) -> str:
    file = _SHIPPED.get(path) or origin.folder / os.path.expanduser(path)  # noqa: PTH111
    if not _is_file(file):
        start = "the scenario file's folder" if origin.line else "the working folder"
        raise BadInput(f"{origin}: {dotted}: there is no file {file}; a relative path starts from {start}")
    return str(file.parent.resolve() / file.name)


def _folder(path: str, origin: Origin) -> str | None:
    folder = origin.folder / os.path.expanduser(path)  # noqa: PTH111
    return os.path.abspath(folder) if path and os.path.isdir(folder) else None  # noqa: PTH100, PTH112


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (Path.is_file raises on a name that is too long)
