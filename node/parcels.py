"""Packs a cell's parts into parcels, and makes their payloads and signed orders."""

from collections.abc import Iterable, Iterator, Sequence

from edgeledger.ledger.statements import ORDERS_A_SIGNATURE, Assignment, Order, sign_orders
from edgeledger.model.system import LOCAL
from edgeledger.node.ledger_node import LedgerNode
from edgeledger.node.payloads import Payloads
from edgeledger.node.task import PARCEL_S, Parcel, Part, Route, most_parcel_parts
from edgeledger.node.work import digest, joined_inputs, rounds_of
from edgeledger.node.workers import plugin_folder

# Orders that share a signature have their payloads made at once. This much takes about a quarter of a millisecond.
_SIGNED_TOGETHER_BITS = 8 * 100_000


class Packer:
    def __init__(self, cell: LedgerNode) -> None:
        self._cell = cell
        self.payloads = Payloads.of(cell.function, plugin_folder(), cell.run.plan.seed)
        local_hz = 0.0 if cell.system.local is None else float(cell.system.local["speed_hz"])
        self._speeds_hz = [*(server.speed for server in cell.scenario.servers), local_hz]
        self._parcel_parts = most_parcel_parts(cell.scenario, cell.system)

    def pack(self, parts: Iterable[Part]) -> Iterator[list[Parcel]]:
        """Their parcels, in groups that share a signature."""
        parcels: list[Parcel] = []
        filling: dict[Route, Parcel] = {}
        filled_s = 0.0
        for part in parts:
            route = part.route
            if part.task.graph:  # A step has an order of its own.
                parcels.append(Parcel(route, [part]))
                continue
            bits = part.bits + part.task.result_bits
            part_s = bits / route.rate_bps + part.cycles / self._speeds_hz[route.server]
            filled_s += part_s
            if filled_s > PARCEL_S:
                filling, filled_s = {}, part_s
            parcel = filling.get(route)
            if parcel and len(parcel.parts) < self._parcel_parts[route.server]:
                parcel.parts.append(part)
            else:
                parcels.append(parcel := Parcel(route, [part]))
                filling[route] = parcel
        return _signing_groups(parcels)

    def take_order(self, parcel: Parcel, signed_together: Sequence[Parcel]) -> tuple[Order, list[bytes]]:
        """The first of a group to leave has all of them signed. A payload is kept no longer than it must be."""
        if not parcel.order:
            self._sign(signed_together)
        assert parcel.order
        payloads, parcel.payloads = parcel.payloads, []
        return parcel.order, payloads

    def _sign(self, parcels: Sequence[Parcel]) -> None:
        """Make their payloads and their orders, which share a signature."""
        cell, plan, wanted = self._cell, self._cell.run.plan, []
        for parcel in parcels:
            assignments = []
            for part in parcel.parts:
                bits, cycles = round(part.bits), round(part.cycles)
                rounds = rounds_of(part.cycles, plan.rounds_per_cycle)
                terms = part.task.id, part.index, part.attempt, bits, cycles, rounds
                if parents := part.parents:
                    assignments.append(Assignment(*terms, b"", parents))
                    if not part.is_step:
                        parcel.payloads.append(joined_inputs(assignments[-1], part.input_digests))
                else:
                    parcel.payloads.append(payload := self.payloads.payload(part.task.id, part.first_index, bits))
                    assignments.append(Assignment(*terms, digest(payload)))
            server = parcel.route.server
            wanted.append((cell.name if server == LOCAL else cell.servers[server], assignments))
        for parcel, order in zip(parcels, sign_orders(cell.signer, wanted), strict=True):
            parcel.order = order


def _signing_groups(parcels: Iterable[Parcel]) -> Iterator[list[Parcel]]:
    group: list[Parcel] = []
    group_bits = 0.0
    for parcel in parcels:
        bits = parcel.upload_bits
        if group and (group_bits + bits > _SIGNED_TOGETHER_BITS or len(group) == ORDERS_A_SIGNATURE):
            yield group
            group, group_bits = [], 0.0
        group.append(parcel)
        group_bits += bits
    if group:
        yield group
