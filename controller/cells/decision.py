"""What a `cells` policy decides, and its check.

Shapes use B for the episodes of a batch, C for cells and S for servers.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgeledger.controller.cells.batch import Array, Batch
from edgeledger.controller.trust import checked_audit
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario


@dataclass(frozen=True)
class Decision(Batch):
    server: Array
    """[B,C] int: where each cell sends its tasks; -1 is its own CPU. All the same under `server_choice: batch`."""
    validators: Array
    """[B,S] bool: exactly `ledger.validators` edge servers."""
    interval: Array
    """[B] int: an index into `ledger.intervals`."""
    block_size: Array
    """[B] int: an index into `ledger.block_sizes`."""
    task_server: Array = None
    """[B,M] int: the server of each new row of the task table, in order, in place of its cell's.

    An episode with fewer than M new tasks ignores the rest. Left out, M is 0, and every task goes to its cell's server.
    """
    audit: Array = None
    """[B,S]: the share of each server's results that is checked. Left out, S is 0, and `ledger.audit_share` holds."""

    def __post_init__(self) -> None:
        if self.task_server is None or self.audit is None:
            seated = self.validators if hasattr(self.validators, "shape") else np.asarray(self.validators)
            if self.task_server is None:
                object.__setattr__(self, "task_server", 1 * seated[..., :0])
            if self.audit is None:
                object.__setattr__(self, "audit", 1.0 * seated[..., :0])


def check(decision: Any, scenario: Scenario) -> Decision:
    """Return a batch of decisions in canonical form, or raise `ValueError` saying what is wrong with it.

    One server may stand for all cells, and one interval or block size for the whole batch.
    """
    if not isinstance(decision, Decision):
        raise ValueError(f"expected a Decision, got {type(decision).__name__}")
    ledger, servers = scenario.ledger, len(scenario.servers)
    validators = np.asarray(decision.validators)
    if validators.ndim != 2 or validators.shape[1] != servers or not ((validators == 0) | (validators == 1)).all():
        raise ValueError(f"validators must be a true-or-false mask of shape [batch, {servers}]")
    validators = validators.astype(bool)
    seated = validators[:, list(scenario.edges)].sum(axis=1)
    if (seated != scenario.seats).any() or (seated != validators.sum(axis=1)).any():
        raise ValueError(f"validators must be exactly {scenario.seats} of the edge servers {list(scenario.edges)}")

    batch = len(validators)
    server = np.asarray(decision.server)
    server = _places("server", server[:, None] if server.ndim == 1 else server, (batch, scenario.cells.count), scenario)
    if scenario.cells.server_choice == "batch" and (server != server[:, :1]).any():
        raise ValueError("server must be the same for every cell, since cells.server_choice is batch")
    interval = _indices("interval", decision.interval, (batch,), len(ledger.intervals))
    block_size = _indices("block_size", decision.block_size, (batch,), len(ledger.block_sizes))
    task_server, audit = np.asarray(decision.task_server), checked_audit(decision.audit, batch, scenario)
    if not task_server.size:
        return Decision(server, validators, interval, block_size, audit=audit)
    if scenario.cells.server_choice != "per_task":
        raise ValueError(f"task_server needs cells.server_choice: per_task, and it is {scenario.cells.server_choice}")
    task_server = _places(
        "task_server", task_server, (batch, task_server.shape[-1] if task_server.ndim else 1), scenario
    )
    return Decision(server, validators, interval, block_size, task_server, audit)


def _places(name: str, given: NDArray[Any], shape: tuple[int, ...], scenario: Scenario) -> NDArray[np.int64]:
    """Indices of servers, or -1 where cells have CPUs."""
    if not scenario.cells.speed and given.dtype.kind in "if" and (given == LOCAL).any():
        raise ValueError(f"{name} -1 is the cell's own CPU, and cells have none; give cells.speed, or choose a server")
    return _indices(name, given, shape, len(scenario.servers), LOCAL if scenario.cells.speed else 0)


def _indices(name: str, given: ArrayLike, shape: tuple[int, ...], choices: int, first: int = 0) -> NDArray[np.int64]:
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or not ((values >= first) & (values < choices) & (values % 1 == 0)).all():
        raise ValueError(f"{name} must hold indices from {first} to {choices - 1}, got {values.ravel()[:8].tolist()}")
    try:
        return np.broadcast_to(values, shape).astype(np.int64, order="C")
    except ValueError:
        raise ValueError(f"{name} must have shape {list(shape)}, got {list(values.shape)}") from None
