"""The votes seen at one height."""

from collections.abc import Mapping, Sequence

from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Verifier, bare
from edgeledger.ledger.terms import quorum
from edgeledger.ledger.wire import MAX_DIGEST_BYTES
from edgeledger.proto import ledger_pb2 as pb

VIEWS_KEPT = 8


class Tally:
    """Counts a validator once in each view and phase. If it votes twice, both votes go into `equivocations`."""

    def __init__(
        self, verifier: Verifier, validators: Sequence[str], equivocations: list[tuple[pb.Signed, pb.Signed]]
    ) -> None:
        self.decisions: list[tuple[int, bytes, list[pb.Signed]]] = []
        """The view, block and votes of every quorum of commits."""
        self._verifier, self._validators, self._equivocations = verifier, validators, equivocations
        self._quorum = quorum(len(validators))
        self._view = 0
        # By view and phase, then by block, then by voter.
        self._ballots: dict[tuple[int, int], dict[bytes, dict[str, pb.Signed]]] = {}

    def add(self, signed: pb.Signed, vote: pb.Vote, *, checked: bool = False) -> None:
        voter, view, phase, block_hash = signed.signer, vote.view, vote.phase, vote.block_hash
        require(voter in self._validators, "not a validator")
        require(phase in (pb.PREPARE, pb.COMMIT) and len(block_hash) <= MAX_DIGEST_BYTES, "malformed")
        require(abs(view - self._view) <= VIEWS_KEPT, "view out of reach")
        ballot = self._ballots.setdefault((view, phase), {})
        backers = ballot.get(block_hash, {})
        if voter in backers or len(backers) >= self._quorum:
            return  # A vote that adds nothing to a quorum is not worth a signature check.
        if not checked:
            self._verifier.check(pb.VOTE, signed)
        for others in ballot.values():
            if voter in others:
                self._equivocations.append((others[voter], signed))
                return
        ballot[block_hash] = backers
        backers[voter] = bare(signed)
        if phase == pb.COMMIT and len(backers) == self._quorum:
            self.decisions.append((view, block_hash, list(backers.values())))

    def move_to(self, view: int) -> None:
        self._view = view
        self._ballots = {key: ballot for key, ballot in self._ballots.items() if key[0] >= view - VIEWS_KEPT}

    def backers(self, view: int, phase: int, block_hash: bytes) -> Mapping[str, pb.Signed]:
        return self._ballots.get((view, phase), {}).get(block_hash, {})

    def certificate(self, view: int, phase: int, block_hash: bytes) -> list[pb.Signed] | None:
        backers = self.backers(view, phase, block_hash)
        return list(backers.values()) if len(backers) >= self._quorum else None

    def disputed_prepare(self, view: int, leader: str) -> pb.Signed | None:
        """The leader's prepare, if validators have prepared different blocks in its view."""
        ballot = self._ballots.get((view, pb.PREPARE), {})
        if len(ballot) < 2:
            return None
        return next((backers[leader] for backers in ballot.values() if leader in backers), None)
