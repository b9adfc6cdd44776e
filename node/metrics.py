"""The metrics of servers and cells. docs/metrics.md lists them."""

from prometheus_client import Counter, Gauge, Histogram

from edgeledger.proto.links import DROPPED
from edgeledger.scenario.world import OUTCOMES

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6, 8, 12, 20, 60)


class Replica:
    """What servers and cells share."""

    def __init__(self) -> None:
        self.work_cpu = Counter("edgeledger_work_cpu_seconds", "Real CPU time spent in the task function")
        self.link_rate = Gauge("edgeledger_link_bytes_per_second", "The emulated rate to each server", ["peer"])
        self.height = Gauge("edgeledger_chain_height", "Blocks in this replica")
        self.finality = Histogram(
            "edgeledger_block_finality_seconds", "From a block's proposal until this node has it", buckets=_SECONDS
        )
        self.view_changes = Counter("edgeledger_view_changes", "Proposers that this replica gave up on")
        self.mempool = Gauge("edgeledger_mempool_records", "Records that wait for a block")
        self.validator = Gauge("edgeledger_validator", "1 while this node is seated")
        self.stake = Gauge("edgeledger_stake_tokens", "This node's balance")
        self.interval = Gauge("edgeledger_block_interval_seconds", "The block interval in force")
        self.block_size = Gauge("edgeledger_block_size_bytes", "The block size in force")
        self.dropped = DROPPED.labels("ledger")


class Server(Replica):
    def __init__(self) -> None:
        super().__init__()
        self.queue_tasks = Gauge("edgeledger_queue_tasks", "Tasks at the server, the running one included")
        self.queue_cycles = Gauge("edgeledger_queue_cycles", "Cycles left of the tasks at the server")


class Cell(Replica):
    def __init__(self) -> None:
        super().__init__()
        self.offered = Counter("edgeledger_tasks_offered", "Tasks created")
        outcomes = Counter("edgeledger_tasks", "Tasks settled", ["outcome"])
        self.outcomes = [outcomes.labels(outcome) for outcome in OUTCOMES]
        self.open_tasks = Gauge("edgeledger_open_tasks", "Tasks not yet settled")
        self.latency = Histogram("edgeledger_task_latency_seconds", "From creation to final", buckets=_SECONDS)
        stages = Histogram("edgeledger_task_stage_seconds", "Each stage of the latency", ["stage"], buckets=_SECONDS)
        self.stages = [stages.labels(stage) for stage in ("dispatch", "upload", "queue", "execute", "finality")]
        self.retries = Counter("edgeledger_task_retries", "Assignments made again")
        self.radio_energy = Counter("edgeledger_radio_energy_joules", "Transmit power times time on the air")
