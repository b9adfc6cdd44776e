"""Record types that both plain Python and compiled kernels can read."""

from typing import Any

import numpy as np


def record(*fields: tuple[str, str]) -> np.dtype[Any]:
    """Kernels read fields as attributes, which without the compiler needs NumPy's own record type."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))
