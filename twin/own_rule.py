"""A user's committee rule in the twin. Kernels cannot call Python, so the rule is asked before each slot.

It then names the committee, and orders the proposers of as many heights as the slot can hold. The drain is one slot.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.ledger.errors import RuleError
from edgeledger.ledger.genesis import MICROTOKENS, Caps, Genesis
from edgeledger.ledger.rules import Standing, choose_committee, make_rule, order_proposers
from edgeledger.model.genesis import encode_genesis
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.state import TwinState

_MOST_HEIGHTS = 128
_NO_CAPS = Caps(records=2**64 - 1, bits=2**64 - 1, cycles=2**64 - 1)


def heights_within(scenario: Scenario, span_s: float) -> int:
    """How many heights' proposers are ordered for a slot or the drain: its own, the one in flight, and the next."""
    shortest_s = min(scenario.ledger.intervals)
    return 2 + (min(math.ceil(span_s / shortest_s), _MOST_HEIGHTS) if shortest_s else _MOST_HEIGHTS)


class OwnRule:
    """For a batch of episodes."""

    def __init__(self, scenario: Scenario, seeds: Sequence[int], backend: CpuBackend) -> None:
        self._backend = backend
        try:
            self._rule = make_rule(load_object(scenario.ledger.own_rule))
        except RuleError as error:
            raise BadInput(f"ledger.rule: {error}") from error
        keys = {node: sha256(node.encode()).digest() for node in scenario.nodes}
        self._geneses = [Genesis(encode_genesis(scenario, keys, _NO_CAPS, b"%d" % seed)) for seed in seeds]
        self._nodes = self._geneses[0].servers

    def copy_rows(self, sources: Any) -> None:
        self._geneses = [self._geneses[source] for source in sources.tolist()]

    def arrange(self, state: TwinState, asked: NDArray[np.bool_] | None, heights_ahead: int) -> None:
        """Write the rule's answers into the state. `asked` is the coming decision's validators, if it names any."""
        backend = self._backend
        servers, heights = backend.fetch(state.servers), backend.fetch(state.chain)["height"].tolist()
        wished, turns = servers["pending_validators"].copy(), np.zeros(state.turns.shape, state.turns.dtype)
        is_heard = ~backend.fetch(state.nodes)["dead"][:, -1:]
        asked = servers["asked"] if asked is None else np.where(is_heard, asked, servers["asked"])
        try:
            for row, height in enumerate(heights):
                standing = self._standing(self._geneses[row], height + 2, servers[row], asked[row])
                if standing.candidates:
                    chosen = choose_committee(self._rule, standing)
                    wished[row] = [node in chosen for node in self._nodes]
                sets = servers["validators"][row], servers["next_validators"][row], wished[row]
                for table, validators in zip(turns[row], dict.fromkeys(map(self._named, sets)), strict=False):
                    self._order(
                        replace(standing, validators=validators), range(height + 1, height + 1 + heights_ahead), table
                    )
        except RuleError as error:
            raise BadInput(f"ledger.rule: {error}") from error
        for view, values in (
            (backend.view(state.servers, "pending_validators"), wished),
            (backend.view(state.turns), turns),
        ):
            view[...] = backend.xp.asarray(values, device=view.device)

    def _standing(self, genesis: Genesis, height: int, servers: NDArray[Any], asked: NDArray[np.bool_]) -> Standing:
        convicted = self._named(servers["convicted"])
        stakes = np.where(servers["convicted"], 0.0, servers["stake"]).tolist()
        return Standing(
            genesis=genesis,
            height=height,
            validators=self._named(servers["validators"]),
            candidates=tuple(node for node in genesis.edges if node not in convicted),
            asked=() if genesis.terms.seats_by_stake else self._named(asked),
            balances={node: round(stake * MICROTOKENS) for node, stake in zip(self._nodes, stakes, strict=True)},
            reputation=dict(zip(self._nodes, servers["reputation"].tolist(), strict=True)),
        )

    def _order(self, standing: Standing, heights: range, table: NDArray[Any]) -> None:
        for height in heights:
            for place, node in enumerate(order_proposers(self._rule, replace(standing, height=height)), 1):
                table[height % len(table), self._nodes.index(node)] = place

    def _named(self, chosen: NDArray[np.bool_]) -> tuple[str, ...]:
        return tuple(node for node, is_chosen in zip(self._nodes, chosen, strict=True) if is_chosen)
