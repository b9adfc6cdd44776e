"""Local search over decisions, for a batch at once.

A set of moves is a dictionary from some of `Decision`'s fields to arrays with a second axis of K alternatives.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb

import numpy as np
from numpy.typing import NDArray

from edgeledger.controller.arrays import array_namespace
from edgeledger.controller.cells.spaces import Array, Decision, Observation, Stage, like, new_rows, validator_sets
from edgeledger.model.system import LOCAL
from edgeledger.scenario.schema.scenario import Scenario

Moves = dict[str, Array]
Judge = Callable[[Decision], Array]
"""Scores [B,K] candidates; more is better."""

MOST_SETS = 24
"""Up to this many validator sets are all tried."""
MOST_SERVER_MOVES = 48
MOST_TASK_MOVES = 24


@dataclass
class Search:
    """The best decisions so far. A move is taken only if it is better, so ties stay with the earlier."""

    judge: Judge
    best: Decision
    score: Array = None

    def climb(self, scenario: Scenario, seen: Observation, rounds: int, joint: int) -> Decision:
        """Improve the ledger's settings and the servers by turns, the former all together if at most `joint`."""
        blocks, sets = block_moves(scenario, seen), validator_moves(scenario, seen)
        for turn in range(rounds):
            if scenario.ledger.consensus != "none":
                together = turn == 0 and count(sets) * count(blocks) <= joint
                for moves in [crossed(sets, blocks)] if together else [sets, blocks]:
                    self.improve(moves)
            self.improve(server_moves(scenario, seen, self.best, turn))
            if self.best.task_server.shape[1]:
                self.improve(task_moves(scenario, seen, self.best, turn))
        return self.best

    def improve(self, moves: Moves) -> None:
        """Take each row's best move."""
        candidates = apply_moves(self.best, moves if self.score is not None else _after_no_move(self.best, moves))
        scores = self.judge(candidates)
        if self.score is None:
            self.score = scores[:, 0]
        xp, rows, top = array_namespace(scores), like(range(len(scores)), scores), scores.argmax(axis=1)
        gained = scores[rows, top] > self.score + 1e-9
        self.score = xp.where(gained, scores[rows, top], self.score)
        pairs = zip(vars(candidates[rows, top]).values(), vars(self.best).values(), strict=True)
        self.best = Decision(*(xp.where(gained[:, None] if new.ndim > 1 else gained, new, old) for new, old in pairs))


def apply_moves(decision: Decision, moves: Moves) -> Decision:
    """[B,K] candidates: the decision, with each move made."""
    xp, shape = array_namespace(decision.interval), (len(decision.interval), count(moves))
    merged = {name: moves.get(name, value[:, None]) for name, value in vars(decision).items()}
    return Decision(**{name: xp.broadcast_to(value, shape + value.shape[2:]) for name, value in merged.items()})


def _after_no_move(decision: Decision, moves: Moves) -> Moves:
    """The same moves behind one that changes nothing, so that one call of the judge scores the decision too."""
    xp, rows = array_namespace(decision.interval), len(decision.interval)
    return {
        name: xp.concat([getattr(decision, name)[:, None], xp.broadcast_to(value, (rows, *value.shape[1:]))], axis=1)
        for name, value in moves.items()
    }


def count(moves: Moves) -> int:
    return int(next(iter(moves.values())).shape[1])


def crossed(first: Moves, second: Moves) -> Moves:
    """Every move of one set together with every move of the other."""
    pairs = np.divmod(np.arange(count(first) * count(second)), count(second))
    one, other = like(pairs, next(iter(first.values())))
    return {name: value[:, one] for name, value in first.items()} | {
        name: value[:, other] for name, value in second.items()
    }


def block_moves(scenario: Scenario, seen: Observation) -> Moves:
    """Every interval with every block size."""
    intervals, sizes = (
        like([range(len(each))], seen.slot) for each in (scenario.ledger.intervals, scenario.ledger.block_sizes)
    )
    return crossed({"interval": intervals}, {"block_size": sizes})


def server_moves(scenario: Scenario, seen: Observation, best: Decision, turn: int = 0) -> Moves:
    """One cell, or the whole batch, goes to another live server. Of many cells, each turn tries the next heaviest."""
    server, xp = best.server, array_namespace(best.server)
    (batch, cells), (targets, open_to) = server.shape, _targets(scenario, seen)
    moved = like([[[True] * cells]], server)
    if scenario.cells.server_choice != "batch":
        moved = _heaviest(seen.new_cycles, MOST_SERVER_MOVES // len(targets), turn)
    allowed = moved[:, :, None, :] & open_to[:, None, :, None]
    moves = {"server": xp.where(allowed, targets, server[:, None, None]).reshape(batch, -1, cells)}
    if width := best.task_server.shape[1]:
        cell = seen.task_cell[like(range(batch), server)[:, None], new_rows(seen, width)]
        follows = (moved[..., None] & (cell[:, None] == like(range(cells), server)[:, None])[:, None]).any(axis=2)
        allowed = follows[:, :, None, :] & open_to[:, None, :, None]
        moves["task_server"] = xp.where(allowed, targets, best.task_server[:, None, None]).reshape(batch, -1, width)
    return moves


def task_moves(scenario: Scenario, seen: Observation, best: Decision, turn: int = 0) -> Moves:
    """One task goes to another live server. Each turn tries the next heaviest."""
    (batch, width), (targets, open_to) = best.task_server.shape, _targets(scenario, seen)
    rows = like(range(batch), targets)[:, None], new_rows(seen, width)
    cycles = seen.task_cycles[rows] * (seen.task_stage[rows] == Stage.NEW)
    allowed = _heaviest(cycles, MOST_TASK_MOVES // len(targets), turn)[:, :, None, :] & open_to[:, None, :, None]
    moved = array_namespace(targets).where(allowed, targets, best.task_server[:, None, None])
    return {"task_server": moved.reshape(batch, -1, width)}


def _targets(scenario: Scenario, seen: Observation) -> tuple[Array, Array]:
    """[T,1]: the servers, and the cell's own CPU if it has one. And [B,T]: which of them can take tasks."""
    if not scenario.cells.speed:
        return like(range(len(scenario.servers)), seen.slot)[:, None], seen.alive
    open_to = array_namespace(seen.alive).concat([seen.alive, seen.slot[:, None] >= 0], axis=1)
    return like([*range(len(scenario.servers)), LOCAL], seen.slot)[:, None], open_to


def _heaviest(cycles: Array, most: int, turn: int) -> Array:
    """[B,tried,N] from [B,N]: each try marks one of the N."""
    count = cycles.shape[1]
    tried = min(count, max(most, 1))
    ranks = like((turn * tried + np.arange(tried)) % count, cycles)
    chosen = array_namespace(cycles).argsort(-cycles, axis=1, stable=True)[:, ranks]
    return chosen[:, :, None] == like(range(count), cycles)


def validator_moves(scenario: Scenario, seen: Observation) -> Moves:
    """All sets where they are few. Otherwise the pending one, and a well-linked one grown from each edge server."""
    if comb(len(scenario.edges), scenario.seats) <= MOST_SETS:
        sets = like(validator_sets(scenario)[None], seen.alive)
    else:
        sets = array_namespace(seen.alive).concat(
            [seen.pending_validators[:, None], _grown_sets(scenario, seen)], axis=1
        )
    return {"validators": seat(scenario, seen.alive[:, None], sets)}


def seat(scenario: Scenario, alive: Array, preference: Array) -> Array:
    """Seat the edge servers with the highest preference, from 0 to 1. A dead one is seated only for want of others."""
    xp, merit = array_namespace(alive), 4.0 * like(_is_edge(scenario), alive) + 2.0 * alive + preference
    rank = xp.argsort(xp.argsort(-merit, axis=-1, stable=True), axis=-1)
    return rank < scenario.seats


def _is_edge(scenario: Scenario) -> NDArray[np.bool_]:
    return np.array([server.tier == "edge" for server in scenario.servers])


def _grown_sets(scenario: Scenario, seen: Observation) -> Array:
    """Each set takes in turn the live edge server that a block would cross to soonest, summed over its members."""
    xp, bit_s, edges = array_namespace(seen.alive), 1 / seen.link_bps, scenario.edges[:MOST_SETS]
    rows, servers = like(range(len(bit_s)), bit_s)[:, None], like(range(len(scenario.servers)), bit_s)
    barred = ~(seen.alive & like(_is_edge(scenario), bit_s))[:, None]
    joiner = like([edges] * len(bit_s), bit_s)
    members, cost = joiner[..., None] == servers, bit_s[rows, joiner]
    for _ in range(scenario.seats - 1):
        joiner = xp.where(members | barred, xp.inf, cost).argmin(axis=2)
        members, cost = members | (joiner[..., None] == servers), cost + bit_s[rows, joiner]
    return members
