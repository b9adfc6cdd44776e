"""The agreement protocols, by the name that a genesis gives."""

from edgeledger.ledger.agreement import Agreement
from edgeledger.ledger.blocks import Certified
from edgeledger.ledger.errors import require
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.hotstuff import HotStuff
from edgeledger.ledger.pbft import AllToAll
from edgeledger.ledger.state import State

PROTOCOLS: dict[str, type[Agreement]] = {"pbft": AllToAll, "hotstuff": HotStuff}


def protocol_of(genesis: Genesis) -> type[Agreement]:
    require(genesis.protocol in PROTOCOLS, "the genesis names an unknown protocol")
    return PROTOCOLS[genesis.protocol]


def check_final(state: State, final: Certified) -> None:
    """A block answers to the validators from before it, whatever set it seats."""
    block, check = final.block, protocol_of(state.genesis).check_certificate
    check(state.verifier, final.votes, block.header.height, block.hash, state.settings.validators)
