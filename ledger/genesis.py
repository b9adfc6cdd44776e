"""A chain's fixed terms, and the settings that can change from block to block."""

import math
from collections.abc import Iterable
from hashlib import sha256
from typing import NamedTuple

from edgeledger.ledger.errors import require
from edgeledger.ledger.reputation import MAX_FACTOR, MILLION, ReputationTerms
from edgeledger.ledger.terms import unpadded_bits
from edgeledger.ledger.wire import MAX_EDGE_SERVERS, READABLE_FORMATS, parse
from edgeledger.proto import ledger_pb2 as pb

MICROTOKENS = 1_000_000
MAX_INTERVAL_S = 86_400


class ChainSettings(NamedTuple):
    """What the controller may change."""

    validators: tuple[str, ...]
    interval_s: float
    block_bits: int

    @classmethod
    def from_wire(cls, settings: pb.Settings) -> "ChainSettings":
        return cls(tuple(settings.validators), settings.interval_s, settings.block_bits)

    def to_wire(self) -> pb.Settings:
        return pb.Settings(validators=self.validators, interval_s=self.interval_s, block_bits=self.block_bits)


class Caps(NamedTuple):
    """The most that one order may hold. They bound the time that a transaction takes, and the tokens that it mints."""

    records: int
    bits: int
    cycles: int


class Genesis:
    """A checked `pb.Genesis`, built from its bytes because their hash is the chain's id."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.chain_id = sha256(data).digest()
        self.terms = terms = parse(pb.Genesis, data)
        self.format = terms.format
        require(self.format in READABLE_FORMATS, f"the genesis is of the unknown format {self.format}")

        self.members = {member.node: member for member in terms.members}
        self.edges = self._nodes(pb.EDGE)
        self.servers = self._nodes(pb.EDGE, pb.CLOUD)
        self.cell_numbers = {node: number for number, node in enumerate(self._nodes(pb.CELL))}
        self.cells = frozenset(self.cell_numbers)
        self.controllers = self._nodes(pb.CONTROLLER)
        self.replicas = self._nodes(pb.EDGE, pb.CLOUD, pb.CELL)

        keys = {member.public_key for member in terms.members}
        require(len(self.members) == len(keys) == len(terms.members), "two members share a node id or a key")
        require(all(len(key) == 32 for key in keys), "a public key is not 32 bytes long")
        require(all(0 < len(node.encode()) <= 64 for node in self.members), "a node id is not 1 to 64 bytes long")
        require(len(self.edges) <= MAX_EDGE_SERVERS, f"more than {MAX_EDGE_SERVERS} edge servers")
        require(terms.record_bits > 0, "record_bits is zero")
        require(0 < terms.slack_s < math.inf, "slack_s is not positive")
        require(0 <= terms.delay_s < math.inf and terms.slowest_link_bps >= 0, "a link's delay or rate is negative")
        self.settings = self.check_settings(terms.settings)
        require(self.settings.validators, "the genesis seats no validator")

        self.protocol = "pbft" if self.format == 1 else terms.protocol
        self.caps = (
            None if self.format == 1 else Caps(terms.max_order_records, terms.max_order_bits, terms.max_order_cycles)
        )
        if self.caps:
            require(all(self.caps), "a cap on orders is zero")
            require(tuple(terms.settings.validators) == self.settings.validators, "validators are not in index order")
            require(len(self.replicas) + len(self.controllers) == len(self.members), "a member has no role")
        self.reputation = _check_reputation(terms.reputation) if terms.HasField("reputation") else ReputationTerms()

    def _nodes(self, *roles: int) -> tuple[str, ...]:
        return tuple(node for node, member in self.members.items() if member.role in roles)

    def in_index_order(self, edges: Iterable[str]) -> tuple[str, ...]:
        chosen = set(edges)
        return tuple(node for node in self.edges if node in chosen)

    def check_settings(self, settings: pb.Settings) -> ChainSettings:
        """The settings with their validators in index order, if a chain could run on them."""
        validators = self.in_index_order(settings.validators)
        require(len(validators) == len(settings.validators), "validators are not distinct edge servers")
        require(0 <= settings.interval_s <= MAX_INTERVAL_S, "interval out of range")
        require(self.capacity(settings.block_bits) > 0, "block too small for one record")
        return ChainSettings(validators, settings.interval_s, settings.block_bits)

    def capacity(self, block_bits: int) -> int:
        """Records to a block."""
        return (block_bits - self.terms.header_bits) // self.terms.record_bits

    def charged_bits(self, block_bits: int, records: int, offloaded_bits: int) -> int:
        """A block's size on an emulated link (paper A, Eq 1, where the genesis has a record ratio)."""
        terms = self.terms
        if terms.padding:
            return block_bits
        return unpadded_bits(terms.header_bits, terms.record_bits, terms.record_ratio_ppm, records, offloaded_bits)

    def largest_block_bits(self, block_bits: int) -> int:
        """A transaction that overflows the block size gets a block of its own, so timeouts must allow for that too."""
        return max(block_bits, self.charged_bits(block_bits, self.caps.records, self.caps.bits) if self.caps else 0)

    def crossing_s(self, bits: int) -> float:
        """How long the slowest link within a close quorum takes to carry this much."""
        return bits / self.terms.slowest_link_bps if self.terms.slowest_link_bps else 0.0


def _check_reputation(wire: pb.ReputationTerms) -> ReputationTerms:
    terms = ReputationTerms._make(getattr(wire, name) for name in ReputationTerms._fields)
    priors, weights = (terms.prior_good, terms.prior_bad), (terms.mismatch_weight, terms.unanswered_weight)
    require(min(priors) > 0 and max(*priors, *weights) <= MAX_FACTOR, "a prior or weight of reputation is out of range")
    require(terms.keep_ppm <= MILLION and 0 < terms.margin_ppm <= MILLION, "a share of reputation is out of range")
    return terms
