"""The controller's metrics. docs/metrics.md lists them."""

from collections.abc import Mapping, Sequence
from typing import Any

from prometheus_client import Counter, Gauge, Histogram

from edgeledger.model.system import LOCAL

DECISIONS = Counter("edgeledger_decisions", "Decisions made")
DECISION_TIME = Histogram(
    "edgeledger_decision_seconds",
    "Wall time that the policy took",
    buckets=(0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1),
)
ASSIGNED = Counter("edgeledger_assigned_tasks", "Tasks, or parts of tasks, decided for each server", ["server"])
ASKED_VALIDATOR = Gauge("edgeledger_asked_validator", "1 if the latest decision seats the server", ["server"])
ASKED_INTERVAL = Gauge("edgeledger_asked_interval_seconds", "The latest decision's block interval")
ASKED_BLOCK_SIZE = Gauge("edgeledger_asked_block_size_bytes", "The latest decision's block size")
REWARD = Gauge("edgeledger_reward", "The last slot's reward")
ENERGY = Counter("edgeledger_task_energy_joules", "The energy of the tasks that have settled")
TOKENS = Counter("edgeledger_task_tokens", "The tokens that devices' tasks earned for servers")
PRIVACY = Gauge("edgeledger_task_privacy_entropy", "The mean privacy entropy of the last slot's tasks")
TRAINING_PROGRESS = Gauge("edgeledger_training_progress_ratio", "The share of training that is done")
_AUDIT_SHARE = Gauge("edgeledger_audit_ratio", "The share of the server's results that cells check", ["server"])
_STANDING = {
    "reputation": Gauge("edgeledger_reputation_ratio", "The server's reputation on the chain", ["server"]),
    "convicted": Gauge("edgeledger_convicted", "1 once the server is convicted on the chain", ["server"]),
    "service_hz": Gauge("edgeledger_service_hertz", "The server's speed as cells see it, with waiting", ["server"]),
}
_TRAINING = {
    "reward": Gauge("edgeledger_training_reward", "The latest reward in training"),
    "loss": Gauge("edgeledger_training_loss", "The latest loss in training"),
}


def note_assigned(parts: Mapping[int, int], servers: Sequence[str], cell: str) -> None:
    """By server. Those that stay at their source count under their cell's name."""
    for server, count in parts.items():
        ASSIGNED.labels(cell if server == LOCAL else servers[server]).inc(count)


def note_standing(fields: Mapping[str, Any], servers: Sequence[str]) -> None:
    """`fields` are an observation's, without their batch axis."""
    for name, gauge in _STANDING.items():
        for server, value in zip(servers, fields[name].tolist(), strict=True):
            gauge.labels(server).set(value)


def note_audit(shares: Sequence[float], usual_share: float, servers: Sequence[str]) -> None:
    """`shares` are a decision's, and empty if it gives none."""
    for index, server in enumerate(servers):
        _AUDIT_SHARE.labels(server).set(shares[index] if shares else usual_share)


def note_training(figures: Mapping[str, float]) -> None:
    for name in _TRAINING.keys() & figures.keys():
        _TRAINING[name].set(figures[name])
