"""Keeps a node small, since one host may run hundreds."""

import ctypes


def give_back_freed_memory() -> None:
    """The GNU C library keeps what a burst of work has freed, until it is told otherwise. Others have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
