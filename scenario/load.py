"""Load and save scenario files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.quantities import parse
from edgeledger.scenario.schema import Scenario

BUILTIN = Path(__file__).parent / "builtin"
_REPLACED = {"size", "cycles", "deadline"}


class _Loader(yaml.SafeLoader):
    pass


_Loader.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?[\d.]+[eE][-+]?\d+$"), list("-+.0123456789"))


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict) and key not in _REPLACED
        merged[key] = _merge(base[key], value) if both else value
    return merged


def _read(source: str | Path) -> dict[str, Any]:
    file = BUILTIN / f"{source}.yaml" if (BUILTIN / f"{source}.yaml").is_file() else Path(source)
    tree = {"name": file.stem, **yaml.load(file.read_bytes(), _Loader)}
    return _merge(_read(tree.pop("extends")), tree) if "extends" in tree else tree


def load_scenario(source: str | Path = "factory", overrides: Sequence[str] = ()) -> Scenario:
    """Read a built-in scenario or a file, with `KEY=VALUE` overrides on top."""
    tree = _read(source)
    for override in overrides:
        key, _, text = override.partition("=")
        value = yaml.load(text, _Loader)
        for part in reversed(key.split(".")):
            value = {part: value}
        tree = _merge(tree, value)
    try:
        return Scenario.model_validate(tree, context={"parse": parse})
    except ValidationError as error:
        raise BadInput(f"{source}: {error}") from None


def save_scenario(scenario: Scenario, folder: Path) -> Path:
    """Write a resolved `scenario.yaml` that runs again as it is."""
    tree = scenario.model_dump(mode="json", exclude_none=True, context={"units": True})
    file = folder / "scenario.yaml"
    file.write_text(yaml.safe_dump(tree, sort_keys=False, default_flow_style=None, allow_unicode=True), "utf-8")
    return file
