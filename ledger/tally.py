"""The votes seen at one height."""

from collections.abc import Iterator, Sequence

from edgeledger.ledger.errors import require
from edgeledger.ledger.keys import Verifier, bare
from edgeledger.ledger.terms import quorum
from edgeledger.proto import ledger_pb2 as pb

VIEWS_KEPT = 8


class Tally:
    """Counts a validator once in each view and phase, and notices when it votes twice."""

    def __init__(self, verifier: Verifier, validators: Sequence[str]) -> None:
        self.validators = validators
        self.quorum = quorum(len(validators))
        self.last_commits: dict[str, bytes] = {}
        """The block of each validator's latest commit vote, even if that came too late to be needed."""
        self.equivocations: list[tuple[pb.Signed, pb.Signed]] = []
        self._verifier = verifier
        self._view = 0
        # By view and phase, then by block, then by voter.
        self._ballots: dict[tuple[int, int], dict[bytes, dict[str, pb.Signed]]] = {}

    def add(self, signed: pb.Signed, vote: pb.Vote, *, checked: bool = False) -> None:
        voter, block_hash = signed.signer, vote.block_hash
        require(voter in self.validators, "not a validator")
        require(vote.phase in (pb.PREPARE, pb.COMMIT), "malformed")
        require(abs(vote.view - self._view) <= VIEWS_KEPT, "view out of reach")
        ballot = self._ballots.setdefault((vote.view, vote.phase), {})
        backers = ballot.get(block_hash, {})
        # A vote that adds nothing to a quorum is not worth a signature check.
        if voter not in backers and len(backers) < self.quorum:
            if not checked:
                self._verifier.check(pb.VOTE, signed)
            for others in ballot.values():
                if voter in others:
                    self.equivocations.append((others[voter], signed))
                    return
            ballot[block_hash] = backers
            backers[voter] = bare(signed)
        if vote.phase == pb.COMMIT:
            self.last_commits[voter] = block_hash

    def move_to(self, view: int) -> None:
        self._view = view
        self._ballots = {key: ballot for key, ballot in self._ballots.items() if key[0] >= view - VIEWS_KEPT}

    def certificate(self, view: int, phase: int, block_hash: bytes) -> list[pb.Signed] | None:
        backers = self._ballots.get((view, phase), {}).get(block_hash, {})
        return list(backers.values()) if len(backers) >= self.quorum else None

    def decisions(self) -> Iterator[tuple[int, bytes, list[pb.Signed]]]:
        """The view, block and votes of every quorum of commits."""
        for (view, phase), ballot in self._ballots.items():
            if phase == pb.COMMIT:
                for block_hash, backers in ballot.items():
                    if len(backers) >= self.quorum:
                        yield view, block_hash, list(backers.values())

    def disputed_prepare(self, view: int, proposer: str) -> pb.Signed | None:
        """The proposer's prepare, if validators have prepared different blocks in its view."""
        ballot = self._ballots.get((view, pb.PREPARE), {})
        if len(ballot) < 2:
            return None
        return next((backers[proposer] for backers in ballot.values() if proposer in backers), None)
