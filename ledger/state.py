"""The replicated state, and the rules by which a block changes it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from types import MappingProxyType
from typing import NamedTuple

from edgeledger.ledger.blocks import Block, Certified
from edgeledger.ledger.errors import require
from edgeledger.ledger.evidence import EvidenceReport, reputations, table_after
from edgeledger.ledger.genesis import ChainSettings
from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.leaders import Absences, note_turns, order_leaders
from edgeledger.ledger.reputation import MILLION, table_size
from edgeledger.ledger.rules import Rule, Standing, choose_committee, order_proposers, rule_of
from edgeledger.ledger.seats import next_validators, read_ready, ready_servers
from edgeledger.ledger.statements import Record
from edgeledger.ledger.terms import accusers_needed, quorum
from edgeledger.ledger.transactions import Charge, Claims, Offence, Page, Transaction, holds, read_transaction
from edgeledger.ledger.wire import MAX_BLOCK_BYTES, MAX_BLOCK_TRANSACTIONS, parse
from edgeledger.proto import ledger_pb2 as pb


class Change(NamedTuple):
    """The controller's numbered wish for new settings."""

    number: int
    settings: ChainSettings
    signed: pb.Signed


def read_change(verifier: Verifier, signed: pb.Signed) -> Change:
    require(signed.signer in verifier.genesis.controllers, "change not from the controller")
    verifier.check(pb.CHANGE, signed)
    change = parse(pb.Change, signed.body)
    return Change(change.number, verifier.genesis.check_settings(change.settings), signed)


class BlockFacts(NamedTuple):
    """What it takes to send and verify a block."""

    height: int
    records: int
    offloaded_bits: int
    charged_bits: int


@dataclass(frozen=True, slots=True)
class Effect:
    """What a block does to the state that it was checked against."""

    facts: BlockFacts
    won: Sequence[tuple[Transaction, Claims]]
    """Each transaction, with those of its records that no earlier one holds."""
    balances: Mapping[str, int]
    convicted: Mapping[str, Offence]
    evidence: list[int]
    reputation: Mapping[str, float]
    asked: tuple[str, ...]
    change_number: int
    settings: ChainSettings

    def accounts_digest(self, ledger_format: int) -> bytes:
        lines = [f"{balance} {self.convicted.get(node, 'honest')}\n" for node, balance in self.balances.items()]
        if ledger_format > 1:
            lines += (f"{round(reputation * MILLION)}\n" for reputation in self.reputation.values())
        return sha256("".join(lines).encode()).digest()


@dataclass(frozen=True, slots=True)
class Committed:
    """A final block, as a node is told of it."""

    height: int
    hash: bytes
    proposer: str
    proposed_s: float
    view: int
    settings: ChainSettings
    """Those under which it was agreed."""
    next_settings: ChainSettings
    change_number: int
    facts: BlockFacts
    convicted: Mapping[str, Offence]
    """By this block."""
    won: Sequence[tuple[Transaction, Claims]]
    reputation: Mapping[str, float]
    """After this block."""

    def records(self, cell: str | None = None) -> Iterator[Record]:
        """The task records that count, of one cell or of all."""
        for transaction, claims in self.won:
            if transaction.work and cell in (None, transaction.work.cell):
                yield from transaction.work.records(claims)


class State:
    """The chain as of its last final block. Read its attributes freely; only `apply` changes them."""

    def __init__(self, verifier: Verifier, rule: Rule | None = None) -> None:
        self.verifier = verifier
        self.genesis = genesis = verifier.genesis
        self.rule = rule_of(genesis, rule)
        self.height = self.epoch = 0
        self.head = genesis.chain_id
        self.settings = genesis.settings
        self.change_number = 0
        self.asked = () if genesis.terms.seats_by_stake else genesis.settings.validators
        self.balances: Mapping[str, int] = {node: genesis.members[node].stake_microtokens for node in genesis.servers}
        self.convicted: Mapping[str, Offence] = {}
        self.evidence = [0] * table_size(len(genesis.cells), len(genesis.servers))
        """The table that `reputation.py` describes."""
        self.reputation: Mapping[str, float] = reputations(genesis, self.evidence, ())
        self.last_report = dict.fromkeys(genesis.cell_numbers, 0)
        """The number of each cell's latest report of evidence."""
        self._recorded: dict[Page, int] = {}
        self._executed: dict[str, dict[Page, int]] = {node: {} for node in genesis.servers}
        self._absences: Absences = {}
        self._last_led: dict[str, int] = {}
        self.proposers = self._order_proposers()
        """Who leads each view of the next height."""

    def is_recorded(self, cell: str, task_id: int, part: int) -> bool:
        return holds(self._recorded, cell, task_id, part)

    def leader(self, view: int) -> str:
        return self.proposers[view % len(self.proposers)]

    def committee_wanted(self, change: Change | None) -> tuple[str, ...]:
        """Whom the next block would seat with this change, if all were ready and the accounts stayed as they are."""
        standing = self.standing(self.height + 2, self.asked_after(change))
        return choose_committee(self.rule, standing) if standing.candidates else self.settings.validators

    def asked_after(self, change: Change | None) -> tuple[str, ...]:
        return (change and change.settings.validators) or self.asked

    def accusers_needed(self, accused: str) -> int:
        others = sum(node != accused and node not in self.convicted for node in self.genesis.servers)
        return max(2, quorum(others)) if self.genesis.format == 1 else accusers_needed(others + 1)

    def admit(self, transaction: Transaction) -> Claims:
        """The records that it would add. Rejected if no block could take it now."""
        if transaction.charge:
            self._admit_charge(transaction.charge)
            return {}
        if report := transaction.report:
            require(report.number > self.last_report[report.cell], "stale report")
            return {}
        if transaction.work:
            require(self.convicted.get(transaction.work.server) != "cheating", "executed by a cheat")
        return _unclaimed(transaction.claims, self._recorded)

    def _admit_charge(self, charge: Charge) -> None:
        require(self.convicted.get(charge.offender) not in (charge.offence, "cheating"), "already convicted")
        if mismatch := charge.mismatch:
            executed = holds(self._executed[charge.offender], mismatch.cell, mismatch.task_id, mismatch.part)
            require(executed, "no such record")
            accusers = charge.accusers.difference(self.convicted)
            require(len(accusers) >= self.accusers_needed(charge.offender), "too few accusers")

    def check(
        self, block: Block, *, trusted: bool, known: Mapping[bytes, Transaction] = MappingProxyType({})
    ) -> Effect:
        """Every rule for the next block, but for the signatures of `known` transactions, or of all if `trusted`."""
        header = block.header
        place = header.height, header.epoch, header.parent_hash
        require(place == (self.height + 1, self.epoch, self.head), "does not extend the chain")
        leaders = self.settings.validators if self.genesis.format == 1 else (self.leader(header.view),)
        require(header.proposer in leaders, "wrong proposer")

        draft = Draft(self, header.proposer)
        for data, leaf in zip(block.transactions, block.leaves, strict=True):
            transaction = known.get(leaf) or read_transaction(self.verifier, data, trusted=trusted, digest=leaf)
            require(draft.has_room(transaction), "over capacity")
            draft.add(transaction)
        change = read_change(self.verifier, header.change) if header.HasField("change") else None
        require(len(header.readies) <= len(self.genesis.edges), "oversized")
        effect = draft.finish(change, {signed.signer: read_ready(self.verifier, signed) for signed in header.readies})

        require(ChainSettings.from_wire(header.next) == effect.settings, "wrong settings")
        require(header.accounts_digest == effect.accounts_digest(self.genesis.format), "wrong balances")
        return effect

    def apply(self, final: Certified, effect: Effect) -> Committed:
        header = final.block.header
        convicted = dict(effect.convicted.items() - self.convicted.items())
        committed = Committed(
            height=header.height,
            hash=final.block.hash,
            proposer=header.proposer,
            proposed_s=header.proposed_s,
            view=final.view,
            settings=self.settings,
            next_settings=effect.settings,
            change_number=effect.change_number,
            facts=effect.facts,
            convicted=convicted,
            won=effect.won,
            reputation=effect.reputation,
        )
        for transaction, claims in effect.won:
            _merge(self._recorded, claims)
            if transaction.work and transaction.work.server in self._executed:
                _merge(self._executed[transaction.work.server], claims)
            if transaction.report:
                self.last_report[transaction.report.cell] = transaction.report.number
        for node, offence in convicted.items():
            if offence == "cheating":  # Its records are open again, for honest ones to supersede.
                for page, bits in self._executed.pop(node).items():
                    self._recorded[page] &= ~bits

        self._absences = note_turns(self._absences, self.proposers, header.height, header.view)
        self._last_led[header.proposer] = header.height
        self.epoch += effect.settings.validators != self.settings.validators
        self.height, self.head = committed.height, committed.hash
        self.settings, self.asked, self.change_number = effect.settings, effect.asked, effect.change_number
        self.balances, self.convicted = effect.balances, effect.convicted
        self.evidence, self.reputation = effect.evidence, effect.reputation
        self.proposers = self._order_proposers()
        return committed

    def _order_proposers(self) -> tuple[str, ...]:
        by_rule = order_proposers(self.rule, self.standing(self.height + 1, self.asked))
        return order_leaders(by_rule, self.height, self._absences, self._last_led, self.convicted)

    def standing(self, height: int, asked: tuple[str, ...], after: Effect | None = None) -> Standing:
        """With the accounts as they are, or as they will be `after` the next block."""
        accounts = after or self
        candidates = tuple(node for node in self.genesis.edges if node not in accounts.convicted)
        balances, reputation = MappingProxyType(accounts.balances), MappingProxyType(accounts.reputation)
        return Standing(self.genesis, height, self.settings.validators, candidates, asked, balances, reputation)


class Draft:
    """The next block's effect, gathered a transaction at a time. Proposers and checkers both go through here."""

    def __init__(self, state: State, proposer: str) -> None:
        self._state = state
        self._verifiers = [node for node in state.settings.validators if node != proposer]
        self._capacity = state.genesis.capacity(state.settings.block_bits)
        self._won: list[tuple[Transaction, Claims]] = []
        self._claimed: dict[Page, int] = {}
        self._convicted: dict[str, Offence] = {}
        self._reports: dict[str, EvidenceReport] = {}
        self._cycles = dict.fromkeys(state.genesis.servers, 0)
        self._records = self._bytes = self._offloaded_bits = 0

    def has_room(self, transaction: Transaction) -> bool:
        """One transaction always fits, so that a shrinking block size strands none."""
        records = self._records + transaction.records
        offloaded_bits = self._offloaded_bits + (transaction.work.offloaded_bits if transaction.work else 0)
        block_bits = self._state.settings.block_bits
        return not self._won or (
            records <= self._capacity
            and self._state.genesis.charged_bits(block_bits, records, offloaded_bits) <= block_bits
            and self._bytes + len(transaction.data) <= MAX_BLOCK_BYTES
            and len(self._won) < MAX_BLOCK_TRANSACTIONS
        )

    def add(self, transaction: Transaction) -> None:
        """Leaves the draft as it was if the transaction is rejected."""
        claims = self._state.admit(transaction)
        if charge := transaction.charge:
            require(charge.offender not in self._convicted, "already convicted")
            self._convicted[charge.offender] = charge.offence
        elif report := transaction.report:
            require(report.cell not in self._reports, "second report")
            self._reports[report.cell] = report
        else:
            claims = _unclaimed(claims, self._claimed)
            _merge(self._claimed, claims)
        if (work := transaction.work) and work.server in self._cycles:
            whole = claims == transaction.claims
            cycles = work.cycles if whole else sum(record.assignment.cycles for record in work.records(claims))
            self._cycles[work.server] += cycles
            self._offloaded_bits += work.offloaded_bits
        self._won.append((transaction, claims))
        self._records += transaction.records
        self._bytes += len(transaction.data)

    def finish(self, change: Change | None, readies: Mapping[str, pb.Ready]) -> Effect:
        state = self._state
        require(self._won or change, "empty block")
        require(not change or change.number > state.change_number, "stale change")
        height = state.height + 1
        charged_bits = state.genesis.charged_bits(state.settings.block_bits, self._records, self._offloaded_bits)
        convicted = {**state.convicted, **self._convicted}
        balances = self._balances(charged_bits, convicted)
        evidence = table_after(state.genesis, state.evidence, self._reports.values())
        is_unchanged = evidence == state.evidence and not self._convicted

        wish = change.settings if change else state.settings
        asked, change_number = state.asked_after(change), change.number if change else state.change_number
        # The statements of format 1 name no change.
        ready = ready_servers(readies, height, 0 if state.genesis.format == 1 else change_number)
        effect = Effect(
            facts=BlockFacts(height, self._records, self._offloaded_bits, charged_bits),
            won=self._won,
            balances=balances,
            convicted=convicted,
            evidence=evidence,
            reputation=state.reputation if is_unchanged else reputations(state.genesis, evidence, convicted),
            asked=asked,
            change_number=change_number,
            settings=wish,
        )
        validators = next_validators(state.rule, state.standing(height + 1, asked, effect), ready)
        return replace(effect, settings=wish._replace(validators=validators))

    def _balances(self, charged_bits: int, convicted: Collection[str]) -> dict[str, int]:
        """Paper A, Eq 23. Verifying pays by seat and not by signature, as replicas hold different certificates."""
        state, genesis = self._state, self._state.genesis
        verify_cycles = charged_bits * genesis.terms.verify_cycles_per_bit
        balances = {}
        for node, balance in state.balances.items():
            cycles = self._cycles[node] + (verify_cycles if node in self._verifiers else 0)
            pay = cycles * genesis.members[node].microtokens_per_gcycle // 10**9
            balances[node] = 0 if node in convicted else balance + pay
        return balances


def _unclaimed(claims: Claims, taken: Claims) -> Claims:
    left = {page: free for page, bits in claims.items() if (free := bits & ~taken.get(page, 0))}
    require(left, "already recorded")
    return left


def _merge(into: dict[Page, int], claims: Claims) -> None:
    for page, bits in claims.items():
        into[page] = into.get(page, 0) | bits
