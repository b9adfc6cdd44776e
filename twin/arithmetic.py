"""`min`, `max` and `int` as a few instructions in place. Numba's own are functions, compiled for each mix of types."""

# mypy: allow-untyped-calls

import operator
from typing import Any

from numba.core import cgutils, types
from numba.cpython.builtins import cast_int, do_minmax
from numba.extending import intrinsic


def in_place_of(function: Any, arguments: int) -> Any:
    """What to call with so many arguments. The results are the same."""
    if function is int and arguments == 1:
        return cast_int
    if arguments > 1 and (function is min or function is max):
        return _least if function is min else _greatest
    return function


def _chooser(beats: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return do_minmax(context, builder, signature.args[0], cgutils.unpack_tuple(builder, arguments[0]), beats)

    def choose(context: Any, *numbers: Any) -> Any:
        return context.unify_types(*numbers)(types.StarArgTuple.from_types(numbers)), lower

    return intrinsic(choose)


_least, _greatest = _chooser(operator.lt), _chooser(operator.gt)
