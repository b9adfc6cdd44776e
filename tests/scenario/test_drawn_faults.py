"""Faults that are drawn from the seed, that come back, or that a user's class decides."""

import numpy as np
import pytest

from edgeledger.ledger.terms import tolerated
from edgeledger.model.adversaries import Conduct
from edgeledger.model.conduct import GUESSES, NO_ONE, RECOMPUTES, VOUCHES
from edgeledger.model.faults import draw_faults, fault_windows
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.world import draw_world


def with_faults(*faults):
    return load_scenario("factory", ["duration=10 s", f"faults=[{', '.join(faults)}]"])


def test_a_fault_comes_back_until_the_last_slot_ends():
    windows = fault_windows(with_faults("{at: 1 s, for: 2 s, every: 4 s, cheat: cloud}"))
    assert [(each.start_s, each.end_s, each.amount) for each in windows] == [(1, 3, 1), (5, 7, 1), (9, 10, 1)]


def test_trust_draws_two_hostile_servers_which_differ_with_the_seed():
    scenario = load_scenario("trust")
    drawn = [draw_faults(scenario, seed) for seed in range(60)]
    assert drawn[7] == draw_faults(scenario, 7)
    for windows in drawn:
        assert {each.kind for each in windows} == {"cheat", "lie", "flaky", "accuse", "byzantine", "collude"}
        assert len({node for each in windows for node in each.nodes}) == tolerated(len(scenario.servers)) == 2
    assert {windows[0].nodes for windows in drawn} == {(server,) for server in range(7)}
    assert len({windows[0].start_s for windows in drawn}) == 60


def test_a_share_strikes_that_many_tasks_and_colluders_tell_one_story():
    cheats = (f"{{at: 0 s, for: 5 s, cheat: edge-{number}, share: 0.3}}" for number in (1, 2, 3))
    accusers = (f"{{at: 0 s, accuse: edge-{number}}}" for number in (1, 3))
    windows = draw_faults(with_faults(*cheats, *accusers, "{at: 0 s, collude: [edge-3, edge-2]}"), 0)
    alone, first, second = (Conduct(windows, 0, server) for server in range(3))
    forged = np.array([[each.forgery(task, 0, 1.0) for task in range(3000)] for each in (alone, first, second)])
    assert (forged != NO_ONE).mean(axis=1) == pytest.approx(0.3, abs=0.03)
    assert np.array_equal(forged[1], forged[2]) and set(forged[2]) == {NO_ONE, 1}
    assert ((forged[0] != NO_ONE) & (forged[1] != NO_ONE)).mean() == pytest.approx(0.09, abs=0.02)
    assert {alone.forgery(task, 0, 5.0) for task in range(50)} == {NO_ONE}
    said = [each.testimony(producer, 0, 0, 1.0) for each, producer in ((alone, 1), (first, 2), (first, 0), (second, 0))]
    assert said == [GUESSES, VOUCHES, RECOMPUTES, 1]


def own(tmp_path, methods):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\nclass Mine:\n" + "".join(f"    {each}\n" for each in methods)
    )
    return with_faults(f"{{at: 2 s, adversary: cloud, code: '{tmp_path / 'mine.py'}:Mine'}}")


def test_a_users_class_becomes_plain_faults_and_is_saved_with_the_scenario(tmp_path):
    forges = "def forges(self, scenario, world, random): return world.cycles > 1.9e9"
    lies = "def lies(self, scenario, world, random): return np.isin(range(scenario.slots), [1, 2, 3, 9])"
    (tmp_path / "run").mkdir()
    save_scenario(own(tmp_path, [forges, lies]), tmp_path / "run")
    (tmp_path / "mine.py").unlink()
    scenario = load_scenario(str(tmp_path / "run/scenario.yaml"))
    windows, cycles = draw_faults(scenario, 3), draw_world(scenario, 3).cycles
    assert [(each.kind, each.start_s, each.end_s) for each in windows] == [
        ("cheat", 2, 10),
        ("lie", 2, 4),
        ("lie", 9, 10),
    ]
    conduct = Conduct(windows, 3, server=5)
    assert [conduct.forgery(task, 0, 2.0) == 5 for task in range(len(cycles))] == (cycles > 1.9e9).tolist()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("def forge(self): pass", "one or more of the methods forges, drops"),
        ("def drops(self, scenario, world, random): return [True]", "drops must return true or false for each of the"),
        ("def lies(self, scenario, world, random): return 1 / 0", "raised ZeroDivisionError"),
    ],
)
def test_a_broken_class_is_named(tmp_path, method, message):
    with pytest.raises(BadInput, match=f"mine.py:Mine: .*{message}"):
        draw_faults(own(tmp_path, [method]), 0)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ("{at: 0 s, cheat: {choice: [edge-1, egde-2]}}", "no node called egde-2; did you mean edge-2"),
        ("{at: 0 s, flaky: {choice: [edge-1, cell-1]}}", "only a server can have this fault"),
        ("{at: 0 s, collude: [edge-1, cell-1]}", "only a server can have this fault"),
        ("{at: 0 s, lie: edge-1, share: 0.5}", "lie takes no share"),
        ("{at: 0 s, adversary: edge-1}", "adversary needs a code"),
        ("{at: 0 s, cheat: edge-1, for: 3 s, every: 2 s}", "a `for` that is shorter than `every`"),
        ("{at: 0 s, cheat: edge-1, for: 1 us, every: 2 us}", "the limit is 10,000 faults"),
        ("{at: {uniform: [0 s, 1 s]}, partition: [edge-1]}", "give partition fixed times"),
        ("{at: 0 s, collude: [{choice: any, label: a}, {choice: any, label: a}]}", "names one draw twice"),
        ("{at: 0 s, lie: {choice: any, label: a}}, {at: 0 s, lie: {choice: [cloud], label: a}}", "the same choice"),
    ],
)
def test_a_mistake_in_a_fault_is_named(faults, message):
    with pytest.raises(BadInput, match=message):
        with_faults(faults)
