"""What a cell has seen of each server. It tells the controller every slot, and signs it onto the chain."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import islice

from edgeledger.ledger.evidence import KIND_NAMES, EvidenceTally, evidence_transaction
from edgeledger.ledger.keys import Signer
from edgeledger.ledger.reputation import MAX_COUNT, NO_CHECKER, REPORT_PERIOD_S
from edgeledger.ledger.state import State
from edgeledger.ledger.wire import MAX_TALLIES
from edgeledger.node import metrics
from edgeledger.proto.mesh_pb2 import CellReport, ServerSeen


class Evidence:
    def __init__(self, signer: Signer, figures: metrics.CellMetrics, submit: Callable[[bytes], None]) -> None:
        self._signer, self._submit = signer, submit
        self._seen: defaultdict[int, ServerSeen] = defaultdict(ServerSeen)
        self._unsigned: Counter[tuple[int, int, int]] = Counter()
        """By server, checker and kind, what is not in any signed report yet."""
        self._signed_number, self._signed_s = 0, -math.inf
        self._counters = [
            {kind: figures.evidence.labels(server, name) for kind, name in KIND_NAMES.items()}
            for server in signer.genesis.servers
        ]

    def note(self, kind: int, server: int, checker: int = NO_CHECKER) -> None:
        seen, field = self._seen[server], KIND_NAMES[kind]
        setattr(seen, field, getattr(seen, field) + 1)
        self._unsigned[server, checker, kind] += 1
        self._counters[server][kind].inc()

    def note_service(self, server: int, cycles: float, seconds: float) -> None:
        """The server had an order of that many cycles for that long, by the cell's own clock."""
        seen = self._seen[server]
        seen.served_cycles += cycles
        seen.served_s += max(seconds, 0.0)

    def add_to(self, report: CellReport) -> None:
        """The counts go on after that, and the service starts again from nothing."""
        for server, seen in self._seen.items():
            if seen.ByteSize():
                report.seen[server].CopyFrom(seen)
                seen.served_cycles = seen.served_s = 0.0

    def sign_if_due(self, state: State, now_s: float) -> None:
        """A later report would make an earlier one void, so the next waits until the last is final."""
        final_number = state.last_report[self._signer.node]
        if not self._unsigned or final_number < self._signed_number or now_s < self._signed_s + REPORT_PERIOD_S - 1e-9:
            return
        times = Counter({key: min(count, MAX_COUNT) for key, count in islice(self._unsigned.items(), MAX_TALLIES)})
        self._unsigned -= times
        self._signed_number, self._signed_s = final_number + 1, now_s
        tallies = [EvidenceTally(*key, count) for key, count in times.items()]
        self._submit(evidence_transaction(self._signer, self._signed_number, tallies))
