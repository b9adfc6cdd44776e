"""Adversaries, checks and evidence in the twin: small cases worked out by hand, and properties over many seeds."""

from dataclasses import fields, replace

import numpy as np
import pytest

from edgeledger.controller.cells import problem
from edgeledger.controller.cells.spaces import Observation
from edgeledger.experiment import load_scenario
from edgeledger.experiment.results.incidents import fault_entries, trust_figures
from edgeledger.model.adversaries import Conduct
from edgeledger.model.checking import REDO_WINDOW
from edgeledger.model.faults import draw_faults
from edgeledger.scenario.schema.code import TaskFunction
from edgeledger.scenario.world import FAILED, LATE, ON_TIME
from tests.cells.playing import Fixed, assert_same, episode_of, has, play
from tests.devices import plays as devices


@pytest.fixture
def one_task(tmp_path):
    """At 0 s. An upload and an execution take 0.1 s each, nothing else takes time, and blocks are 0.5 s apart."""
    (tmp_path / "task.csv").write_text("t\n0\n")

    def scenario(faults, *overrides, servers=4, audit=1):
        named = ", ".join(f"{{name: s{index}, speed: 10 GHz}}" for index in range(servers))
        return load_scenario(
            "factory",
            [
                *(f"servers=[{named}]", "cells.count=1", "duration=3 s", "drain=30 s", "links.delay=0 s"),
                f"workload.trace={{file: {tmp_path / 'task.csv'}, time: {{column: t, unit: s}}}}",
                *("workload.size=1 Mbit", "workload.cycles=1 Gcycle", "workload.deadline=1 s"),
                "radio.gain={near: 1.023e-8, far: 1.023e-8}",
                "ledger={validators: 1, intervals: [0.5 s], signature_cycles: 0 cycle, mac_cycles: 0 cycle}",
                *(f"ledger.audit_share={audit}", f"faults=[{faults}]", *overrides),
            ],
        )

    return scenario


class InTurn(Fixed):
    """Each cell moves on to the next server in every slot."""

    def __init__(self, scenario):
        super().__init__(scenario, block_size=2)
        self.servers = len(scenario.servers)

    def decide(self, observation):
        decision = super().decide(observation)
        return replace(decision, server=(2 * decision.server + observation.slot[:, None]) % self.servers)


def with_fault(scenario, fault):
    return scenario.replace(faults=scenario.faults + load_scenario("trust", [f"faults=[{fault}]"]).faults)


def on_s1(scenario, seed=0):
    """The episode, the rewards of its steps and its last observation."""
    seen = []
    (episode,), (rewards,) = play(scenario, Fixed(scenario, [1]), [seed], watch=lambda each, _: seen.append(each))
    return episode, rewards, seen[-1]


def row(episode):
    tasks = episode.tasks
    return tasks["outcome"][0], pytest.approx(tasks["latency_s"][0], nan_ok=True), tasks["server"][0]


CHEAT = "{at: 0 s, cheat: s1}"


def test_an_unchecked_forgery_is_a_failure_that_no_cell_sees(one_task):
    episode, rewards, seen = on_s1(one_task(CHEAT, audit=0))
    assert row(episode) == (FAILED, np.nan, 1)
    assert episode.tasks["forged"][0] and episode.tasks["block"][0] == 1 and episode.trust.forgers == {0: {1}}
    assert rewards.sum() == episode.slots["reward"].sum() == -2
    assert not seen.mismatched.any() and (seen.reputation == 0.5).all()


def test_a_check_that_passes_takes_a_cpu_and_calls_for_a_block_of_evidence(one_task):
    episode, _, seen = on_s1(one_task(""))
    assert row(episode) == (ON_TIME, 0.2, 1)
    assert trust_figures(episode)["checking_share"] == 0.5 and episode.slots["busy_s"].sum() == pytest.approx(0.2)
    assert seen.checked.tolist() == [[0, 1, 0, 0]]
    assert episode.blocks["records"].tolist() == [1, 0] and episode.blocks["committed_s"] == pytest.approx([0.2, 1.0])


@pytest.mark.parametrize(("exact", "compare", "checks"), [(True, None, 1), (False, "close", 1), (False, None, 0)])
def test_a_function_is_checked_if_its_results_can_be_compared(one_task, exact, compare, checks):
    scenario, function = one_task(""), TaskFunction(file="work.py", name="work", exact=exact, compare=compare)
    episode, _, _ = on_s1(scenario.replace(workload=scenario.workload.replace(function=function)))
    assert episode.trust.checks == checks


def test_two_mismatches_convict_a_cheat_and_its_task_is_redone(one_task):
    """Final at 0.2 s, checked until 0.4 s and 0.6 s, convicted at 0.7 s, redone by 0.9 s and final again at 1.2 s."""
    scenario = one_task(CHEAT)
    episode, rewards, seen = on_s1(scenario)
    assert row(episode) == (LATE, 1.2, 0)
    assert episode.trust.convictions == [(pytest.approx(0.7), 1, "cheating")]
    assert episode.trust.superseded == {0: (ON_TIME, pytest.approx(0.2))}
    assert list(trust_figures(episode).values()) == [0, 1, 3, 1, 0.6]  # The redone result is checked too.
    assert episode.tasks["energy_j"][0] == pytest.approx(2 * 0.1 * 0.1)
    assert rewards.sum() == -2
    assert (seen.convicted[0, 1], seen.alive[0, 1], seen.reputation[0, 1], seen.mismatched[0, 1]) == (True, False, 0, 1)
    [fault] = fault_entries(scenario, episode)["faults"]
    assert fault["detected_after_s"] == fault["convicted_after_s"] == pytest.approx(0.7)


@pytest.mark.parametrize("duration_s", [5, 30])
def test_a_convicts_results_are_redone_a_few_to_a_block_and_the_rest_in_the_drain(one_task, tmp_path, duration_s):
    """Only the last of 21 tasks is checked. Those before it have all been forged by then."""
    (tmp_path / "task.csv").write_text("t\n" + "".join(f"{task / 10}\n" for task in range(20)) + "4\n")
    scenario = one_task(CHEAT, f"duration={duration_s} s", audit=0)

    class ChecksLate(Fixed):
        def decide(self, observation):
            share = float(4 <= observation.slot[0] * scenario.slot < 5)
            return replace(super().decide(observation), audit=np.full((1, 4), share))

    episode = episode_of(scenario, ChecksLate(scenario, [1]), 0)
    assert episode.trust.forged_redone == 21 and not episode.tasks["forged"].any()
    blocks, per_block = np.unique(episode.tasks["block"], return_counts=True)
    if duration_s == 30:
        assert per_block.max() == REDO_WINDOW and set(episode.tasks["server"]) == {0, 2}
        assert episode.tasks["block"][-1] == blocks[0], "the newest is first"
    else:
        assert per_block.max() > REDO_WINDOW and set(episode.tasks["server"]) == {0, 2, 3}


def test_a_forgery_that_is_redone_in_time_is_paid(one_task):
    episode, rewards, _ = on_s1(one_task(CHEAT, "workload.deadline=2 s"))
    assert row(episode) == (ON_TIME, 1.2, 0)
    assert rewards.sum() == pytest.approx(1 - 1.2 / 4) == episode.slots["reward"].sum()


def test_with_two_servers_a_trial_replaces_a_forgery_and_convicts_no_one(one_task):
    """The check ends at 0.4 s and the trial at 0.6 s, in time for the block at 0.7 s."""
    episode, _, seen = on_s1(one_task(CHEAT, servers=2))
    assert row(episode) == (ON_TIME, 0.7, 0)
    assert not episode.trust.convictions and seen.mismatched[0, 1] == 1


def test_a_false_accuser_costs_one_more_check(one_task):
    scenario = one_task("{at: 0 s, accuse: s2}")
    results = [on_s1(scenario, seed) for seed in range(12)]
    assert {(each.trust.checks, each.trust.disputed) for each, *_ in results} == {(1, 0), (2, 1)}
    assert all(row(each) == (ON_TIME, 0.2, 1) and not seen.mismatched.any() for each, _, seen in results)


def test_a_colluder_that_is_asked_first_clears_a_forgery(one_task):
    scenario = one_task(f"{CHEAT}, {{at: 0 s, collude: [s1, s2]}}", servers=7)
    episodes = [on_s1(scenario, seed)[0] for seed in range(24)]
    endings = {(each.trust.checks, bool(each.tasks["forged"][0]), len(each.trust.convictions)) for each in episodes}
    assert endings == {(1, True, 0), (3 + 1, False, 1), (4 + 1, False, 1)}  # With that of the redone result.


def test_more_colluding_accusers_than_are_tolerated_do_convict_an_honest_server(one_task):
    ring = "{at: 0 s, collude: [s0, s2]}, {at: 0 s, accuse: s0}, {at: 0 s, accuse: s2}"
    episode, *_ = on_s1(one_task(ring, servers=3))
    assert [server for _, server, _ in episode.trust.convictions] == [1]
    assert row(episode) == (ON_TIME, 0.2, 1) and not episode.trust.superseded  # Redone, with the same result.


def test_a_dropped_order_is_missed_at_the_first_probe_that_finds_it_overdue(one_task):
    """It arrives at 0.1 s, and is overdue after 0.6 s. The probe at 1 s sends it elsewhere."""
    episode, _, seen = on_s1(one_task("{at: 0 s, flaky: s1}", audit=0))
    assert row(episode) == (LATE, 1.2, 0)
    assert seen.unanswered.tolist() == [[0, 1, 0, 0]] and episode.slots["busy_s"][:, 1].sum() == 0


def test_a_check_that_gets_no_answer_goes_to_another_server_after_five_seconds(one_task):
    asleep = "{at: 0.25 s, pause: s2}"
    scenario = one_task(asleep, "duration=8 s", servers=3)
    episodes = [on_s1(scenario, seed)[0] for seed in range(8)]
    assert {each.trust.checks for each in episodes} == {1, 2}
    assert all(each.blocks["committed_s"][-1] == pytest.approx(6 if each.trust.checks > 1 else 1) for each in episodes)


def test_a_liar_misreports_its_queue_but_not_the_service_that_cells_measure():
    def watched(faults):
        scenario, seen = load_scenario("trust", ["duration=8 s", f"faults={faults}"]), []
        play(scenario, Fixed(scenario, [0, 0, 1, 2]), watch=lambda each, _: seen.append(each))
        return seen[-1]

    honest, lying = watched("[]"), watched("[{at: 0 s, lie: edge-1}]")
    assert honest.queue_tasks[0, 0] > 20 and honest.speed_hz[0, 0] == 8e9
    assert (lying.queue_tasks[0, 0], lying.queue_cycles[0, 0], lying.speed_hz[0, 0]) == (0, 0, 16e9)
    assert lying.service_hz[0, 0] == honest.service_hz[0, 0] < 1e9


@pytest.mark.parametrize("behaviour", ["silent", "invalid", "equivocate"])
def test_a_byzantine_validator_costs_its_turn_or_its_seat(behaviour):
    fault = f"faults=[{{at: 0 s, byzantine: edge-2, behaviour: {behaviour}}}]"
    scenario = load_scenario("trust", ["duration=12 s", fault])
    episode = episode_of(scenario, Fixed(scenario, block_size=4))
    blocks = {name: column[episode.blocks["proposed_s"] < 12] for name, column in episode.blocks.items()}
    assert not has(episode, "failed").any()
    if behaviour == "equivocate":
        assert [each[1:] for each in episode.trust.convictions] == [(1, "equivocation")]
        assert blocks["validators"][0, 1] and not blocks["validators"][-1, 1]
    else:
        assert 1 not in blocks["proposer"] and blocks["view"].max() == 1 and not episode.trust.convictions


def test_a_decisions_audit_sets_each_servers_share_in_a_scenario_without_checks():
    scenario, seen = load_scenario("trust", ["duration=15 s", "faults=[]", "ledger.audit_share=0"]), []
    policy = Fixed(scenario, [0, 0, 1, 1], block_size=4)
    policy.decision = replace(policy.decision, server=np.array([[6, 6, 5, 5]]), audit=np.eye(7)[6:] / 2)
    episode = episode_of(
        scenario.replace(workload=scenario.workload.replace(rate=3.0)), policy, watch=lambda s, _: seen.append(s)
    )
    assert episode.trust.checks == pytest.approx((episode.tasks["server"] == 6).sum() / 2, rel=0.3)
    assert seen[-1].checked[0].nonzero()[0].tolist() == [6]
    assert episode.trust.reputation[-1, 6] > 0.85 and (episode.trust.reputation[:, :6] == 0.5).all()


def test_the_twin_forges_the_tasks_that_a_live_server_would():
    scenario = load_scenario(
        "trust", ["duration=10 s", "ledger.audit_share=0", "faults=[{at: 0 s, cheat: edge-1, share: 0.3}]"]
    )
    tasks = episode_of(scenario, InTurn(scenario), seed=5).tasks
    conduct = Conduct(draw_faults(scenario, 5), 5, server=0)
    expected = [server == 0 and conduct.forgery(task, 0, 1.0) == 0 for task, server in enumerate(tasks["server"])]
    in_time = tasks["created_s"] < 8
    assert tasks["forged"][in_time].any() and (tasks["forged"] == expected)[in_time].all()


def test_a_fault_that_is_drawn_after_the_end_has_no_entry():
    scenario = load_scenario("trust", ["duration=3 s"])
    entries = fault_entries(scenario, episode_of(scenario, InTurn(scenario)))["faults"]
    assert "collude" in [each["kind"] for each in entries] and all(each["for_s"] > 0 for each in entries)


def test_each_episode_of_a_batch_has_its_own_faults():
    crash = "{at: {uniform: [1 s, 9 s]}, for: 2 s, kill: {choice: any}}"
    scenario = with_fault(load_scenario("trust", ["duration=30 s"]), crash)
    together, _ = play(scenario, InTurn(scenario), range(4))
    assert len({tuple(each.trust.faults) for each in together}) == 4
    for seed, episode in enumerate(together):
        assert_same(episode, episode_of(scenario, InTurn(scenario), seed))


def test_observations_and_decisions_do_not_depend_on_a_truth_that_no_cell_has_seen():
    def watched(faults):
        scenario, seen = load_scenario("trust", ["duration=6 s", "ledger.audit_share=0", f"faults={faults}"]), []
        (episode,), _ = play(scenario, "greedy", watch=lambda each, _: seen.append(each))
        return episode, [[getattr(each, field.name) for field in fields(Observation)] for each in seen]

    _, honest = watched("[]")
    episode, cheated = watched(
        "[{at: 0 s, cheat: edge-7}, {at: 0 s, collude: [edge-7, edge-1]}, {at: 0 s, accuse: edge-1}]"
    )
    assert episode.tasks["forged"].sum() > 10
    np.testing.assert_equal(cheated, honest)


RING = "{choice: any, label: a}", "{choice: any, label: b}"
WORST_RING = ", ".join(
    [
        f"{{at: 0 s, collude: [{', '.join(RING)}]}}",
        *(f"{{at: 0 s, accuse: {each}}}" for each in RING),
        *(f"{{at: {{uniform: [0 s, 30 s]}}, cheat: {each}, share: 0.2}}" for each in RING),
    ]
)


def test_no_honest_server_is_convicted_or_charged_with_a_mismatch_within_the_tolerated_number():
    scenario = load_scenario("trust", ["duration=20 s", "ledger.audit_share=0.25", f"faults=[{WORST_RING}]"])
    seen = []
    episodes, _ = play(scenario, InTurn(scenario), range(150), watch=lambda each, _: seen.append(each.mismatched))
    for episode, mismatched in zip(episodes, seen[-1], strict=True):
        accused = {server for _, server, _ in episode.trust.convictions} | set(mismatched.nonzero()[0])
        assert accused <= set(episode.trust.faults[0].nodes)
    assert sum(len(each.trust.convictions) for each in episodes) > 100
    assert all(each.trust.disputed for each in episodes)


@pytest.mark.parametrize("seed", range(16))
def test_each_task_has_one_outcome_and_is_paid_once(seed):
    draw = np.random.default_rng(seed).choice
    crash = f"{{at: {{uniform: [2 s, 15 s]}}, for: 3 s, {draw(['kill', 'pause'])}: {draw(['edge-3', 'cell-2'])}}}"
    scenario = load_scenario(
        "trust",
        [
            *("duration=30 s", "faults.0.at=3 s", f"ledger.audit_share={draw([0.05, 0.3, 1])}"),
            *(f"servers.*.buffer={draw([4, 100])}", f"ledger.consensus={draw(['pbft', 'hotstuff', 'pos'])}"),
            *(f"workload.arrivals={draw(['slot', 'continuous'])}", f"workload.result_size={draw(['null', '50 kbit'])}"),
            *("reward.energy_cost=3", f"drain={draw([1, 200])} s"),
        ],
    )
    scenario = with_fault(scenario, crash)
    twin = problem.environment(scenario, "twin", [seed])
    rule = InTurn(scenario)
    for _ in range(scenario.slots):
        twin.step(rule.decide(twin.observe()))
    [episode] = twin.finish()
    tasks, state = episode.tasks, twin._episodes.state
    assert np.array_equal(np.isfinite(tasks["latency_s"]), tasks["outcome"] <= LATE)
    assert (tasks["outcome"][tasks["forged"]] == FAILED).all()
    assert state.rewards.sum() == pytest.approx(episode.slots["reward"].sum())
    if scenario.drain == 200:
        assert state.progress["errands"] == 0 and not state.cells["open_tasks"].any()


def test_a_split_task_is_forged_by_any_part_and_put_right_by_a_conviction():
    def played(share):
        scenario = devices.mobile("duration=12 s", "drain=200 s", f"ledger.audit_share={share}")
        scenario = devices.mobile(
            *("duration=12 s", "drain=200 s", f"ledger.audit_share={share}"),
            f"faults=[{{at: 0 s, cheat: {scenario.servers[0].name}}}]",
        )
        environment, steps = devices.played(scenario, "twin")
        [episode] = environment.finish()
        assert steps.sum() == pytest.approx(episode.slots["reward"].sum())
        return episode

    unchecked, checked = played(0), played(1)
    tasks = unchecked.tasks
    assert tasks["forged"].any() and np.array_equal(tasks["forged"], tasks["server"] == 0)
    assert (tasks["reward"][tasks["forged"]] < 0).all()
    assert checked.trust.forged_redone > checked.tasks["forged"].sum()


def test_a_forged_step_is_redone_and_then_the_step_that_used_its_result(one_task):
    steps = "[{name: a, cycles: 1 Gcycle, output: 1 Mbit}, {name: b, cycles: 1 Gcycle, after: [a]}]"
    scenario = one_task(
        CHEAT,
        *("workload.trace=null", "workload.burst=null", "workload.rate=1/s", "duration=2 s"),
        f"workload.classes=[{{name: chain, graph: {{steps: {steps}}}}}]",
    )
    policy = Fixed(scenario, [1])
    policy.decision = replace(policy.decision, task_server=np.tile([1, 2], (1, 8)))
    episode = next(each for seed in range(20) if len((each := episode_of(scenario, policy, seed)).tasks["cell"]) == 1)
    steps = episode.steps
    assert not episode.tasks["forged"][0] and episode.trust.forged_redone == 1
    assert steps["server"].tolist() == [0, 2] and steps["attempts"].tolist() == [2, 2]
    assert steps["final_s"][0] < steps["started_s"][1] < steps["final_s"][1]
    assert episode.tasks["created_s"][0] + episode.tasks["latency_s"][0] == pytest.approx(steps["final_s"][1])


@pytest.mark.parametrize("seed", range(4))
def test_checks_of_steps_cross_a_network_and_every_errand_ends(seed):
    def played(share):
        faults = (
            "[{at: 2 s, cheat: edge-1, share: 0.5}, {at: 0 s, flaky: edge-2, share: 0.2}, {at: 0 s, accuse: edge-3}]"
        )
        overrides = ["duration=8 s", "drain=300 s", f"ledger.audit_share={share}", f"faults={faults}"]
        scenario = load_scenario("continuum", overrides)
        twin, policy = problem.environment(scenario, "twin", [seed]), InTurn(scenario)
        for _ in range(scenario.slots):
            twin.step(policy.decide(twin.observe()))
        [episode], state = twin.finish(), twin._episodes.state
        assert state.progress["errands"] == 0 and not state.cells["open_tasks"].any()
        assert state.rewards.sum() == pytest.approx(episode.slots["reward"].sum())
        return episode

    unchecked, checked = played(0), played(0.5)
    assert unchecked.tasks["forged"].any() and not checked.tasks["forged"].any()
    assert [server for _, server, _ in checked.trust.convictions] == [0]
    assert checked.links["bits"].sum() > unchecked.links["bits"].sum()
