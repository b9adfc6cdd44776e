"""Reading what a user's policy answers."""

from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np

from edgeledger.model.episode import Columns


def named_fields(answer: Any, kind: type, all_needed: bool) -> Columns:
    """The fields of the decision `kind` that a dict or a dataclass gives, each as a batch of one."""
    if is_dataclass(answer):
        answer = {name: part for name, part in vars(answer).items() if np.size(part)}
    names = [field.name for field in fields(kind)]
    needed = [field.name for field in fields(kind) if all_needed and field.default is MISSING]
    if not isinstance(answer, Mapping) or not set(needed) <= set(answer) <= set(names):
        got = f"the keys {list(answer)}" if isinstance(answer, Mapping) else type(answer).__name__
        optional = ", ".join(name for name in names if name not in needed)
        wanted = f"the keys {', '.join(needed)}, and perhaps {optional}" if needed else f"any of the keys {optional}"
        raise ValueError(f"a decision is a dict with {wanted}; got {got}")
    return {name: np.array(part)[None] for name, part in answer.items()}
