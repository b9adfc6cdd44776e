"""When a new set of validators takes its seats: only once its members have said that they are ready."""

from collections.abc import Collection, Iterable, Mapping

from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.rules import Rule, Standing, choose_committee
from edgeledger.ledger.terms import quorum
from edgeledger.ledger.wire import parse
from edgeledger.proto import ledger_pb2 as pb

READY_HEIGHTS = 8
"""A ready statement counts for blocks up to this many heights past its own."""


def read_ready(verifier: Verifier, signed: pb.Signed) -> pb.Ready:
    require(signed.signer in verifier.genesis.edges, "ready statement not from an edge server")
    verifier.check(pb.READY, signed)
    return parse(pb.Ready, signed.body)


def ready_servers(statements: Mapping[str, pb.Ready], height: int, change_number: int) -> set[str]:
    """Those whose statements count for a block at this height. One made before the latest change does not."""
    return {
        node
        for node, ready in statements.items()
        if height - ready.height <= READY_HEIGHTS and ready.change_number >= change_number
    }


def is_ready(chosen: Collection[str], current: Iterable[str], ready: set[str]) -> bool:
    joiners = set(chosen).difference(current)
    return bool(chosen) and joiners <= ready and len(ready.intersection(chosen)) >= quorum(len(chosen))


def next_validators(rule: Rule, standing: Standing, ready: set[str]) -> tuple[str, ...]:
    """The rule's committee if it is ready; failing that, the old one less its convicts; failing that, the old one."""
    current = standing.validators
    if standing.candidates:
        for chosen in choose_committee(rule, standing), tuple(filter(standing.candidates.__contains__, current)):
            if chosen == current or is_ready(chosen, current, ready):
                return chosen
    return current
