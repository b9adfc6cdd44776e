"""On the host: each episode's drawn faults as the arrays that the kernels take, and its `TrustRecord` afterwards."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeledger.model import conduct
from edgeledger.model.adversaries import misconducts_of
from edgeledger.model.episode import Columns, TrustRecord
from edgeledger.model.faults import FaultWindow, draw_faults
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import LATE, ON_TIME, World
from edgeledger.twin.cpu_backend import CpuBackend
from edgeledger.twin.setup import changes_of
from edgeledger.twin.state import TwinState
from edgeledger.twin.trust_records import CHEATING, EQUIVOCATION, OFFENCES, TRUE_RESULT


def faults_of_each(scenario: Scenario, seeds: Sequence[int], worlds: Sequence[World]) -> list[list[FaultWindow]]:
    if not any(fault.is_drawn for fault in scenario.faults):
        return [draw_faults(scenario, 0)] * len(seeds)
    return [draw_faults(scenario, seed, world) for seed, world in zip(seeds, worlds, strict=True)]


def with_faults(state: TwinState, scenario: Scenario, faults: Sequence[Sequence[FaultWindow]]) -> TwinState:
    """Give each episode its own. The shorter lists are padded with what is never in force."""
    distinct = faults[:1] if faults[0] is faults[-1] else faults
    arrays = zip(*((changes_of(scenario, windows), *misconducts_of(windows)) for windows in distinct), strict=True)
    changes, misconducts, listed = (_stacked(each).repeat(len(faults) // len(distinct), axis=0) for each in arrays)
    state = state._replace(changes=changes, misconducts=misconducts, listed=listed)
    rows, places = np.nonzero(state.misconducts["end_s"] * (state.misconducts["kind"] < conduct.SILENT))
    state.servers["dishonest"][rows, state.misconducts["server"][rows, places]] = True
    return state


def _stacked(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    shape = np.max([array.shape for array in arrays], axis=0).clip(min=1)
    stacked = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for row, array in zip(stacked, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return stacked


def with_room_for_errands(state: TwinState, roomy: TwinState, backend: CpuBackend) -> TwinState:
    """A placed state that has none, with the larger arrays of an empty one on the host that has."""
    for name in ("tasks", "parts"):
        known = backend.fetch(getattr(state, name))
        getattr(roomy, name)[:, : known.shape[1]] = known
    backend.view(state.progress, "most_errands")[...] = int(roomy.progress["most_errands"][0])
    grown = ("tasks", "parts", "cases", "verdicts", "tallies", "evidence")
    return state._replace(**{name: backend.place(getattr(roomy, name)) for name in grown})


def forged_column(state: TwinState, row: int, count: int) -> NDArray[np.bool_]:
    """Whether each of an episode's first tasks is final with a forged result."""
    truths = state.truths[row, :count]
    forged: NDArray[np.bool_] = (truths["forged_parts"] > 0) & truths["was_final"]
    return forged


def trust_record(
    state: TwinState, row: int, faults: list[FaultWindow], tasks: Columns, reputation: NDArray[Any]
) -> TrustRecord:
    servers, progress = state.servers[row], state.progress[row]
    forgers: dict[int, set[int]] = {}
    superseded, redone = {}, 0
    if "forged" in tasks:
        history, truths = state.history[row, : progress["history_used"]], state.truths[row, : len(tasks["forged"])]
        forgeries = history[history["result"] != TRUE_RESULT]
        for task, server in forgeries[tasks["forged"][forgeries["task_id"]]][["task_id", "server"]].tolist():
            forgers.setdefault(task, set()).add(server)
        for task in np.flatnonzero(truths["superseded"]).tolist():
            latency_s = float(truths["first_latency_s"][task])
            superseded[task] = ON_TIME if latency_s <= tasks["deadline_s"][task] else LATE, latency_s
        redone = int(np.sum(truths["forgery_discarded"] & (tasks["outcome"] <= LATE)))
    convictions = [
        (at_s, server, OFFENCES[offence])
        for offence, field in ((CHEATING, "cheat_convicted_s"), (EQUIVOCATION, "equivocation_convicted_s"))
        for server, at_s in enumerate(servers[field].tolist())
        if at_s
    ]
    return TrustRecord(
        faults=faults,
        reputation=reputation,
        convictions=sorted(convictions),
        forgers=forgers,
        superseded=superseded,
        forged_redone=redone,
        checks=int(progress["checks"]),
        disputed=int(progress["disputed"]),
        checking_cycles=float(progress["checking_cycles"]),
        task_cycles=float(progress["working_cycles"]),
    )
