import numpy as np
import pytest

from edgeledger.controller.cells.spaces import Stage
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.model.timeouts import slowest_link_bps, view_slack_s
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import uplink_bps
from edgeledger.twin.episodes import Episodes
from edgeledger.twin.links import uniform
from tests.cells.playing import Fixed, episode_of, factory, has, play

EVEN_LINKS = "links.rates=[50 Mbit/s]"
CALM = ("workload.burst=null", EVEN_LINKS)


def single_queue(cycles, load, buffer=10_000):
    """One 1 GHz server with a mean service time of 1 s. Slots are so short that arrivals are all but Poisson."""
    scenario = factory(
        f"servers=[{{name: only, speed: 1 GHz, buffer: {buffer}}}]",
        *("ledger.consensus=none", "ledger.validators=1", "cells={count: 1, buffer: 1000}", "workload.burst=null"),
        *(f"workload.rate={load}/s", f"workload.cycles={cycles}", "workload.size=1 bit"),
        *("duration=1000 s", "slot=0.1 s", "drain=100 s", "links.delay=0 s"),
    )
    twin, decision = CellsTwin(scenario, range(100)), Fixed(scenario).decision[np.zeros(100, int)]
    for _ in range(scenario.slots):
        twin.step(decision)
    return twin.finish()


@pytest.mark.full
@pytest.mark.parametrize(
    ("cycles", "second_moment"),
    [("1 Gcycle", 1.0), ("{exponential: 1 Gcycle}", 2.0), ("{uniform: [0.5 Gcycle, 1.5 Gcycle]}", 13 / 12)],
)
def test_waits_follow_pollaczek_khinchine(cycles, second_moment):
    waits_s = np.concatenate([episode.tasks["queue_s"] for episode in single_queue(cycles, load=0.6)])
    assert waits_s.mean() == pytest.approx(0.6 * second_moment / (2 * (1 - 0.6)), rel=0.05)


def test_rejections_follow_the_finite_exponential_queue():
    load, buffer = 1.2, 5
    episodes = single_queue("{exponential: 1 Gcycle}", load, buffer)
    rejected = np.concatenate([has(episode, "rejected") for episode in episodes])
    assert rejected.mean() == pytest.approx((1 - load) * load**buffer / (1 - load ** (buffer + 1)), rel=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_rules_that_every_episode_keeps(seed):
    draw = np.random.default_rng(seed).choice
    kills = [f"{{at: {draw(18) + 0.3} s, kill: edge-{draw(5) + 1}, for: {draw(5) + 1} s}}" for _ in range(draw(4))]
    scenario = factory(
        f"ledger.consensus={draw(['pbft', 'pos', 'none'])}",
        f"ledger.validators={draw(5) + 1}",
        f"cells={{count: {draw(8) + 1}, server_choice: {draw(['batch', 'per_cell'])}, buffer: {draw(['30', 'auto'])}}}",
        f"servers.*.buffer={draw([3, 100])}",
        f"slot={draw([0.25, 1, 2])} s",
        f"faults=[{', '.join(kills)}]",
        "drain=500 s",
    )
    (episode,), (stepped,) = play(scenario, "random", [seed])
    tasks, blocks = episode.tasks, episode.blocks

    np.testing.assert_allclose(stepped[:-1], episode.slots["reward"][:-1], atol=1e-9)
    assert not has(episode, "failed").any()
    assert all(np.nanmin(tasks[name]) >= 0 for name in ("upload_s", "queue_s", "execute_s", "finality_s"))
    for server in range(len(scenario.servers)):
        own = (tasks["server"] == server) & np.isfinite(tasks["execute_s"])
        start_s = sum(tasks[name][own] for name in ("created_s", "dispatch_s", "upload_s", "queue_s"))
        order = np.argsort(start_s)
        assert (np.diff(start_s[order]) >= tasks["execute_s"][own][order][:-1] - 1e-9).all()

    np.testing.assert_array_equal(
        np.bincount(tasks["block"].clip(min=0), minlength=len(blocks["height"]) + 1)[1:], blocks["records"]
    )
    assert all(
        records <= scenario.ledger.capacity(bits)
        for records, bits in zip(blocks["records"], blocks["block_bits"], strict=True)
    )
    assert (np.diff(blocks["proposed_s"]) >= blocks["interval_s"][1:] - 1e-9).all()
    assert (blocks["proposed_s"][1:] >= blocks["committed_s"][:-1]).all()
    assert blocks["validators"][np.arange(len(blocks["height"])), blocks["proposer"]].all()


def test_a_lone_task_takes_what_the_formulas_say():
    scenario = factory(
        *CALM, "cells.count=1", "workload.rate=0.2/s", "ledger.signature_cycles=0 cycle", "ledger.mac_cycles=0 cycle"
    )
    tasks = episode_of(scenario, Fixed(scenario, server=2)).tasks
    assert tasks["created_s"][1] > tasks["created_s"][0]
    assert tasks["dispatch_s"][0] == pytest.approx(0.010)
    assert tasks["upload_s"][0] == pytest.approx(tasks["bits"][0] / uplink_bps(scenario)[0, 2] + 0.005)
    assert tasks["execute_s"][0] == pytest.approx(tasks["cycles"][0] / 25e9)
    # The result, the record, the proposal, prepares, commits and the block: six hops and one padded block.
    assert tasks["finality_s"][0] == pytest.approx(6 * 0.005 + 4e6 / 50e6)


def test_a_change_is_committed_by_the_old_set_and_in_force_from_the_next_block():
    scenario = factory(*CALM)
    blocks = episode_of(scenario, Fixed(scenario, validators=[1, 2, 3, 4], interval=2, block_size=3)).blocks
    assert np.flatnonzero(blocks["validators"][0]).tolist() == [0, 1, 2, 3]
    assert (blocks["interval_s"][0], blocks["block_bits"][0], blocks["records"][0]) == (0.4, 4e6, 0)
    assert not blocks["validators"][1:, 0].any()
    assert set(blocks["interval_s"][1:]) == {0.8} and set(blocks["block_bits"][1:]) == {16e6}
    assert blocks["proposer"][:6].tolist() == [1, 3, 4, 1, 2, 3]


def test_stake_draws_the_proposer():
    scenario = factory(*CALM, "ledger.consensus=pos", "servers.0.stake=5", "duration=100 s")
    episodes = play(scenario, Fixed(scenario, block_size=1), range(20))[0]
    proposers = np.concatenate([episode.blocks["proposer"] for episode in episodes])
    assert np.bincount(proposers) / len(proposers) == pytest.approx([5 / 8, 1 / 8, 1 / 8, 1 / 8], abs=0.02)


def test_a_dead_holder_of_nearly_all_stake_is_tried_ever_more_seldom():
    scenario = factory(*CALM, "ledger.consensus=pos", "servers.0.stake=1e6", "faults=[{at: 0 s, kill: edge-1}]")
    blocks = episode_of(scenario, Fixed(scenario)).blocks
    assert blocks["height"][blocks["view"] > 0][:4].tolist() == [1, 3, 8, 25]


def test_no_holder_of_stake_leads_more_than_eight_blocks_in_a_row():
    scenario = factory(*CALM, "ledger.consensus=pos", "servers.0.stake=1e6")
    blocks = episode_of(scenario, Fixed(scenario)).blocks
    assert blocks["height"][blocks["proposer"] > 0][:2].tolist() == [9, 18]


def test_a_flooding_cell_does_not_hold_up_the_records_of_the_others():
    flood = "workload.rate=[200/s, 1/s, 1/s, 1/s, 1/s]", "workload.size=1 kbit", "workload.cycles=1 Mcycle"
    scenario = factory(*CALM, *flood, "cells.buffer=1000", "duration=10 s")
    tasks = episode_of(scenario, Fixed(scenario)).tasks
    assert np.nanmax(tasks["finality_s"][tasks["cell"] == 0]) > 5
    assert tasks["finality_s"][tasks["cell"] > 0].max() < 1


@pytest.mark.parametrize("consensus", ["pbft", "hotstuff"])
def test_one_far_pair_does_not_halt_a_chain_whose_quorum_is_close(consensus):
    far = "links.pairs=[{between: [edge-1, edge-2], delay: 60 s}]"
    scenario = factory(*CALM, far, f"ledger.consensus={consensus}", "workload.rate=2/s", "duration=15 s")
    episode = episode_of(scenario, Fixed(scenario))
    assert has(episode, "on_time").all() and not episode.blocks["view"].any()


def test_seats_wait_for_a_dead_joiner_while_the_interval_applies():
    scenario = factory(*CALM, "faults=[{at: 0 s, kill: edge-5, for: 5 s}]")
    blocks = episode_of(scenario, Fixed(scenario, validators=[1, 2, 3, 4], interval=2)).blocks
    assert set(blocks["interval_s"][blocks["proposed_s"] > 1]) == {0.8}
    assert 5 < blocks["proposed_s"][blocks["validators"][:, 4]][0] < 7


@pytest.mark.parametrize(("consensus", "messages"), [("pbft", 24), ("hotstuff", 15)])
def test_a_block_of_four_validators_takes_so_many_messages(consensus, messages):
    scenario = factory(*CALM, f"ledger.consensus={consensus}", "duration=3 s")
    blocks = episode_of(scenario, Fixed(scenario)).blocks
    assert set(blocks["messages"]) == {messages}
    assert blocks["message_bytes"] == pytest.approx(3 * 4e6 / 8, rel=0.01)


def test_without_a_ledger_a_task_is_open_until_its_result_is_back():
    results = "workload.size=10 kbit", "workload.cycles=10 Mcycle", "workload.result_size=2 Mbit", "workload.rate=8/s"
    scenario = factory(
        *CALM, *results, "ledger.consensus=none", "cells.buffer=20", "faults=[{at: 15.5 s, kill: cell-1}]"
    )
    episode = episode_of(scenario, Fixed(scenario))
    assert has(episode, "rejected").any()
    assert np.nanmax((episode.tasks["created_s"] + episode.tasks["latency_s"])[episode.tasks["cell"] == 0]) <= 15.5


def test_neighbouring_seeds_lose_unrelated_messages():
    episodes = Episodes(factory("duration=1 s"))
    episodes.reset(range(40))
    salts = episodes.state.progress["salt"].tolist()
    lost = [sum(uniform(3 * salt + 7919 * draw) < 0.3 for draw in range(1000)) for salt in salts]
    assert np.std(lost) == pytest.approx(np.sqrt(1000 * 0.3 * 0.7), rel=0.3)


def test_a_killed_servers_tasks_are_done_elsewhere_and_its_turns_cost_a_timeout():
    scenario = factory(*CALM, "faults=[{at: 5.2 s, kill: edge-1, for: 8 s}]", "drain=60 s")
    alive = []
    episode = episode_of(scenario, Fixed(scenario, block_size=2), watch=lambda seen, _: alive.append(seen.alive[0, 0]))
    tasks, blocks = episode.tasks, episode.blocks
    assert np.flatnonzero(~np.array(alive)).tolist() == list(range(6, 14))
    assert not has(episode, "failed").any()
    done_s = tasks["created_s"] + tasks["latency_s"] - tasks["finality_s"]
    assert not ((tasks["server"] == 0) & (done_s > 5.2) & (done_s < 13.2)).any()
    assert ((tasks["server"] == 0) & (done_s > 13.2)).any()
    crossing_s = 12e6 / slowest_link_bps(scenario)
    timeout_s = view_slack_s(scenario) + crossing_s + 5 * 0.005  # The fifth hop is the vote to change the view.
    assert np.diff(blocks["proposed_s"])[blocks["view"][1:] == 1][-1] == pytest.approx(max(0.4, crossing_s) + timeout_s)


def test_the_chain_halts_without_a_quorum_and_resumes_with_one():
    scenario = factory(
        *CALM, "faults=[{at: 5 s, kill: edge-1, for: 6 s}, {at: 5 s, kill: edge-2, for: 6 s}]", "drain=60 s"
    )
    episode = episode_of(scenario, Fixed(scenario, block_size=2))
    assert not ((episode.blocks["committed_s"] > 5) & (episode.blocks["committed_s"] < 11)).any()
    assert not has(episode, "failed").any()


def test_a_slowed_server_takes_longer_and_says_so():
    scenario, speeds = factory(*CALM, "faults=[{at: 4.5 s, slow: edge-4, factor: 0.5, for: 5 s}]"), []
    tasks = episode_of(scenario, Fixed(scenario), watch=lambda seen, _: speeds.append(seen.speed_hz[0, 3])).tasks
    assert speeds == [30e9] * 5 + [15e9] * 5 + [30e9] * 10
    during = (tasks["server"] == 3) & (tasks["created_s"] >= 5) & (tasks["created_s"] <= 7)
    np.testing.assert_allclose(tasks["execute_s"][during], tasks["cycles"][during] / 15e9)


def test_by_default_the_on_time_rate_holds_at_ten_times_capacity():
    def on_time(rate, buffer="auto"):
        scenario = factory(*CALM, f"workload.rate={rate}/s", f"cells.buffer={buffer}", "duration=60 s")
        return has(episode_of(scenario, Fixed(scenario, interval=0, block_size=3)), "on_time").sum()

    assert on_time(180) >= 0.85 * on_time(18) and on_time(180) > 5 * on_time(180, 1000)


def test_at_ten_times_capacity_backlogs_stay_bounded_and_goodput_holds():
    def overloaded(rate):
        scenario = load_scenario("factory", [*CALM, f"workload.rate={rate}/s", "cells.buffer=200", "duration=200 s"])
        widths = []
        episode = episode_of(
            scenario,
            Fixed(scenario, interval=1, block_size=3),
            watch=lambda seen, _: widths.append((seen.task_stage != Stage.NONE).sum()),
        )
        assert max(widths) <= 5 * 200
        return episode

    mild, heavy = overloaded(25), overloaded(200)
    assert has(heavy, "rejected").mean() > 0.85
    assert np.isfinite(heavy.tasks["latency_s"]).sum() >= 0.95 * np.isfinite(mild.tasks["latency_s"]).sum()
