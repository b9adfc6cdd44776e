"""Where a testbed was put. A note of it lets later commands find it, and keeps them away from every other cluster."""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from edgeledger.deploy.settings import cluster_notes


@dataclass(frozen=True)
class Place:
    testbed: str
    kubeconfig: str
    """As `KUBECONFIG` gives it."""
    context: str
    namespace: str
    owner: int | None = None
    """The process that a testbed for one command ends with."""
    is_up: bool = True
    """False once only its ledgers are left."""

    @property
    def note(self) -> Path:
        cluster = hashlib.sha256(repr((self.kubeconfig, self.context, self.namespace)).encode()).hexdigest()[:8]
        return cluster_notes() / f"{self.testbed}.{cluster}.json"

    def save(self) -> None:
        self.note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.note.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(self.note)

    @classmethod
    def load(cls, note: Path) -> "Place":
        return cls(**json.loads(note.read_bytes()))


def noted_places() -> list[Place]:
    return [Place.load(note) for note in sorted(cluster_notes().glob("*.json"))]
