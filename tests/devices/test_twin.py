import numpy as np
import pytest

from edgeledger.controller.devices.twin import DevicesTwin
from tests.devices.plays import Always, episode, mobile, outcomes, played, standing

HOP_S = 0.005
NEAR_FIRST = [(273, 253)]
"""100 m from the first server, where full power carries 13.89 Mbit/s."""
MOSTLY_OFFLOADED = Always([0.1, 0.9, 0, 0, 0], [1.5, 0, 0, 0])


def test_a_lone_task_takes_the_sum_of_its_steps():
    result = episode(standing(NEAR_FIRST), "twin", MOSTLY_OFFLOADED)
    block_bits = 0.1 * 1.8e6 + 16e3
    tasks = result.tasks
    assert tasks["dispatch_s"] == pytest.approx(2 * HOP_S)
    assert tasks["upload_s"] == pytest.approx(1.8e6 / 13892159.565635553 + HOP_S)
    assert tasks["execute_s"] == pytest.approx(0.9e9 / 4e9)
    # Result, record, proposal, prepare, commit and block each take a hop.
    assert tasks["finality_s"] == pytest.approx(block_bits / 1e7 + 500 * block_bits / 4e9 + 6 * HOP_S)
    assert result.blocks["records"][:2].tolist() == [1, 1]  # The local part, and then the offloaded one.


def test_with_instant_messages_the_twin_is_the_closed_form():
    scenario = standing(NEAR_FIRST, "links.delay=0 s", "ledger.header_size=0 bit", "devices.verifiers=3")
    paper, twin = (episode(scenario, model, MOSTLY_OFFLOADED).tasks for model in ("paper", "twin"))
    for name in ("latency_s", "energy_j", "privacy", "tokens", "reward"):
        assert twin[name] == pytest.approx(paper[name], rel=1e-9), name


def test_records_that_wait_share_a_block_up_to_its_limits():
    limits = "drain=10 s", "ledger.record_size=900 kbit", "ledger.block_sizes=[200 kbit]"
    roomy, few, small = (episode(mobile("duration=5 s", limit), "twin").blocks for limit in limits)
    assert roomy["records"].max() > 2 == few["records"].max()
    assert small["records"].mean() < roomy["records"].mean()
    assert (np.diff(roomy["proposed_s"]) > 3 * HOP_S).all()


def test_blocks_keep_their_interval():
    blocks = episode(mobile("duration=5 s", "ledger.intervals=[300 ms]"), "twin").blocks
    assert np.diff(blocks["proposed_s"]).min() == pytest.approx(0.3)


def test_work_left_on_a_device_delays_its_next_task():
    environment, _ = played(standing(NEAR_FIRST, "workload.size=5 Mbit", "duration=2 s"), "twin")
    assert environment.finish()[0].tasks["queue_s"] == pytest.approx([0, 0.25])


def test_a_slow_upload_holds_its_link_and_the_device_sees_it():
    scenario, faint = standing(NEAR_FIRST), Always([0.5, 0.5, 0, 0, 0], [0.01, 0, 0, 0])
    environment = DevicesTwin(scenario, [0])
    environment.step(faint.decide(environment.observe()))
    backlog_s = environment.observe().backlog_s[0, 0]
    environment.step(faint.decide(environment.observe()))
    first_s, second_s = environment.finish()[0].tasks["upload_s"]
    assert backlog_s == pytest.approx([0, first_s + HOP_S - 1, 0, 0, 0])
    assert second_s - first_s == pytest.approx(first_s - HOP_S - 1)


def test_a_slowed_server_takes_longer_until_it_recovers():
    slowed = "faults=[{at: 1 s, slow: edge-1, factor: 0.5, for: 1 s}]"
    tasks = episode(standing(NEAR_FIRST, slowed), "twin", MOSTLY_OFFLOADED).tasks
    assert tasks["execute_s"] == pytest.approx([0.225, 0.45, 0.225, 0.225])


def test_a_killed_servers_parts_move_and_its_turns_time_out():
    killed = "faults=[{at: 1.2 s, kill: edge-1, for: 4 s}]"
    scenario = standing(NEAR_FIRST, "duration=10 s", "ledger.consensus=pbft", killed)
    environment, _ = played(scenario, "twin", MOSTLY_OFFLOADED)
    result = environment.finish()[0]
    tasks, blocks = result.tasks, result.blocks
    assert outcomes(tasks) == {"on_time", "late"}
    assert blocks["records"].sum() == 20
    unpaid_j = tasks["energy_j"] - tasks["tokens"] / 0.1
    assert (tasks["upload_s"][1:6] > 0.5).all() and (unpaid_j[1:6] > unpaid_j[0] + 0.8).all()
    assert unpaid_j[1] > unpaid_j[2] + 3  # The task that was running at the kill.
    assert tasks["latency_s"][-1] == pytest.approx(tasks["latency_s"][0])
    down = (blocks["proposed_s"] > 1.2) & (blocks["proposed_s"] < 5.2)
    assert 0 not in blocks["proposer"][down] and blocks["view"][down].max() == 1
    assert environment.stakes.sum() - 100 == pytest.approx(tasks["tokens"].sum())


def test_the_chain_waits_for_a_quorum():
    faults = "faults=[{at: 0.9 s, kill: edge-3, for: 2 s}, {at: 0.9 s, kill: edge-4, for: 2 s}]"
    result = episode(standing(NEAR_FIRST, faults), "twin")
    assert not ((result.blocks["committed_s"] > 0.9) & (result.blocks["committed_s"] < 2.9)).any()
    assert "failed" not in outcomes(result.tasks)


def test_tasks_wait_for_the_drain_while_every_server_is_down():
    faults = ", ".join(f"{{at: 2 s, kill: edge-{number}}}" for number in range(1, 5))
    tasks = episode(standing(NEAR_FIRST, f"faults=[{faults}]"), "twin", MOSTLY_OFFLOADED).tasks
    assert (tasks["created_s"] + tasks["latency_s"] > 4).tolist() == [False, False, True, True]
    assert (tasks["reward"][2:] == -1).all()


def test_a_block_too_small_for_a_record_still_takes_one():
    result = episode(standing(NEAR_FIRST, "ledger.block_sizes=[10 kbit]"), "twin", MOSTLY_OFFLOADED)
    assert set(result.blocks["records"]) == {1}
