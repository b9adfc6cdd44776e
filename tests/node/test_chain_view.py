"""One lying server does not mislead the controller about the chain."""

import math
import random

import pytest

from edgeledger.controller.service.cells import CellsAdapter
from edgeledger.controller.service.chain_view import ChainView
from edgeledger.controller.service.reports import Reports, is_valid_chain_report, is_valid_server_report
from edgeledger.proto import mesh_pb2 as wire
from tests.live.runs import light
from tests.node.bench import Bench

SCENARIO = light("cells.count=1")
SERVERS = [server.node for server in SCENARIO.servers]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(SCENARIO, "controller", tmp_path_factory.mktemp("keys"))


def honest_reports(genesis, **progress):
    """At height 7, with `edge-1` to propose next and nine records waiting."""
    ones = [1.0] * len(genesis.servers)
    chain = {"height": 7, "settings": genesis.settings.to_wire(), "reputation": [0.6] * len(ones)}
    server = {"link_bps": ones, "link_backlogs_s": ones, "proposer": "edge-1", "mempool_records": 9} | progress
    return Reports(
        slot=5,
        servers={index: wire.ServerReport(last_proposal_s=4.0, **server) for index in range(len(ones))},
        chains={index: wire.ChainReport(**chain) for index in range(len(ones) + 1)},
    )


def tell_a_lie(reports, liar, chance):
    """Each field is false or not, at random, and always well formed."""
    chain, server = reports.chains[liar], reports.servers[liar]
    lies = [
        lambda: setattr(chain, "height", chance.choice([0, 8, 10**9])),
        lambda: setattr(chain, "change_number", 10**12),
        lambda: chain.settings.validators.pop(),
        lambda: chain.convicted.update({chance.choice(SERVERS): "cheating"}),
        lambda: chain.reputation.__setitem__(chance.randrange(len(SERVERS)), chance.random()),
        lambda: setattr(server, "proposer", chance.choice([*SERVERS, "nobody"])),
        lambda: setattr(server, "mempool_records", chance.choice([0, 10**6])),
        lambda: setattr(server, "in_flight_records", chance.choice([0, 10**6])),
        lambda: setattr(server, "last_proposal_s", chance.choice([0.0, 10.0**9])),
    ]
    for lie in chance.sample(lies, chance.randint(1, 3)):
        lie()


def test_no_lie_of_one_server_changes_the_chain_in_an_observation(bench):
    final = ["height", "validators", "interval", "block_size", "alive", "convicted", "reputation", "proposer"]
    truth, chance = CellsAdapter(bench.run, SCENARIO).observe(honest_reports(bench.genesis)), random.Random(0)
    assert (truth.height, truth.mempool, truth.in_flight, truth.reputation[0, 0]) == (7, 9, -1, 0.6)
    for _ in range(300):
        reports, liar = honest_reports(bench.genesis), chance.randrange(len(SERVERS))
        tell_a_lie(reports, liar, chance)
        seen = CellsAdapter(bench.run, SCENARIO).observe(reports)
        # Whether it has sent its own proposal yet, only the proposer can know.
        for name in final if liar == 0 else [*final, "mempool", "in_flight", "since_proposal_s"]:
            assert (getattr(seen, name) == getattr(truth, name)).all(), name
        assert seen.mempool + max(seen.in_flight, 0) == 9


def test_a_proposal_that_is_still_on_its_way_is_seen(bench):
    reports, view = honest_reports(bench.genesis), ChainView(bench.genesis, SERVERS)
    reports.servers[0].MergeFrom(wire.ServerReport(in_flight_records=6, mempool_records=3, last_proposal_s=4.9))
    view.update(reports, 5.0)
    assert view.next_block == ("edge-1", 4.9, 6, 3)


def test_a_state_is_believed_from_two_witnesses_and_never_goes_back(bench):
    reports, view = honest_reports(bench.genesis), ChainView(bench.genesis, SERVERS)
    for witness, believed in ((1, 7), (len(SERVERS), 8)):
        reports.chains[witness].MergeFrom(wire.ChainReport(height=8, convicted={"edge-1": "cheating"}))
        view.update(reports, 5.0)
        assert view.final.height == believed
    view.update(honest_reports(bench.genesis), 6.0)
    assert view.final.height == 8 and view.alive(reports).tolist() == [node != "edge-1" for node in SERVERS]


@pytest.mark.parametrize("field", ["speed_hz", "queue_cycles", "head_cycles"])
@pytest.mark.parametrize("value", [math.nan, math.inf, -1.0])
def test_a_number_that_no_server_can_have_is_refused(bench, field, value):
    report = honest_reports(bench.genesis).servers[0]
    assert is_valid_server_report(report, SCENARIO)
    setattr(report, field, value)
    assert not is_valid_server_report(report, SCENARIO)


@pytest.mark.parametrize(
    "lie",
    [
        {"settings": {"interval_s": 123}},
        {"settings": {"block_bits": 123}},
        {"settings": {"validators": ["x"]}},
        {"reputation": [1.0]},
    ],
    ids=str,
)
def test_a_chain_that_the_scenario_cannot_have_is_refused(bench, lie):
    chain = honest_reports(bench.genesis).chains[0]
    assert is_valid_chain_report(chain, SCENARIO)
    chain.MergeFrom(wire.ChainReport(**lie))
    assert not is_valid_chain_report(chain, SCENARIO)


def test_a_proposer_cannot_date_its_proposal_before_the_last_that_the_others_saw(bench):
    reports, view = honest_reports(bench.genesis), ChainView(bench.genesis, SERVERS)
    reports.servers[0].in_flight_records, reports.servers[0].last_proposal_s = 6, 0.0
    view.update(reports, 5.0)
    assert view.next_block.last_proposal_s == 4.0
