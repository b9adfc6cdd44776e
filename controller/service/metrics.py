"""The controller's metrics. docs/metrics.md lists them."""

from collections.abc import Mapping, Sequence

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
_TRAINING = {
    "reward": Gauge("edgeledger_training_reward", "The latest reward in training"),
    "loss": Gauge("edgeledger_training_loss", "The latest loss in training"),
}


def note_assigned(parts: Mapping[int, int], servers: Sequence[str], cell: str) -> None:
    """By server. Those that stay at their source count under their cell's name."""
    for server, count in parts.items():
        ASSIGNED.labels(cell if server == LOCAL else servers[server]).inc(count)


def note_training(figures: Mapping[str, float]) -> None:
    for name in _TRAINING.keys() & figures.keys():
        _TRAINING[name].set(figures[name])
