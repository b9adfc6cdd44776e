import math
from dataclasses import replace

import numpy as np
from rich.console import Console

from edgeledger.controller.cells.spaces import Decision
from edgeledger.experiment.live.result import Snapshot
from edgeledger.experiment.running.view import live_view, panel
from edgeledger.scenario.loading.load import load_scenario

NOW = Snapshot(
    slot=3,
    time_s=3.0,
    outcomes={"on_time": 1200, "late": 2, "rejected": 0, "failed": 1},
    open_tasks=7,
    queue_tasks=[0, 17, 0, 0, 0, 4],
    server_up=[False, True, True, True, True, True],
    height=5,
    validators=[1, 2, 3, 4],
    interval_s=0.6,
    block_bits=8e6,
    decision=Decision(np.array([[1, 1, 5, 1, 2]]), np.ones((1, 6), bool), None, None),
    reward=-12.5,
    rewards=[],
    latency_s=math.nan,
    throughput_per_s=0.0,
)


def test_the_panel_shows_queues_decisions_and_the_chain_with_names_as_text():
    scenario = load_scenario("factory", ["servers.1.name='[red]x[/blue]'"])
    screen = Console(width=80, record=True)
    screen.print(panel([replace(NOW, decision=None), NOW], scenario, "[/title]"))
    lines = {line.split()[1]: " ".join(line.split()) for line in screen.export_text().splitlines()[:-1]}
    assert "down" in lines["edge-1"]
    assert "validator 17" in lines["[red]x[/blue]"]
    assert "cell 1 2 4" in lines["[red]x[/blue]"]
    assert "height 5, a block of 8 Mbit every 0.6 s" in lines["chain"]
    assert "1,200 on time, 2 late, 0 rejected, 1 failed, 7 open" in lines["tasks"]


def test_off_a_terminal_the_view_is_plain_lines(capsys):
    with live_view(load_scenario("factory"), "title") as watch:
        watch(NOW)
    out, err = capsys.readouterr()
    assert out == ""
    assert err.strip().startswith("3 s of 60  height 5  queues [0, 17, 0, 0, 0, 4]  reward -12.5")
    assert "\x1b" not in err


def test_the_panel_shows_tasks_that_were_placed_singly_and_cells_that_keep_theirs():
    def lines(decision):
        screen = Console(width=80, record=True)
        screen.print(panel([replace(NOW, decision=decision)], load_scenario("factory", ["cells.speed=1 GHz"]), ""))
        return [" ".join(line.strip("│").split()) for line in screen.export_text().splitlines()]

    assert "own CPU cell 2 3" in lines(replace(NOW.decision, server=np.array([[1, -1, -1, 1, 2]])))
    singly = lines(replace(NOW.decision, task_server=np.array([[-1, 2, 2]])))
    assert {"own CPU 1 task", "edge-3 validator 0 2 tasks"} <= set(singly)
