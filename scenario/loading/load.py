"""Load and save scenarios."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.checks import misleading_nulls, misplaced_files, mistakes
from edgeledger.scenario.loading.defaults import restore_origins, with_defaults
from edgeledger.scenario.loading.document import Origin, Tree, read_yaml, scalar
from edgeledger.scenario.loading.layers import apply_override, drop_replaced, expand_counts, read_layers
from edgeledger.scenario.loading.messages import from_validation, located
from edgeledger.scenario.loading.unused import keys_not_saved
from edgeledger.scenario.schema.quantities import parse
from edgeledger.scenario.schema.scenario import Scenario

_MISTAKES_SHOWN = 5
_CODE_KEYS = ("function", "rule")


def load_scenario(source: str | Path | Scenario = "factory", overrides: Sequence[str] = ()) -> Scenario:
    """A built-in scenario, a file or a loaded scenario, with `KEY=VALUE` overrides on top. Raises `BadInput`."""
    if isinstance(source, Scenario):
        tree, label = _tree_of(source), source.name
    else:
        tree, label = read_layers(source), str(Path(source))
    for override in overrides:
        apply_override(tree, override, label)
    if isinstance(tree.get("servers"), list):
        expand_counts(tree["servers"])
    drop_replaced(tree)
    _find_files(tree)
    try:
        scenario = Scenario.model_validate(tree, context={"parse": parse})
    except ValidationError as error:
        first = islice(from_validation(error), _MISTAKES_SHOWN)
        raise BadInput("\n".join(located(mistake, tree, label, quote=True) for mistake in first)) from None
    scenario = with_defaults(scenario, tree)
    if mistake := next(chain(misplaced_files(scenario), misleading_nulls(scenario, tree)), None):
        raise BadInput(located(mistake, tree, label))
    scenario = _with_data(scenario)
    # Each check may rely on those before it, so only the first mistake is sound.
    if mistake := next(mistakes(scenario), None):
        raise BadInput(located(mistake, tree, label))
    return scenario


def _tree_of(scenario: Scenario) -> Tree:
    tree: Tree = read_yaml(scenario_text(scenario).encode(), Origin(scenario.name, Path()))
    restore_origins(tree, scenario)
    return tree


def _with_data(scenario: Scenario) -> Scenario:
    """The readers are imported here, since they take longer to load than a scenario without data does."""
    if scenario.place_files:
        from edgeledger.scenario.data.places import with_places

        scenario = with_places(scenario)
    if scenario.workload.trace:
        from edgeledger.scenario.data.trace import with_trace

        scenario = with_trace(scenario, scenario.workload.trace)
    return scenario


def save_scenario(scenario: Scenario, folder: Path) -> Path:
    """Write a resolved `scenario.yaml` that runs again as it is, with copies of the files that it names."""
    tree = _as_written(scenario)
    copies: dict[Path, Path] = {}
    for _, section, key in _file_keys(tree):
        file = Path(section[key])
        if file not in copies:
            copy = Path("inputs", file.name)
            copies[file] = copy.with_stem(f"{copy.stem}-{len(copies)}") if copy in copies.values() else copy
        section[key] = copies[file].as_posix()
    for file, copy in copies.items():
        (folder / copy).parent.mkdir(exist_ok=True)
        if file != (folder / copy).resolve():
            shutil.copyfile(file, folder / copy)
    saved = folder / "scenario.yaml"
    saved.write_text(_to_yaml(tree), "utf-8")
    return saved


def scenario_text(scenario: Scenario) -> str:
    """The resolved scenario as YAML."""
    return _to_yaml(_as_written(scenario))


def _as_written(scenario: Scenario) -> dict[str, Any]:
    other = keys_not_saved(scenario)
    return scenario.model_dump(mode="json", exclude_none=True, exclude=other, context={"units": True})


class _Dumper(yaml.SafeDumper):
    def text(self, text: str) -> yaml.ScalarNode:
        """Quotes what our reader would take for a number and PyYAML would not, such as `1e9`."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if scalar(text) == text else "'")


_Dumper.add_representer(str, _Dumper.text)


def _to_yaml(tree: dict[str, Any]) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)


def _file_keys(section: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any, str]]:
    """Each key that names a file: its dotted name, its section and its own name."""
    for key, value in section.items():
        if key == "servers" and isinstance(value, list):
            yield from (found for item in value if isinstance(item, dict) for found in _file_keys(item, "servers."))
        elif isinstance(value, dict) and key != "learner":
            yield from _file_keys(value, f"{prefix}{key}.")
        elif isinstance(value, str) and (key == "file" or (key in _CODE_KEYS and ":" in value)):
            yield prefix + key, section, key


def _find_files(tree: Tree) -> None:
    """Make each path absolute, starting from the folder of the scenario file that gave it."""
    for dotted, section, key in _file_keys(tree):
        origin = section.origins[key]
        path, colon, name = section[key].rpartition(":") if key in _CODE_KEYS else (section[key], "", "")
        file = origin.folder / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises on an unknown user)
        if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
            start = "the scenario file's folder" if origin.line else "the working folder"
            raise BadInput(f"{origin}: {dotted}: there is no file {file}; a relative path starts from {start}")
        section[key] = f"{file.parent.resolve() / file.name}{colon}{name}"
