"""Local search over decisions, for a batch at once.

A set of moves is a dictionary from some of `Decision`'s fields to arrays with a second axis of K alternatives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.cells.spaces import Decision, Observation, validator_sets
from edgeledger.scenario.schema import Scenario

Moves = dict[str, NDArray[Any]]
Judge = Callable[[Decision], NDArray[np.float64]]
"""Scores [B,K] candidates; more is better."""

MOST_SETS = 24
"""Up to this many validator sets are all tried."""
MOST_SERVER_MOVES = 48


@dataclass
class Search:
    """The best decisions so far. A move is taken only if it is better, so ties stay with the earlier."""

    judge: Judge
    best: Decision
    score: NDArray[np.float64] | None = None

    def climb(self, scenario: Scenario, seen: Observation, rounds: int, joint: int) -> Decision:
        """Improve the ledger's settings and the servers by turns, the former all together if at most `joint`."""
        blocks, sets = block_moves(scenario), validator_moves(scenario, seen)
        for turn in range(rounds):
            if scenario.ledger.consensus != "none":
                together = turn == 0 and count(sets) * count(blocks) <= joint
                for moves in [crossed(sets, blocks)] if together else [sets, blocks]:
                    self.improve(moves)
            self.improve(server_moves(scenario, seen, self.best.server, turn))
        return self.best

    def improve(self, moves: Moves) -> None:
        """Take each row's best move."""
        if self.score is None:
            self.score = self.judge(self.best[:, None])[:, 0]
        candidates = apply_moves(self.best, moves)
        scores = self.judge(candidates)
        rows, top = np.arange(len(scores)), scores.argmax(axis=1)
        gained = scores[rows, top] > self.score + 1e-9
        self.score = np.where(gained, scores[rows, top], self.score)
        self.best = Decision(**{name: np.array(value) for name, value in vars(self.best).items()})
        for name in moves:
            getattr(self.best, name)[gained] = getattr(candidates, name)[rows, top][gained]


def apply_moves(decision: Decision, moves: Moves) -> Decision:
    """[B,K] candidates: the decision, with each move made."""
    shape = (len(decision.interval), count(moves))
    merged = {name: moves.get(name, value[:, None]) for name, value in vars(decision).items()}
    return Decision(**{name: np.broadcast_to(value, shape + value.shape[2:]) for name, value in merged.items()})


def count(moves: Moves) -> int:
    return int(next(iter(moves.values())).shape[1])


def crossed(first: Moves, second: Moves) -> Moves:
    """Every move of one set together with every move of the other."""
    one, other = np.divmod(np.arange(count(first) * count(second)), count(second))
    return {name: value[:, one] for name, value in first.items()} | {
        name: value[:, other] for name, value in second.items()
    }


def block_moves(scenario: Scenario) -> Moves:
    """Every interval with every block size."""
    intervals, sizes = np.arange(len(scenario.ledger.intervals)), np.arange(len(scenario.ledger.block_sizes))
    return crossed({"interval": intervals[None]}, {"block_size": sizes[None]})


def server_moves(scenario: Scenario, seen: Observation, server: NDArray[np.int64], turn: int = 0) -> Moves:
    """One cell, or the whole batch, goes to another live server. Of many cells, each turn tries the next heaviest."""
    (batch, cells), servers = server.shape, len(scenario.servers)
    moved = np.ones((1, 1, cells), bool)
    if scenario.cells.server_choice == "per_cell":
        tried = min(cells, max(MOST_SERVER_MOVES // servers, 1))
        heaviest = np.argsort(-seen.new_cycles, axis=1, kind="stable")[:, (turn * tried + np.arange(tried)) % cells]
        moved = heaviest[:, :, None] == np.arange(cells)
    allowed = moved[:, :, None, :] & seen.alive[:, None, :, None]
    return {"server": np.where(allowed, np.arange(servers)[:, None], server[:, None, None]).reshape(batch, -1, cells)}


def validator_moves(scenario: Scenario, seen: Observation) -> Moves:
    """All sets where they are few. Otherwise the pending one, and a well-linked one grown from each edge server."""
    if comb(len(scenario.edges), scenario.ledger.validators) <= MOST_SETS:
        sets = validator_sets(scenario)[None]
    else:
        sets = np.concatenate([seen.pending_validators[:, None], _grown_sets(scenario, seen)], axis=1)
    return {"validators": seat(scenario, seen.alive[:, None], sets)}


def seat(scenario: Scenario, alive: NDArray[np.bool_], preference: NDArray[Any]) -> NDArray[np.bool_]:
    """Seat the edge servers with the highest preference, from 0 to 1. A dead one is seated only for want of others."""
    merit = 4.0 * _is_edge(scenario) + 2.0 * alive + preference
    rank = np.argsort(np.argsort(-merit, axis=-1, kind="stable"), axis=-1)
    return rank < scenario.ledger.validators


def _is_edge(scenario: Scenario) -> NDArray[np.bool_]:
    return np.array([server.tier == "edge" for server in scenario.servers])


def _grown_sets(scenario: Scenario, seen: Observation) -> NDArray[np.bool_]:
    """Each set takes in turn the live edge server that a block would cross to soonest, summed over its members."""
    bit_s, edges = 1 / seen.link_bps, scenario.edges[:MOST_SETS]
    rows, starts = np.ogrid[: len(bit_s), : len(edges)]
    barred = np.where(seen.alive & _is_edge(scenario), 0.0, np.inf)
    cost = np.repeat(barred[:, None], len(edges), axis=1)
    members, joiner = np.zeros(cost.shape, bool), np.array([edges])
    for _ in range(scenario.ledger.validators):
        members[rows, starts, joiner] = True
        cost += bit_s[rows, joiner]
        joiner = np.where(members, np.inf, cost).argmin(axis=2)
    return members
