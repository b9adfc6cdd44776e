"""Reading what a user's policy answers."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from edgeledger.model.episode import Columns


def named_fields(answer: Any, kind: type, all_needed: bool) -> Columns:
    """The fields of the decision `kind` that a dict or a dataclass gives, each as a batch of one."""
    if is_dataclass(answer):
        answer = {name: part for name, part in vars(answer).items() if np.size(part)}
    names = [field.name for field in fields(kind)]
    if not isinstance(answer, Mapping) or not set(answer) <= set(names) or (all_needed and len(answer) < len(names)):
        got = f"the keys {list(answer)}" if isinstance(answer, Mapping) else type(answer).__name__
        raise ValueError(
            f"a decision is a dict with {'' if all_needed else 'any of '}the keys {', '.join(names)}; got {got}"
        )
    return {name: np.array(part)[None] for name, part in answer.items()}
