"""The form in which a check reports what is wrong with a scenario."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from edgeledger.scenario.schema.keys import nearest

KeyPath = tuple[str | int, ...]
Mistake = tuple[KeyPath, str]
"""The path to a key, and what is wrong with it and how to fix that."""


def named_nodes(names: Iterable[str], known: Collection[str], path: KeyPath, kind: str = "node") -> Iterator[Mistake]:
    for name, times in Counter(names).items():
        if name not in known:
            yield path, f"there is no {kind} called {name}; {nearest(name, known)}"
        if times > 1:
            yield path, f"names {name} twice; name different nodes"
