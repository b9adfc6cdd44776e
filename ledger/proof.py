"""Proofs that a task is on a chain, which anyone who holds the genesis can check.

A proof is JSON. It lists the certified header of every block that changed the validators before the task's last
record, and of each block that holds one, with the transaction and its Merkle path.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from edgeledger.ledger import merkle
from edgeledger.ledger.blocks import Certified, block_hash, parse_header
from edgeledger.ledger.errors import NoLedger, Rejected, require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.protocols import protocol_of
from edgeledger.ledger.statements import Record
from edgeledger.ledger.store import SqliteStore
from edgeledger.ledger.transactions import Transaction, read_transaction
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb


class Inclusion(NamedTuple):
    height: int
    record: Record


def prove(store: SqliteStore, task_id: int) -> str:
    """A proof of every record of the task: one for each part, and any that a conviction or a retry added."""
    verifier, validators = Verifier(store.genesis), list(store.genesis.settings.validators)
    blocks: list[dict[str, Any]] = []
    for row in store.rows():
        final = row.read()
        shown = [
            _shown(final, index)
            for index, data in enumerate(final.block.transactions)
            if _records_of(read_transaction(verifier, data, trusted=True), task_id)
        ]
        seated = list(final.block.header.next.validators)
        if shown or seated != validators:
            header, certificate = final.block.header_bytes.hex(), row.certificate.hex()
            blocks.append({"header": header, "certificate": certificate, "transactions": shown})
        validators = seated

    while blocks and not blocks[-1]["transactions"]:
        blocks.pop()
    if not blocks:
        raise NoLedger(f"task {task_id} is not on the chain in {store.path}")
    genesis = store.genesis
    proof = {"format": genesis.format, "chain_id": genesis.chain_id.hex(), "task_id": task_id, "blocks": blocks}
    return json.dumps(proof, indent=1) + "\n"


def _shown(final: Certified, index: int) -> dict[str, Any]:
    (steps,) = merkle.paths(final.block.leaves, [index])
    path = [{"hash": sibling.hex(), "left": on_left} for sibling, on_left in steps]
    return {"data": final.block.transactions[index].hex(), "path": path}


def _records_of(transaction: Transaction, task_id: int) -> list[Record]:
    work = transaction.work
    if not work or task_id not in work.order.task_ids:
        return []
    return [record for record in work.records(transaction.claims) if record.assignment.task_id == task_id]


def check_proof(genesis: Genesis, text: str | bytes) -> Sequence[Inclusion]:
    """What a proof shows. Raises `Rejected` unless all of it holds."""
    try:
        proof = json.loads(text)
        require(proof["chain_id"] == genesis.chain_id.hex(), "a proof for another chain")
        require(proof["format"] == genesis.format, f"not a proof of format {genesis.format}")
        inclusions = list(_walk(Verifier(genesis), proof["blocks"], proof["task_id"]))
    except (ValueError, KeyError, TypeError, RecursionError):
        raise Rejected("not a proof") from None
    require(inclusions, "shows no record")
    return inclusions


def _walk(verifier: Verifier, blocks: Any, task_id: int) -> Iterator[Inclusion]:
    validators, epoch, height = verifier.genesis.settings.validators, 0, 0
    for block in blocks:
        header_bytes = bytes.fromhex(block["header"])
        header = parse_header(header_bytes)
        require(header.height > height and header.epoch == epoch, "skips a change of validators")
        height = header.height
        votes = parse(pb.Certificate, bytes.fromhex(block["certificate"])).votes
        protocol_of(verifier.genesis).check_certificate(verifier, votes, height, block_hash(header_bytes), validators)

        for shown in block["transactions"]:
            transaction = read_transaction(verifier, bytes.fromhex(shown["data"]), trusted=False)
            steps = [(bytes.fromhex(step["hash"]), step["left"]) for step in shown["path"]]
            require(merkle.climb(transaction.digest, steps) == header.transactions_root, "wrong Merkle path")
            records = _records_of(transaction, task_id)
            require(records, "shows another task")
            yield from (Inclusion(height, record) for record in records)

        epoch += tuple(header.next.validators) != validators
        validators = tuple(header.next.validators)
