"""Check the arguments of a public call against its annotations, so that a wrong one raises `BadInput`."""

import errno
import inspect
import os
import re
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from functools import wraps
from numbers import Integral
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np

from edgeledger.scenario.errors import BadInput

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_WORDS = {str: "text", int: "a whole number", bool: "True or False", Path: "a path", NoneType: "None", Any: "anything"}
_PLURALS = {str: " of texts", int: " of whole numbers"}
_MOST_ITEMS = 1_000_000
_NOT_TEXT = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
"""What no path can hold. The surrogates that are left out stand for the raw bytes of a file's name."""


class _Unfit(Exception):
    pass


def checked(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """The function is given plain values: NumPy's numbers become Python's, and an array or a range becomes a list."""
    signature = inspect.signature(function)
    call = function.__qualname__.removesuffix(".__init__")

    @wraps(function)
    def checking(*positional: Any, **named: Any) -> _Result:
        try:
            bound = signature.bind(*positional, **named)
        except TypeError as error:
            raise BadInput(f"{call}: {_mismatch(signature, named, error)}") from None
        for name, value in bound.arguments.items():
            kind = signature.parameters[name].annotation
            try:
                bound.arguments[name] = _fitted(value, kind)
            except _Unfit:
                raise BadInput(f"{call}: {name} must be {_described(kind)}, not {_shown(value)}") from None
        try:
            return function(*bound.args, **bound.kwargs)
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:
                raise
            raise BadInput(f"{call}: {_shown(str(error.filename))} is too long for a file's name") from None

    return checking


def _mismatch(signature: inspect.Signature, named: Mapping[str, Any], error: TypeError) -> str:
    known = [name for name in signature.parameters if name != "self"]
    problem = str(error)
    if unknown := [name for name in named if name not in known and "unexpected" in problem]:
        guess = "".join(f" (did you mean {near}?)" for near in get_close_matches(unknown[0], known, n=1))
        problem = f"it has no argument {unknown[0]}{guess}"
    by_name = [name for name in known if signature.parameters[name].kind is inspect.Parameter.KEYWORD_ONLY]
    in_order = ", ".join(name for name in known if name not in by_name)
    return f"{problem}. It takes {in_order}" + (f", and by name {', '.join(by_name)}" if by_name else "")


def _fitted(value: Any, kind: Any) -> Any:
    """Raises `_Unfit` for a value that is not of this kind."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind in (Any, inspect.Parameter.empty):
        return value
    if origin in (Union, UnionType):
        for part in parts:
            try:
                return _fitted(value, part)
            except _Unfit:
                continue
    elif origin is Literal:
        if isinstance(value, str) and value in parts:
            return value
    elif origin in (Mapping, dict):
        if isinstance(value, Mapping):
            return {_fitted(key, parts[0]): _fitted(item, parts[1]) for key, item in value.items()}
    elif parts:
        return [_fitted(item, parts[0]) for item in _listed(value)]
    else:
        return _single(value, kind)
    raise _Unfit


def _listed(value: Any) -> Iterable[Any]:
    """Text is not taken for a list of its letters, nor a mapping for a list of its keys."""
    try:
        if isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping) and len(value) <= _MOST_ITEMS:
            return value
    except (TypeError, OverflowError):  # An array of no dimension, or an enormous range.
        pass
    raise _Unfit


def _single(value: Any, kind: type) -> Any:
    if kind is bool and isinstance(value, Integral | np.bool_) and value in (0, 1):
        return bool(value)
    if kind is int and isinstance(value, Integral) and not isinstance(value, bool):
        return int(value)
    if kind is Path and isinstance(value, os.PathLike):
        return Path(_single(os.fspath(value), str))
    if kind is str and isinstance(value, str) and not _NOT_TEXT.search(value):
        return str(value)
    if kind not in (int, str) and isinstance(value, kind):
        return value
    raise _Unfit


def _described(kind: Any) -> str:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        *first, last = dict.fromkeys(map(_described, parts))
        return f"{', '.join(first)} or {last}" if first else last
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in (Mapping, dict):
        return f"a dict from text to {_described(parts[1])}"
    if parts:
        return f"a list{_PLURALS.get(parts[0], '')}"
    return _WORDS.get(kind) or f"{'an' if kind.__name__[0] in 'AEIOU' else 'a'} {kind.__name__}"


def _shown(value: Any) -> str:
    is_plain = value is None or isinstance(value, str | bytes | int | float | list | tuple | dict | range)
    return reprlib.repr(value) if is_plain else f"this {type(value).__name__}"
