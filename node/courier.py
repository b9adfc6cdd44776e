"""Takes a cell's parts to their servers and brings back signed results, trying elsewhere when a server is lost."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from edgeledger.ledger.reputation import UNANSWERED
from edgeledger.ledger.statements import read_results
from edgeledger.model.system import LOCAL
from edgeledger.model.timeouts import MAX_ATTEMPTS, PROBES_UNANSWERED, probe_interval_s
from edgeledger.node import metrics
from edgeledger.node.evidence import Evidence
from edgeledger.node.handovers import Handovers
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.own_cpus import OwnCpus
from edgeledger.node.parcels import Packer
from edgeledger.node.placement import Placement
from edgeledger.node.radio import Radio
from edgeledger.node.task import Parcel, Part, Route
from edgeledger.node.work import are_outputs_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.runtime.links import Invalid

# For this long, the answer to a withdrawn step still gets its record.
_WITHDRAWN_S = 60.0
_MOST_CPU_S = 1e6


def _bound_times(done: wire.Done, ahead_s: float, now_s: float) -> None:
    """Bring what a server states onto the cell's clock, and within the run so far. No signature covers these."""
    stated_s = done.arrived_s, done.started_s, done.finished_s
    done.arrived_s, done.started_s, done.finished_s = (min(now_s, max(0.0, at_s - ahead_s)) for at_s in stated_s)
    done.cpu_s[:] = [cpu_s if 0 <= cpu_s < _MOST_CPU_S else 0.0 for cpu_s in done.cpu_s]


def _upload_j(parcel: Parcel) -> float:
    start_s, end_s = parcel.on_air_s
    return parcel.route.power_w * (end_s - start_s)


class Courier:
    def __init__(
        self,
        cell: LedgerNode,
        placement: Placement,
        figures: metrics.CellMetrics,
        evidence: Evidence,
        on_results: Callable[[Parcel, list[bytes]], None],
        on_failure: Callable[[Part], None],
    ) -> None:
        self._cell, self._placement, self._metrics, self._evidence = cell, placement, figures, evidence
        self._on_results, self._on_failure = on_results, on_failure
        self._packer, self._own_cpus = Packer(cell), OwnCpus(cell, figures.work_cpu, on_results)
        self.payloads, self.prepare = self._packer.payloads, self._own_cpus.prepare
        self._priorities = cell.scenario.workload.priorities
        self._away: list[dict[bytes, Parcel]] = [{} for _ in cell.servers]
        self._withdrawn: dict[bytes, Parcel] = {}
        """No longer awaited, but perhaps running. A server is paid for a step that it has started."""
        self._unanswered: Counter[int] = Counter()
        self._convicted: set[int] = set()
        self._probe_s = probe_interval_s(max(cell.links.delays_s.values()))
        self._probing = False
        self.handovers = Handovers(cell, self._probe_s, self._can_use, self._give_up_step)
        cell.links.handlers |= {Envelope.DONE: self._received, Envelope.MISSING: self._missing}
        cell.links.on_change = self._link_changed
        # On a slow real link, a probe may wait long behind payloads.
        cell.links.on_echo = lambda peer: self._link_changed(peer, True)
        self._radio = Radio(cell)
        self._radio_routes = {cell.servers[route.server]: route for route in placement.radio_routes()}
        cell.links.book_out = dict.fromkeys(self._radio_routes, self._book_upload)
        cell.links.book_in = dict.fromkeys(self._radio_routes, self._book_download)

    def usable(self, part: Part) -> list[int]:
        """The servers that this part can be sent to now."""
        servers = [server for server in range(len(self._away)) if self._can_use(server)]
        return self._placement.in_range(part, servers, self._cell.clock.due_s())

    def _can_use(self, server: int) -> bool:
        return server == LOCAL or (
            server not in self._convicted
            and self._unanswered[server] < PROBES_UNANSWERED
            and self._cell.links.mesh.connected(self._cell.servers[server])
        )

    def send(self, parts: Iterable[Part]) -> None:
        now_s = self._cell.clock.due_s()
        for group in self._packer.pack(parts):
            for parcel in group:
                if self._can_use(parcel.route.server):
                    self._schedule(parcel, group, now_s)
                else:
                    self._divert(parcel.parts)

    def retry(self, parts: Iterable[Part], wanted: int | None = None) -> None:
        """Try again with the server that is wanted, or else with the nearest other one."""
        again = []
        for part in self._to_send_again(parts):
            part.attempt += 1
            if part.attempt >= MAX_ATTEMPTS:
                self._on_failure(part)
            elif not part.task.settled:
                again.append(part)
        self._metrics.retries.inc(len(again))
        self._cell.run.counts["retries"] += len(again)
        self._divert(again, wanted)

    def exclude(self, server: int) -> None:
        self._convicted.add(server)
        self._give_up(server)

    def withdraw(self, parts: Iterable[Part]) -> None:
        """These steps are wanted no more. Those that have not started are dropped, wherever they wait."""
        clock = self._cell.clock
        digests: defaultdict[int, list[bytes]] = defaultdict(list)
        for part in parts:
            part.withdrawn = True
            if (parcel := part.parcel) and not parcel.done:
                server, order = parcel.route.server, parcel.order
                self.handovers.forget(parcel)
                if parcel.withdraw:
                    parcel.withdraw()
                elif order and server != LOCAL and order.digest in self._away[server]:
                    self._withdrawn[order.digest] = self._stop_waiting(self._away[server], order.digest)
                    clock.call_at(clock.now() + _WITHDRAWN_S, partial(self._withdrawn.pop, order.digest, None))
                    digests[server].append(order.digest)
        for server, orders in digests.items():
            body = wire.Orders(digests=orders).SerializeToString()
            self._cell.links.send(self._cell.servers[server], Envelope.WITHDRAW, body)

    def transmit(self, route: Route, bits: float, now_s: float) -> tuple[float, float]:
        """Send that many bits that are no task's upload, and return when they start and end."""
        start_s, end_s = self._radio.upload(route, bits, now_s)
        self._metrics.radio_energy.inc(route.power_w * (end_s - start_s))
        return start_s, end_s

    def close(self) -> None:
        self._own_cpus.close()

    def _book_upload(self, server: str, bits: float, now_s: float) -> tuple[float, float]:
        return self.transmit(self._radio_routes[server], bits, now_s)

    def _book_download(self, server: str, bits: float, now_s: float) -> tuple[float, float]:
        return self._radio.download(self._radio_routes[server], bits, now_s)

    def _to_send_again(self, parts: Iterable[Part]) -> list[Part]:
        """An earlier attempt may have become final meanwhile. A trial is handed back, as not every server may do it."""
        again = []
        for part in parts:
            if part.on_trial:
                self._on_failure(part)
            elif not (part.final or part.withdrawn):
                again.append(part)
        return again

    def _divert(self, parts: list[Part], wanted: int | None = None) -> None:
        clock, routed, stranded = self._cell.clock, [], []
        for part in self._to_send_again(parts):
            if servers := self.usable(part):
                # The link that has just lost a part is the likeliest to lose it again.
                others = [wanted] if wanted in servers else [each for each in servers if each != part.route.server]
                part.route = self._placement.reroute(part, others or servers, clock.due_s())
                routed.append(part)
            else:
                stranded.append(part)
        self.send(routed)
        if stranded:
            clock.call_at(clock.now() + 2 * self._probe_s, partial(self.retry, stranded))

    def _schedule(self, parcel: Parcel, signed_together: Sequence[Parcel], now_s: float) -> None:
        route, cell = parcel.route, self._cell
        for part in parcel.parts:
            part.parcel = parcel
            part.sendings += 1
        awaits_inputs = parcel.parts[0].awaits_inputs
        if route.server == LOCAL:
            order, payloads = self._packer.take_order(parcel, signed_together)
            if awaits_inputs:
                self.handovers.wait_here(parcel, order, partial(self._own_cpus.run, parcel, order))
            else:
                self._own_cpus.run(parcel, order, payloads, parcel.parts[0].input_digests)
        else:
            on_air_s = (now_s, now_s) if awaits_inputs else self._radio.upload(route, parcel.upload_bits, now_s)
            parcel.on_air_s = start_s, end_s = on_air_s
            parcel.arrives_s = end_s + cell.links.delays_s[cell.servers[route.server]]
            cell.clock.call_at(start_s, partial(self._launch, parcel, signed_together), cell.clock.slip_s)

    def _launch(self, parcel: Parcel, signed_together: Sequence[Parcel]) -> None:
        server, (_, end_s) = parcel.route.server, parcel.on_air_s
        first = parcel.parts[0]  # Where the discipline or a graph reads its terms, a parcel has one part.
        if first.withdrawn:
            return
        if not self._can_use(server):
            self._divert(parcel.parts)
            return
        order, payloads = self._packer.take_order(parcel, signed_together)
        self._away[server][order.digest] = parcel
        task = first.task
        due_s, priority = task.created_s + task.deadline_s, self._priorities[task.task_class]
        work = wire.Work(order=order.data, payloads=payloads, due_s=due_s, priority=priority, claimed=first.disputed)
        if first.is_step:
            work.children.extend(self.handovers.targets(parcel))
        elif first.parents:
            work.input_digests.extend(first.input_digests)
        bits = parcel.upload_bits
        server_sends_result = self._cell.links.paths or not self._cell.scenario.links.emulate
        if server_sends_result and any(result_bits := [part.result_bits for part in parcel.parts]):
            work.result_bits.extend(result_bits)
        # However long it queues on a network, it is not overdue until it is known to have arrived or to be lost.
        parcel.arrives_s, on_arrival = math.inf, partial(setattr, parcel, "arrives_s")
        self._cell.links.send_booked(order.server, Envelope.WORK, work.SerializeToString(), bits, end_s, on_arrival)
        if first.awaits_inputs:
            self.handovers.sent(parcel)
        self._keep_probing()
        if bits:
            task_ids, joules_per_bit = [part.task.id for part in parcel.parts], _upload_j(parcel) / bits
            amounts = [joules_per_bit * part.bits for part in parcel.parts]
            self._cell.meter.begin(parcel, "radio_j", task_ids, amounts, partial(self._share_sent, parcel))

    def _share_sent(self, parcel: Parcel) -> float:
        start_s, end_s = parcel.on_air_s
        now_s = self._cell.clock.now()
        return 1.0 if now_s >= end_s else max(now_s - start_s, 0.0) / (end_s - start_s)

    def _stop_waiting(self, away: dict[bytes, Parcel], key: bytes) -> Parcel:
        """The order is answered or given up. If its upload is still under way, the rest is not sent."""
        parcel = away.pop(key)
        self.handovers.forget(parcel)
        self._metrics.radio_energy.inc(_upload_j(parcel) * self._share_sent(parcel))
        self._cell.meter.end(parcel)
        return parcel

    def _heard_from(self, peer: str) -> dict[bytes, Parcel]:
        if peer not in self._cell.servers:
            raise Invalid
        server = self._cell.servers.index(peer)
        self._unanswered[server] = 0
        return self._away[server]

    def _received(self, peer: str, body: bytes) -> None:
        done, away = wire.Done.FromString(body), self._heard_from(peer)
        # A server that was given up may still answer. Its parts are someone else's by now.
        if (parcel := away.get(done.order_digest) or self._withdrawn.get(done.order_digest)) and parcel.order:
            parcel.results = read_results(self._cell.signer, parcel.order, done.results)
            digests = parcel.results.digests
            if self._cell.compares and not are_outputs_of(done.outputs, digests):
                raise Invalid  # A result that cannot be checked is no answer.
            if not self._withdrawn.pop(done.order_digest, None):
                self._stop_waiting(away, done.order_digest)
            parcel.done = done
            _bound_times(done, self._cell.links.ahead_s(peer), self._cell.clock.now())
            if bits := sum(part.result_bits for part, result in zip(parcel.parts, digests, strict=True) if result):
                self._download(parcel, digests, bits)
            else:
                self._on_results(parcel, digests)

    def _download(self, parcel: Parcel, digests: list[bytes], bits: float) -> None:
        clock = self._cell.clock
        _, end_s = self._radio.download_result(parcel, bits, clock.due_s())
        if self._cell.links.is_cut_short(end_s):
            clock.call_at(end_s, partial(self.retry, parcel.parts), clock.slip_s)
        else:
            clock.call_at(end_s, partial(self._on_results, parcel, digests), clock.slip_s)

    # A long queue and a lost order look alike from here, so the server is asked.

    def _keep_probing(self) -> None:
        if not self._probing:
            self._probing = True
            self._cell.clock.call_at(self._cell.clock.now() + self._probe_s, self._probe)

    def _probe(self) -> None:
        self._probing = False
        overdue_s = self._cell.clock.now() - self._probe_s
        for server, away in enumerate(self._away):
            overdue = [key for key, parcel in away.items() if parcel.arrives_s < overdue_s]
            if overdue or self._unanswered[server]:
                if self._unanswered[server] >= PROBES_UNANSWERED:
                    self._give_up(server)
                self._unanswered[server] += 1
                probe = wire.Orders(digests=overdue).SerializeToString()
                self._cell.links.send(self._cell.servers[server], Envelope.PROBE, probe)
            if away or self._unanswered[server]:
                self._keep_probing()

    def _missing(self, peer: str, body: bytes) -> None:
        answer, away = wire.Orders.FromString(body), self._heard_from(peer)
        server, digests = self._cell.servers.index(peer), set(answer.digests)
        self.handovers.chase(server, answer.lacking)
        self._retry_unanswered(server, [key for key in away if key in digests])

    def _give_up_step(self, parcel: Parcel) -> None:
        """Its inputs do not get to it."""
        self.handovers.forget(parcel)
        if parcel.route.server != LOCAL and parcel.order:
            self._stop_waiting(self._away[parcel.route.server], parcel.order.digest)
        self.retry(parcel.parts)

    def _link_changed(self, peer: str, up: bool) -> None:
        if peer in self._cell.servers:
            self._heard_from(peer)
            if not up:
                self._give_up(self._cell.servers.index(peer))

    def _give_up(self, server: int) -> None:
        self._retry_unanswered(server, list(self._away[server]))

    def _retry_unanswered(self, server: int, order_digests: list[bytes]) -> None:
        parcels = [self._stop_waiting(self._away[server], key) for key in order_digests]
        if server not in self._convicted:  # A convict's orders are taken back, not left unanswered.
            for _ in parcels:
                self._evidence.note(UNANSWERED, server)
        self.retry([part for parcel in parcels for part in parcel.parts])
