"""Networks and varying rates on live nodes, against the twin under the same policy and seed."""

import numpy as np
import pytest

from edgeledger.controller.cells.spaces import Stage
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.experiment.results.links import link_table
from edgeledger.experiment.running.simulate import simulate
from edgeledger.scenario.world import LATE
from tests.live.runs import SEED, light, play_faithfully, slow_enough
from tests.live.test_against_twin import TOLERANCE, ToServers, assert_close
from tests.scenario.networks import COLUMNS, PUBLIC, needs_public_files

pytestmark = pytest.mark.full

SHORT = "duration=4 s", "work_scale=0.0002", "cells.count=2", "workload.size=200 kbit", "workload.cycles=0.1 Gcycle"
DETOUR = "{between: [b, d], rate: 20 Mbit/s, delay: 80 ms}"


def chain(*overrides, rate="4 Mbit/s", more=()):
    """The cells reach a and b, and one link leads from those to c and d."""
    servers = ", ".join(f"{{name: {name}, speed: 5 GHz}}" for name in "abc")
    links = [f"{{between: [{ends}], rate: 50 Mbit/s, delay: 5 ms}}" for ends in ("a, west", "b, west", "c, east")]
    links += [f"{{between: [west, east], rate: {rate}, delay: 20 ms}}", *more]
    network = f"network={{routers: [west, east], links: [{', '.join(links)}], access: {{cell-1: a, cell-2: b}}}}"
    own = f"servers=[{servers}, {{name: d, speed: 5 GHz, at: east}}]", network, "radio.rate=20 Mbit/s"
    return light(*SHORT, *own, "ledger.block_sizes=[0.2 Mbit]", "workload.rate=4/s", *overrides)


def trace(folder, rows):
    (folder / "rates.csv").write_text(rows)
    return f"{{file: {folder}/rates.csv, {COLUMNS}}}"


@pytest.fixture(scope="module")
def testbed():
    with start(chain(), "local") as started:
        yield started


@pytest.fixture
def both(testbed, tmp_path):
    """Every task crosses from west to east. Returns the live result, the twin's episode, and what each policy saw."""

    def play(scenario):
        policies = []

        def attempt(slowed, into):
            policies.append(ToServers((2, 3)))
            return run_live(slowed, testbed, SEED, policies[-1], into)

        live, in_twin = slow_enough(scenario, attempt, tmp_path), ToServers((2, 3))
        (twin,) = simulate(scenario, "twin", in_twin, [SEED])
        assert live.ledger["agree"]
        return live, twin, policies[-1].observations, in_twin.observations

    return play


def eastwards(episode, scenario):
    return link_table(episode, scenario).filter(**{"from": "west", "to": "east"}).row(0, named=True)


def test_tasks_and_results_take_the_times_worked_out_by_hand(both):
    quiet = "ledger.consensus=none", "workload.rate=[1/s, 0/s]", "duration=6 s", "workload.result_size=100 kbit"
    live, twin, *_ = both(chain(*quiet, "links.delay=2 ms"))
    delays_s, seconds_a_bit = 0.002 + 0.005 + 0.02 + 0.005, 1 / 20e6 + 1 / 50e6 + 1 / 4e6 + 1 / 50e6
    for tasks in (live.episode.tasks, twin.tasks):
        assert tasks["upload_s"].min() == pytest.approx(delays_s + 200e3 * seconds_a_bit)
        assert tasks["finality_s"].min() == pytest.approx(delays_s + 100e3 * seconds_a_bit, rel=TOLERANCE)


def test_blocks_and_tasks_share_a_bottleneck(both):
    live, twin, *_ = both(scenario := chain("workload.result_size=50 kbit"))
    assert_close(live.episode, twin, ["upload_s", "finality_s"])
    used, predicted = eastwards(live.episode, scenario), eastwards(twin, scenario)
    assert used["bits"] > 1.3 * live.episode.tasks["bits"].sum()
    assert used["bits"] == pytest.approx(predicted["bits"], rel=2 * TOLERANCE)


def test_a_long_outage_holds_tasks_and_results_and_no_cell_sends_them_again(both, tmp_path):
    rate = trace(tmp_path, "0,4\n1.1,0\n4.5,4\n60,4\n")
    live, twin, seen, predicted = both(chain("ledger.consensus=none", "workload.result_size=50 kbit", rate=rate))
    assert_close(live.episode, twin, ["upload_s"])
    assert live.episode.tasks["upload_s"].max() > 2.5 and live.extras["counts"]["retries"] == 0
    assert live.episode.links["bits"].tolist() == twin.links["bits"].tolist()
    assert max(each.route_backlog_s.max() for each in seen.values()) > 1
    for slot, each in seen.items():
        for name in ("route_bps", "route_delay_s", "link_bps", "link_delay_s", "hop_bps"):
            assert getattr(each, name) == pytest.approx(getattr(predicted[slot], name)), (slot, name)
        for name in ("route_backlog_s", "link_backlog_s", "hop_backlog_s"):
            assert getattr(each, name) == pytest.approx(getattr(predicted[slot], name), abs=0.1), (slot, name)
        assert np.sum(each.task_stage == Stage.UPLOADING) == np.sum(predicted[slot].task_stage == Stage.UPLOADING)


def test_traffic_goes_round_a_cut_and_comes_back(both):
    scenario = chain("faults=[{at: 1.1 s, for: 1.5 s, cut: [west, east]}]", more=[DETOUR])
    live, twin, *_ = both(scenario)
    assert_close(live.episode, twin, ["upload_s"])
    assert live.extras["counts"]["retries"] == 0
    detour = link_table(live.episode, scenario).filter(**{"from": "b", "to": "d"})
    assert 0 < detour["messages"].item() < eastwards(live.episode, scenario)["messages"]


def test_a_radios_outage_and_a_slow_link(both, tmp_path):
    radio = "radio.rate=" + trace(tmp_path, "0,5\n0.9,0\n2.2,2\n60,2\n")
    live, twin, *_ = both(chain(radio, "faults=[{at: 2 s, slow_link: [west, east], factor: 0.7}]"))
    assert_close(live.episode, twin, ["upload_s", "energy_j"])


def test_a_radios_outage_without_a_network(tmp_path):
    radio = "radio.rate=" + trace(tmp_path, "0,5\n0.9,0\n2.2,2\n60,2\n")
    servers = "servers=[{name: edge, count: 4, speed: 5 GHz}]"
    scenario = light(*SHORT, radio, servers, "workload.result_size=100 kbit", "ledger.consensus=none")
    live = play_faithfully(scenario, ToServers(), tmp_path)
    assert_close(live.episode, *simulate(scenario, "twin", ToServers(), [SEED]), ["upload_s", "finality_s"])
    assert not live.episode.links and not (tmp_path / "logs/net-relay.log").exists()


@needs_public_files
def test_a_map_of_sixty_routers(both):
    places = zip("abcd", ("MI-1", "TO", "BA", "CT"), strict=True)
    servers = ", ".join(f"{{name: {name}, speed: 5 GHz, at: {router}}}" for name, router in places)
    network = f"network={{file: {PUBLIC}/Garr201201.gml, default_rate: 100 Mbit/s}}"
    live, twin, *_ = both(light(*SHORT, f"servers=[{servers}]", network, "workload.size=1 Mbit"))
    assert_close(live.episode, twin, ["upload_s"])
    assert (live.episode.tasks["outcome"] <= LATE).all()
    assert np.flatnonzero(live.episode.links["bits"]).tolist() == np.flatnonzero(twin.links["bits"]).tolist()
