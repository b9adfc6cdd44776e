"""The metrics of servers and cells. docs/metrics.md lists them."""

from functools import partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from edgeledger.runtime.links import DROPPED
from edgeledger.scenario.world import OUTCOMES, STAGES

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 20, 60)


class ReplicaMetrics:
    """What servers and cells share."""

    def __init__(self, registry: CollectorRegistry) -> None:
        self._counter = partial(Counter, namespace="edgeledger", registry=registry)
        self._gauge = partial(Gauge, namespace="edgeledger", registry=registry)
        self._seconds = partial(Histogram, namespace="edgeledger", registry=registry, buckets=_SECONDS)
        self.work_cpu = self._counter("work_cpu_seconds", "Real CPU time spent in the task function")
        self.link_rate = self._gauge("link_bytes_per_second", "The emulated rate to each server", ["peer"])
        self.height = self._gauge("chain_height", "Blocks in this replica")
        self.finality = self._seconds("block_finality_seconds", "From a block's proposal until this node has it")
        self.view_changes = self._counter("view_changes", "Proposers that this replica gave up on")
        self.unanimous = self._counter("unanimous_blocks", "Blocks that this validator saw every validator sign")
        self.mempool = self._gauge("mempool_records", "Records that wait for a block")
        self.validator = self._gauge("validator", "1 while this node is seated")
        self.stake = self._gauge("stake_tokens", "This node's balance")
        self.interval = self._gauge("block_interval_seconds", "The block interval in force")
        self.block_size = self._gauge("block_size_bytes", "The block size in force")
        self.dropped = DROPPED.labels("ledger")


class ServerMetrics(ReplicaMetrics):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self.queue_tasks = self._gauge("queue_tasks", "Tasks at the server, running ones included")
        self.queue_cycles = self._gauge("queue_cycles", "Cycles left of the tasks at the server")
        cycles = self._counter("executed_cycles", "Cycles of finished tasks and checks", ["purpose"])
        self.task_cycles, self.checking_cycles = cycles.labels("task"), cycles.labels("check")


class CellMetrics(ReplicaMetrics):
    def __init__(self, registry: CollectorRegistry) -> None:
        super().__init__(registry)
        self.offered = self._counter("tasks_offered", "Tasks created")
        outcomes = self._counter("tasks", "Tasks settled", ["outcome"])
        self.outcomes = [outcomes.labels(outcome) for outcome in OUTCOMES]
        self.open_tasks = self._gauge("open_tasks", "Tasks not yet settled")
        self.latency = self._seconds("task_latency_seconds", "From creation to final")
        stages = self._seconds("task_stage_seconds", "Each stage of the latency", ["stage"])
        self.stages = [stages.labels(stage) for stage in STAGES]
        self.retries = self._counter("task_retries", "Assignments made again")
        self.radio_energy = self._counter("radio_energy_joules", "Transmit power times time on the air")
        self.checks = self._counter("checks", "Checks asked for")
        self.disputed = self._counter("disputed_results", "Results that a checker disputed, rightly or not")
        self.redone = self._counter("redone_results", "Results dropped after a dispute or a conviction")
        self.evidence = self._counter("evidence", "What this cell has seen of each server", ["server", "kind"])
