"""The messages and bytes that validators send each other to agree on a block, when none is lost.

Live nodes count what they really send. The sizes here are those of `proto/ledger.proto`, to within a few bytes.
"""

from typing import Any

from numpy.typing import NDArray

from edgeledger.ledger.terms import quorum
from edgeledger.model.episode import Columns
from edgeledger.model.system import ChainTerms

VOTE_BYTES = 118


def agreement_traffic(chain: ChainTerms, seats: Any, bits: NDArray[Any], voters: Any, views: NDArray[Any]) -> Columns:
    """For blocks with so many seats and charged bits, on which so many validators voted, after so many view changes.

    A message to a dead validator counts, since it is sent.
    """
    others = seats - 1
    certificates = 2 * others if chain.gathers_votes else 0
    votes = 2 * (voters - 1) if chain.gathers_votes else (2 * voters - 1) * others
    votes = votes + views * voters * others
    return {
        "messages": others + votes + certificates,
        "message_bytes": others * (bits // 8).astype(int) + VOTE_BYTES * (votes + certificates * quorum(seats)),
    }
