"""What the observations and decisions of both problems have in common: the evidence on servers, and audit shares."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.arrays import array_namespace
from edgeledger.scenario.schema.scenario import Scenario

NO_REPUTATION = 0.5


def fill_in_evidence(observation: Any, speed_hz: Any) -> None:
    """Give an observation that was made without them the fields of servers that nothing is known about."""
    if observation.checked is not None:
        return
    xp = array_namespace(speed_hz)
    blank = {
        **{name: xp.zeros_like(speed_hz, dtype=xp.int64) for name in ("checked", "mismatched", "unanswered")},
        "reputation": xp.full_like(speed_hz, NO_REPUTATION, dtype=xp.float64),
        "convicted": xp.zeros_like(speed_hz, dtype=xp.bool),
        "service_hz": 1.0 * speed_hz,
    }
    for name, value in blank.items():
        object.__setattr__(observation, name, value)


def why_no_audit(scenario: Scenario) -> str | None:
    """Why no result can be checked in this scenario, or None if they can."""
    if scenario.ledger.consensus == "none":
        return "audit needs a ledger to hold the evidence, and ledger.consensus is none"
    if scenario.workload.function and not scenario.workload.function.can_be_audited:
        return "audit needs results that can be compared: workload.function.exact is false, so give `compare`"
    return None


def checked_audit(given: Any, batch: int, scenario: Scenario) -> NDArray[np.float64]:
    """A decision's `audit` as [B,S], or [B,0] if it is left out. One share may stand for all servers."""
    shares, shape = np.asarray(given), (batch, len(scenario.servers))
    if not shares.size:
        return np.zeros((batch, 0))
    if reason := why_no_audit(scenario):
        raise ValueError(reason)
    if shares.dtype.kind not in "biuf" or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"audit must hold shares from 0 to 1, got {shares.ravel()[:8].tolist()}")
    try:
        return np.broadcast_to(shares, shape).astype(np.float64, order="C")
    except ValueError:
        raise ValueError(f"audit must have shape {list(shape)}, got {list(shares.shape)}") from None


def joined_audits(given: Sequence[Mapping[str, Any]], scenario: Scenario) -> NDArray[np.float64] | None:
    """For a batch, from each episode's checked fields. One that gives none checks `ledger.audit_share`."""
    gives = [bool(np.size(fields.get("audit", ()))) for fields in given]
    if not any(gives):
        return None
    usual = np.full((1, len(scenario.servers)), scenario.ledger.audit_share)
    return np.concatenate([fields["audit"] if has else usual for fields, has in zip(given, gives, strict=True)])
