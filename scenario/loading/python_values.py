"""Scenarios and overrides that are given as Python values. They become text, and are read as a file or `--set` is."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.loading.document import scalar

Overrides = Sequence[str] | Mapping[str, Any]
"""Texts such as `workload.rate=20/s`, or a mapping from such keys to their values."""


def as_yaml(value: Any, where: str) -> str:
    """JSON is YAML too."""
    try:
        return json.dumps(value, default=_plain, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        advice = "A scenario holds finite numbers, text such as '20 Mbit/s' or 'mine.py:name', lists and dicts"
        raise BadInput(f"{printable(where)}: {error}. {advice}") from None


def override_texts(overrides: Overrides) -> list[str]:
    """Each as `KEY=VALUE`."""
    if not isinstance(overrides, Mapping):
        return list(overrides)
    for key in overrides:
        if "=" in key:
            raise BadInput(f"{printable(key)}: a key holds no `=`; write a mapping like {{'workload.rate': '20/s'}}")
    return [f"{key}={value if _is_yaml(value) else as_yaml(value, key)}" for key, value in overrides.items()]


def _is_yaml(value: Any) -> bool:
    """Text that spells a number, null, a list or a mapping means what it does after `--set`. Other text is itself."""
    return isinstance(value, str) and (value.startswith(("[", "{")) or scalar(value) != value)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"a {type(value).__name__} cannot be a key's value")
