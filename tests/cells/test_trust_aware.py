from dataclasses import replace

import numpy as np
import pytest

from edgeledger.controller.cells.greedy import Greedy
from edgeledger.controller.cells.trust_aware import TrustAware
from edgeledger.controller.cells.twin import CellsTwin
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import ON_TIME
from tests.cells.playing import assert_same, play


def trust(faults, *overrides):
    return load_scenario("trust", ["duration=20 s", f"faults=[{faults}]", *overrides])


def share_sent(episodes, server, from_s, until_s=np.inf):
    tasks = {name: np.concatenate([each.tasks[name] for each in episodes]) for name in ("server", "created_s")}
    return np.mean(tasks["server"][(tasks["created_s"] >= from_s) & (tasks["created_s"] < until_s)] == server)


def test_among_honest_servers_it_places_tasks_as_greedy_does():
    scenario = trust("", "duration=8 s")
    greedy = Greedy(scenario)

    def watch(seen, decision):
        np.testing.assert_equal(vars(replace(decision, audit=None)), vars(greedy.decide(seen)))

    play(scenario, "trust-aware", [0, 1], watch=watch)


def test_a_liar_gains_little_work_by_lying():
    scenario = trust("{at: 0 s, lie: edge-1}")
    blind, aware = (share_sent(play(scenario, rule, range(3))[0], 0, 5) for rule in ("greedy", "trust-aware"))
    assert aware < 0.16 < blind  # It has 11% of the cycles.


def test_a_flaky_server_is_shunned_and_later_forgiven():
    scenario, unanswered = trust("{at: 0 s, for: 15 s, flaky: edge-7, share: 0.5}", "duration=90 s"), []
    episodes, _ = play(scenario, "trust-aware", [0, 1], watch=lambda seen, _: unanswered.append(seen.unanswered))
    assert unanswered[-1][:, 6].min() > 0
    assert share_sent(episodes, 6, 6, 15) < 0.03
    assert share_sent(episodes, 6, 70) > 0.08


def test_new_and_doubtful_servers_are_checked_more_and_busy_ones_less():
    scenario = trust("")
    seen = replace(CellsTwin(scenario, [0]).observe(), reputation=np.array([[0.99, 0.5, 0.2, 0.5, 0.5, 0.5, 0.5]]))
    idle = TrustAware(scenario).decide(seen).audit[0]
    busy = TrustAware(scenario).decide(replace(seen, queue_cycles=0.5 * seen.speed_hz)).audit[0]
    assert 0 < idle[0] < idle[1] < idle[2] <= 1 and (busy < idle).all()


def test_with_no_load_it_asks_for_all_the_checks_that_it_wants():
    scenario = trust("", "workload.rate=0/s")
    audit = TrustAware(scenario).decide(CellsTwin(scenario, [0]).observe()).audit
    assert audit[0] == pytest.approx([0.1 + 0.3 * 0.5] * 7)


def test_it_asks_for_no_checks_without_a_ledger():
    (episode,), _ = play(trust("", "duration=3 s", "ledger={consensus: none, audit_share: 0}"), "trust-aware")
    assert episode.trust.checks == 0 and (episode.tasks["outcome"] == ON_TIME).any()


def test_it_remembers_nothing_of_an_earlier_episode():
    scenario = trust("{at: 0 s, flaky: edge-7}", "duration=6 s")
    policy = TrustAware(scenario)
    assert_same(play(scenario, policy)[0][0], play(scenario, policy)[0][0])


@pytest.mark.full
def test_it_has_fewer_bad_outcomes_than_greedy_at_any_of_three_shares():
    def bad_share(rule, share):
        episodes, _ = play(load_scenario("trust", [f"ledger.audit_share={share}"]), rule, range(100, 124))
        return np.mean([np.mean(each.tasks["outcome"] != ON_TIME) for each in episodes])

    assert bad_share("trust-aware", 0.1) < min(bad_share("greedy", share) for share in (0, 0.1, 0.3))
