"""One set of array functions, for NumPy's arrays on the host and for torch's tensors on a card."""

from typing import Any

import numpy as np


def array_namespace(array: Any) -> Any:
    """NumPy follows the array API standard itself, and wrapping it would import all of its subpackages."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    import array_api_compat

    return array_api_compat.array_namespace(array)
