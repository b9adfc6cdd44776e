"""What cells, servers and the controller sign, and the transactions that they make of it.

Everything goes in and out as bytes, ready to send. A check raises `Rejected`.
"""

from collections.abc import Sequence, Sized
from itertools import pairwise, repeat
from typing import NamedTuple

from edgeledger.ledger.errors import require
from edgeledger.ledger.genesis import Caps, ChainSettings, Genesis
from edgeledger.ledger.keys import Signer, Verifier
from edgeledger.ledger.wire import MAX_DIGEST_BYTES, MAX_STATEMENT_BYTES, parse
from edgeledger.proto import ledger_pb2 as pb

ORDERS_A_SIGNATURE = 32
"""More would save little, and lengthen every order's path."""
REPLACEMENT = 1 << 16
"""Added to a part's number each time that it is replaced, since the chain takes only one record for each number."""


class Parent(NamedTuple):
    """A step whose output another step works on."""

    step: int
    bits: int


class Assignment(NamedTuple):
    """One part of one task, as its cell hands it to a server."""

    task_id: int
    part: int
    attempt: int
    bits: int
    cycles: int
    rounds: int
    payload_digest: bytes
    parents: tuple[Parent, ...] = ()
    """A step that has parents works on their outputs, and has no payload. Its `bits` are the sum of theirs."""


class Order(NamedTuple):
    """A cell's signed assignments to one server. `data` is what travels."""

    cell: str
    server: str
    assignments: Sequence[Assignment]
    digest: bytes
    data: bytes


class Record(NamedTuple):
    """An executed assignment."""

    cell: str
    server: str
    assignment: Assignment
    result_digest: bytes
    input_digests: Sequence[bytes] = ()
    """The result of each of the assignment's parents, as its server worked from it."""


class Results(NamedTuple):
    """A server's answer to an order."""

    digests: list[bytes]
    input_digests: list[bytes]


class OrderBody(NamedTuple):
    """An order as plain lists, which are several times quicker to read than protobuf's own."""

    server: str
    task_ids: list[int]
    parts: list[int]
    attempts: list[int]
    bits: list[int]
    cycles: list[int]
    rounds: list[int]
    payload_digests: list[bytes]
    parents: tuple[Parent, ...]

    def assignments(self) -> list[Assignment]:
        return list(map(Assignment, *self[1:-1], repeat(self.parents)))


def parse_order(genesis: Genesis, signed: pb.Signed) -> OrderBody:
    """An order's body, if it is well formed. Its signature is not looked at."""
    body = parse(pb.Order, signed.body)
    cell, server, bits, cycles = signed.signer, body.server, body.bits[:], body.cycles[:]
    parents = _parse_parents(body) if (body.parent_steps or body.parent_bits) and genesis.format > 1 else ()
    names = body.task_ids[:], body.parts[:], body.attempts[:]
    order = OrderBody(server, *names, bits, cycles, body.rounds[:], body.payload_digests[:], parents)
    require(cell in genesis.cells, "order not from a cell")
    require(server in genesis.servers or server == cell, "order not for a server")
    columns: Sequence[Sized] = order[1:-1]
    require(bits and len(set(map(len, columns))) == 1, "malformed")
    if genesis.caps:
        check_caps(genesis.caps, bits, cycles)
    return order


def _parse_parents(body: pb.Order) -> tuple[Parent, ...]:
    steps, bits = body.parent_steps[:], body.parent_bits[:]
    require(len(body.parts) == 1 and len(steps) == len(bits) and body.bits == [sum(bits)], "malformed")
    require(all(one < other for one, other in pairwise([*steps, step_of(body.parts[0])])), "malformed")
    return tuple(map(Parent, steps, bits))


def step_of(part: int) -> int:
    """The step, or the share of a task, that a part's number stands for."""
    return part % REPLACEMENT


def check_caps(caps: Caps, bits: Sequence[int], cycles: Sequence[int]) -> None:
    require(len(bits) <= caps.records and sum(bits) <= caps.bits and sum(cycles) <= caps.cycles, "order over the caps")


def parse_results(signed: pb.Signed, server: str, order_digest: bytes, assignments: int, parents: int) -> Results:
    """The results, if they answer this order. Their signature is not looked at."""
    # The cell must carry these in its own lane, so a server must not be able to pad them.
    require(signed.ByteSize() <= MAX_STATEMENT_BYTES + (assignments + parents) * (MAX_DIGEST_BYTES + 2), "oversized")
    results = parse(pb.Results, signed.body)
    digests = results.digests[:]
    require(signed.signer == server and results.order_digest == order_digest, "results of another order")
    require(len(digests) == assignments and max(map(len, digests)) <= MAX_DIGEST_BYTES, "malformed")
    inputs = results.input_digests[:] if parents and digests[0] else []
    if parents and digests[0]:
        require(len(inputs) == parents and all(0 < len(each) <= MAX_DIGEST_BYTES for each in inputs), "malformed")
    return Results(digests, inputs)


def sign_order(cell: Signer, server: str, assignments: Sequence[Assignment]) -> Order:
    """`server` may be the cell itself, for work done on a device."""
    return sign_orders(cell, [(server, assignments)])[0]


def sign_orders(cell: Signer, wanted: Sequence[tuple[str, Sequence[Assignment]]]) -> list[Order]:
    """An order for each server and its assignments. They share signatures, which saves every validator their checks."""
    orders = []
    for first in range(0, len(wanted), ORDERS_A_SIGNATURE):
        group = wanted[first : first + ORDERS_A_SIGNATURE]
        statements = cell.sign_together([_order_body(*each) for each in group])
        for (server, assignments), signed in zip(group, statements, strict=True):
            digest = cell.digest(pb.ORDER, cell.node, signed.body)
            orders.append(Order(cell.node, server, assignments, digest, signed.SerializeToString()))
    return orders


def _order_body(server: str, assignments: Sequence[Assignment]) -> pb.Order:
    task_ids, parts, attempts, bits, cycles, rounds, payload_digests, parents = zip(*assignments, strict=True)
    return pb.Order(
        server=server,
        task_ids=task_ids,
        parts=parts,
        attempts=attempts,
        bits=bits,
        cycles=cycles,
        rounds=rounds,
        payload_digests=payload_digests,
        parent_steps=[parent.step for parent in parents[0]],
        parent_bits=[parent.bits for parent in parents[0]],
    )


def check_order(verifier: Verifier, data: bytes) -> Order:
    signed = parse(pb.Signed, data)
    order = parse_order(verifier.genesis, signed)
    return Order(signed.signer, order.server, order.assignments(), verifier.check(pb.ORDER, signed), data)


def sign_results(server: Signer, order: Order, digests: Sequence[bytes], input_digests: Sequence[bytes] = ()) -> bytes:
    """One digest for each assignment, `b""` for a rejected one."""
    results = pb.Results(order_digest=order.digest, digests=digests, input_digests=input_digests)
    return server.sign(pb.RESULTS, results).SerializeToString()


def check_results(verifier: Verifier, order: Order, data: bytes) -> list[bytes]:
    return read_results(verifier, order, data).digests


def read_results(verifier: Verifier, order: Order, data: bytes) -> Results:
    signed = parse(pb.Signed, data)
    verifier.check(pb.RESULTS, signed)
    return parse_results(signed, order.server, order.digest, len(order.assignments), len(order.assignments[0].parents))


def task_transaction(order: Order, results: bytes) -> bytes:
    """The ledger takes it if at least one assignment was executed."""
    task = pb.Transaction.Task(order=parse(pb.Signed, order.data), results=parse(pb.Signed, results))
    return pb.Transaction(task=task).SerializeToString()


def sign_mismatch(server: Signer, record: Record, recomputed_digest: bytes) -> bytes:
    """Accuse the server that executed a committed record."""
    return server.sign(pb.MISMATCH, mismatch_of(record, recomputed_digest)).SerializeToString()


def mismatch_of(record: Record, recomputed_digest: bytes) -> pb.Mismatch:
    return pb.Mismatch(
        cell=record.cell,
        task_id=record.assignment.task_id,
        part=record.assignment.part,
        server=record.server,
        claimed_digest=record.result_digest,
        recomputed_digest=recomputed_digest,
    )


def check_mismatch(verifier: Verifier, data: bytes) -> tuple[str, pb.Mismatch]:
    """The accuser and its statement. Statements match when they compare equal."""
    signed = parse(pb.Signed, data)
    verifier.check(pb.MISMATCH, signed)
    return signed.signer, parse(pb.Mismatch, signed.body)


def conviction_transaction(mismatches: Sequence[bytes]) -> bytes:
    """The ledger takes it with matching statements from `State.accusers_needed` other servers."""
    statements = pb.Transaction.Statements(statements=[parse(pb.Signed, data) for data in mismatches])
    return pb.Transaction(conviction=statements).SerializeToString()


def change_message(controller: Signer, number: int, settings: ChainSettings) -> bytes:
    """For each edge server's `Replica.receive`. Numbers start at 1, and the highest wins."""
    change = controller.sign(pb.CHANGE, pb.Change(number=number, settings=settings.to_wire()))
    return pb.Message(change=change).SerializeToString()
