"""Fault-free episodes of both problems, which a change to the twin must not alter by accident.

To record them again after a change that is meant to alter results, run this file with Python.
"""

from pathlib import Path

import numpy as np
import pytest

from edgeledger.controller.problem import problem_of
from edgeledger.experiment import load_scenario
from edgeledger.experiment.running.simulate import simulate

FILE = Path(__file__).with_name("golden.npz")
CELLS = ("factory", "duration=8 s", "cells.server_choice=per_cell", "ledger.intervals=[0.4013 s, 0.6047 s, 1.2011 s]")
DEVICES = ("mobile", "duration=12 s", "devices.mobility.speed=0 m/s", "drain=60 s")
CASES = {
    "cells": CELLS,
    "cells-paper-b": (*CELLS, "reward.objective=paper-b", "cells.server_choice=batch", "servers.*.buffer=30"),
    "cells-pos": (*CELLS, "ledger.consensus=pos", "servers.0.stake=3", "ledger.padding=false"),
    "cells-hotstuff": (*CELLS, "ledger.consensus=hotstuff"),
    "cells-no-ledger": (*CELLS, "ledger.consensus=none", "slot=0.25 s", "links.delay=40 ms"),
    "cells-shedding": (*CELLS, "workload.rate=60/s", "ledger.validators=1", "duration=6 s"),
    "devices-no-ledger": (*DEVICES, "ledger.consensus=none"),
    "devices-one-validator": (*DEVICES, "ledger.consensus=pbft", "ledger.validators=1"),
    "devices-three-validators": (*DEVICES, "ledger.consensus=pbft", "ledger.validators=3"),
    "devices-four-validators": (*DEVICES, "ledger.consensus=pbft"),
}
STAGES = ("dispatch_s", "upload_s", "queue_s", "execute_s", "finality_s", "latency_s")


def played(case):
    name, *overrides = CASES[case]
    scenario = load_scenario(name, overrides)
    [episode] = simulate(scenario, "twin", problem_of(scenario).rule("random", scenario, "twin", [1]), [1])
    columns = [*STAGES, "server", "outcome", "block", *(("energy_j", "tokens") if name == "mobile" else ())]
    return {
        **{f"{case}.{column}": episode.tasks[column] for column in columns},
        **{f"{case}.blocks.{column}": episode.blocks[column] for column in ("proposer", "committed_s", "records")},
        f"{case}.reward": episode.slots["reward"],
    }


@pytest.mark.parametrize("case", CASES)
def test_an_episode_is_as_it_was_recorded(case):
    with np.load(FILE) as golden:
        for name, column in played(case).items():
            np.testing.assert_allclose(column, golden[name], rtol=0, atol=1e-9, err_msg=name)


if __name__ == "__main__":
    np.savez_compressed(FILE, **{name: column for case in CASES for name, column in played(case).items()})
