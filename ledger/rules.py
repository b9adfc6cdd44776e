"""Who validates and who proposes. A rule is a pure function of committed state, so every replica gets one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from hashlib import sha256
from math import factorial
from typing import Protocol, runtime_checkable

from edgeledger.ledger.errors import RuleError
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.reputation import MILLION, seat_rank, turn_rank


@dataclass(frozen=True, slots=True)
class Standing:
    """All that a rule may look at. Servers are given by node id, in index order."""

    genesis: Genesis
    height: int
    """The height being arranged."""
    validators: tuple[str, ...]
    """For `committee`, the set of the height before. For `proposers`, the set of this height."""
    candidates: tuple[str, ...]
    """The edge servers that are not convicted. Never empty when `committee` is asked."""
    asked: tuple[str, ...]
    """The controller's latest choice, at first the genesis's. Empty while stake fills the seats."""
    balances: Mapping[str, int]
    """Microtokens by server. A server's balance is its stake."""
    reputation: Mapping[str, float]
    """From 0 to 1 by server, in whole millionths."""


@runtime_checkable
class Rule(Protocol):
    def committee(self, standing: Standing) -> Sequence[str]:
        """The candidates to seat, at least one. The ledger seats them once they are ready."""

    def proposers(self, standing: Standing) -> Sequence[str]:
        """Every validator once. View v is led by entry v, counting round and round."""


class Pbft:
    """The controller names the validators, and they take turns to propose (paper B)."""

    def committee(self, standing: Standing) -> Sequence[str]:
        """A convicted server's seat goes to the first candidate without one."""
        asked = standing.asked or standing.validators
        return sorted(standing.candidates, key=lambda node: node not in asked)[: len(asked)]

    def proposers(self, standing: Standing) -> Sequence[str]:
        first = standing.height % len(standing.validators)
        return standing.validators[first:] + standing.validators[:first]


class Pos(Pbft):
    """Stake picks the proposer and, unless the controller does, the committee (paper A, section 3.2)."""

    def committee(self, standing: Standing) -> Sequence[str]:
        """Paper A, Eq 2, with K = floor(lambda * stake / largest stake), and ties going by stake, then index."""
        if standing.asked:
            return super().committee(standing)
        rate, stakes = standing.genesis.terms.poisson_lambda, standing.balances
        largest = max(1, *(stakes[node] for node in standing.candidates))

        def rank(node: str) -> tuple[Fraction, int]:
            k = rate * stakes[node] // largest
            # Exact, so that no two machines can round differently. The factor exp(-lambda) is common to all.
            return Fraction(rate**k, factorial(k)), stakes[node]

        return sorted(standing.candidates, key=rank, reverse=True)[: len(standing.genesis.settings.validators)]

    def proposers(self, standing: Standing) -> Sequence[str]:
        """Drawn by stake, without replacement.

        The draws depend on the chain and the height alone, and scale to the total stake. A proposer that varies its
        block therefore moves the odds only by the little that it moves the balances.
        """
        left = {node: max(standing.balances[node], 1) for node in standing.validators}
        order: list[str] = []
        while left:
            draw = sha256(b"%b%d %d" % (standing.genesis.chain_id, standing.height, len(order))).digest()
            point = int.from_bytes(draw) * sum(left.values()) >> 256
            order.append(next(node for node, stake in left.items() if (point := point - stake) < 0))
            del left[order[-1]]
        return order


class ByReputation:
    """The most reputable candidates validate, as many as the genesis seats. The controller's choice plays no part."""

    def committee(self, standing: Standing) -> Sequence[str]:
        margin_ppm = standing.genesis.reputation.margin_ppm

        def rank(node: str) -> int:
            return seat_rank(round(standing.reputation[node] * MILLION), node in standing.validators, margin_ppm)

        return sorted(standing.candidates, key=rank, reverse=True)[: len(standing.genesis.settings.validators)]

    def proposers(self, standing: Standing) -> Sequence[str]:
        """Those within a margin of the best take turns, and the others lead only when these fail."""
        validators, margin_ppm = standing.validators, standing.genesis.reputation.margin_ppm
        reputations = [round(standing.reputation[node] * MILLION) for node in validators]
        best = max(reputations)
        ranks = {
            node: turn_rank(reputations[seat], best, margin_ppm, seat, len(validators), standing.height)
            for seat, node in enumerate(validators)
        }
        return sorted(validators, key=ranks.__getitem__)


_BUILT_IN: dict[str, Rule] = {"pbft": Pbft(), "pos": Pos(), "reputation": ByReputation()}


def make_rule(kind: object) -> Rule:
    """An instance of a user's class."""
    if not (isinstance(kind, type) and issubclass(kind, Rule)):
        raise RuleError(f"{getattr(kind, '__name__', kind)} is not a class with the methods committee and proposers")
    return kind()


def rule_of(genesis: Genesis, own: Rule | None) -> Rule:
    """A genesis only names a user's rule. Its code always comes from the caller, never from a ledger."""
    name = genesis.terms.rule
    if rule := own or _BUILT_IN.get(name):
        return rule
    raise RuleError(f"this chain follows the rule {name!r}, which is not built in: pass it as --rule file.py:Class")


def _ask(rule: Rule, method: str, standing: Standing) -> tuple[str, ...]:
    try:
        return tuple(map(str, getattr(rule, method)(standing)))
    except Exception as error:
        raise RuleError(f"{type(rule).__name__}.{method} failed at height {standing.height}: {error!r}") from error


def choose_committee(rule: Rule, standing: Standing) -> tuple[str, ...]:
    chosen = _ask(rule, "committee", standing)
    if not chosen or len(set(chosen).intersection(standing.candidates)) != len(chosen):
        raise RuleError(f"{type(rule).__name__}.committee gave {chosen}: choose distinct ones of {standing.candidates}")
    return standing.genesis.in_index_order(chosen)


def order_proposers(rule: Rule, standing: Standing) -> tuple[str, ...]:
    order = _ask(rule, "proposers", standing)
    if sorted(order) != sorted(standing.validators):
        raise RuleError(f"{type(rule).__name__}.proposers gave {order}: list each of {standing.validators} once")
    return order
