"""The relay and the nodes that send through it, on one fake clock."""

import random
from collections import defaultdict

import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from edgeledger.deploy.topology import Topology
from edgeledger.experiment.live.verdict import overflow
from edgeledger.node import relay
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.names import CONTROLLER, RELAY
from tests.live.runs import light
from tests.node.wired import CHAIN, DETOUR, Wired, chain


def test_only_a_scenario_with_a_network_has_a_relay():
    assert [node.role for node in Topology.of(chain()).nodes][-2:] == ["controller", "relay"]
    assert RELAY not in light().live_nodes and len(Topology.of(light()).nodes) == len(light().nodes)


def test_bulk_is_stored_and_forwarded_in_order_of_arrival_and_small_messages_overtake_it(tmp_path):
    wired = Wired(chain(), tmp_path)
    wired.send("a", "c", b"large", 1e6)
    wired.send("b", "c", b"later but sooner at r1", 1e5, at_s=0.05)
    wired.send("c", "a", b"the other way", 1e5, at_s=0.2)
    wired.clock.call_at(0.3, lambda: wired.runs["a"].links.send("c", Envelope.CHECK, b"small"))
    wired.clock.run(2)
    assert wired.arrivals["c"] == [("b", b"later but sooner at r1", 0.19), ("a", b"small", 0.33), ("a", b"large", 1.19)]
    assert wired.arrivals["a"] == [("c", b"the other way", 0.34)]
    assert wired.news[b"large"] == pytest.approx(1.19)


def test_a_cells_message_meets_the_wired_links_after_its_radio_and_its_own_server_needs_no_relay(tmp_path):
    wired = Wired(chain(), tmp_path)
    for server in "ac":
        wired.runs["cell-1"].links.send_booked(server, Envelope.CHECK, b"up", 1e5, 0.5)
    wired.send("c", "cell-1", b"down", 1e5)
    wired.clock.run(2)
    assert wired.arrivals == {
        "a": [("cell-1", b"up", 0.505)],
        "c": [("cell-1", b"up", 0.645)],
        "cell-1": [("c", b"down", 0.145)],
    }


def test_a_cut_sends_what_it_catches_and_all_that_follows_the_other_way_until_it_ends(tmp_path):
    wired = Wired(chain("faults=[{at: 0.5 s, for: 2 s, cut: [r1, r2]}]", links=(*CHAIN, DETOUR)), tmp_path)
    wired.send("a", "c", b"caught", 1e6)
    wired.send("a", "c", b"during", 1e6, at_s=2)
    wired.send("a", "c", b"after", 1e6, at_s=3)
    wired.clock.call_at(1, lambda: wired.runs["a"].links.send("c", Envelope.CHECK, b"small"))
    wired.clock.run(5)
    # From the cut, back to a in 0.11 s, and over the detour in 0.6 s.
    assert wired.arrivals["c"] == [
        ("a", b"small", 1.1),
        ("a", b"caught", 1.21),
        ("a", b"during", 2.6),
        ("a", b"after", 4.13),
    ]


def test_with_no_way_round_a_cut_the_message_is_lost_and_its_sender_is_told(tmp_path):
    wired = Wired(chain("faults=[{at: 0.5 s, for: 2 s, cut: [r1, r2]}]"), tmp_path)
    wired.send("a", "c", b"caught", 1e6)
    wired.send("a", "c", b"during", 1e6, at_s=1)
    wired.clock.run(5)
    assert not wired.arrivals and wired.news == pytest.approx({b"caught": 0.5, b"during": 1.03})
    assert wired.registry.get_sample_value("edgeledger_relay_held_bytes") == 0


def test_a_slow_link_and_a_lossy_one_strike_only_the_routes_over_them(tmp_path):
    faults = "faults=[{at: 0 s, slow_link: [r1, r2], factor: 0.5}, {at: 0 s, lose: [b, r1], share: 0.5}]"
    wired = Wired(chain(faults), tmp_path)
    wired.send("a", "c", b"slowed", 1e5)
    for _ in range(200):
        wired.send("a", "b", b"", 100, at_s=1)
    wired.clock.run(2)
    assert wired.arrivals["c"] == [("a", b"slowed", 0.24)] and 75 < len(wired.arrivals["b"]) < 125


def test_an_outage_holds_bulk_until_it_is_over(tmp_path):
    (tmp_path / "rates.csv").write_text("0,1\n0.5,0\n3,1\n10,1\n")
    rate = f"{{file: {tmp_path}/rates.csv, time: {{column: 1, unit: s}}, rate: {{column: 2, unit: Mbit/s}}}}"
    wired = Wired(chain(links=(*CHAIN[:2], f"{{between: [r1, r2], rate: {rate}, delay: 20 ms}}")), tmp_path)
    wired.send("a", "c", b"held", 1e6)
    wired.clock.run(5)
    assert wired.arrivals["c"] == [("a", b"held", 3.63)]


@pytest.mark.parametrize("seed", range(3))
def test_every_message_arrives_once_in_its_senders_order_and_no_link_carries_two_at_a_time(tmp_path, seed):
    wired, draw, sent = Wired(chain(), tmp_path), random.Random(seed), defaultdict(list)
    for number in range(60):
        sender, receiver = draw.sample("abc", 2)
        sent[sender, receiver].append(body := b"%d" % number)
        wired.send(sender, receiver, body, draw.uniform(1e3, 2e5), at_s=number / 100)
    wired.clock.run(20)
    for (sender, receiver), bodies in sent.items():
        assert [body for peer, body, _ in wired.arrivals[receiver] if peer == sender] == bodies
    assert all(wired.news[body] == at_s for arrivals in wired.arrivals.values() for _, body, at_s in arrivals)
    busy_s = defaultdict(float)
    for booking in wired.runs[RELAY].tick.bookings:
        busy_s[booking.link] += booking.busy_s
    assert 1 < max(busy_s.values()) < max(wired.news.values())
    assert wired.registry.get_sample_value("edgeledger_relay_held_bytes") == 0


def test_the_hosts_lateness_is_passed_on_with_the_wait_that_it_caused(tmp_path):
    wired = Wired(chain(), tmp_path)
    kept = wired.intercept("c")
    for due_s, slip_s in ((0.5, 0.0), (0.4, 0.003)):
        envelope = Envelope(due_s=due_s, slip_s=slip_s, crossing=wire.Crossing(peer="c", bits=1e5))
        wired.clock.run(0.5 - wired.clock.now())
        wired.runs[RELAY].links.mesh.receive("a", envelope)
    wired.clock.run(2)
    # The second should have left at 0.4 s, but the first has the link until 0.51 s.
    assert [envelope.slip_s for envelope in kept] == pytest.approx([0, 0.113])


@pytest.mark.parametrize(
    "change",
    [
        lambda envelope: setattr(envelope, "body", b"other"),
        lambda envelope: setattr(envelope, "kind", Envelope.DECISION),
        lambda envelope: setattr(envelope, "bits", 1e9),
        lambda envelope: setattr(envelope.crossing, "peer", CONTROLLER),
        lambda envelope: setattr(envelope.crossing, "peer", "nobody"),
        lambda envelope: envelope.ClearField("crossing"),
        lambda envelope: envelope.crossing.ClearField("seal"),
    ],
)
def test_a_node_takes_from_the_relay_only_what_another_node_has_sealed_for_it(tmp_path, change):
    wired = Wired(chain(), tmp_path)
    receive, kept = wired.runs["c"].links.mesh.receive, wired.intercept("c")
    wired.send("a", "c", b"true", 1e3)
    wired.clock.run(1)
    changed = Envelope.FromString(kept[0].SerializeToString())
    change(changed)
    receive(RELAY, changed)
    wired.runs["b"].links.mesh.receive(RELAY, kept[0])
    wired.clock.run(1)
    assert not wired.arrivals
    receive(RELAY, kept[0])
    wired.clock.run(1)
    assert [body for _, body, _ in wired.arrivals["c"]] == [b"true"]


@pytest.mark.parametrize(
    "fields",
    [
        {"crossing": {"peer": "nobody"}},
        {"crossing": {"peer": CONTROLLER}},
        {"crossing": {"peer": "c", "bits": -1}},
        {"crossing": {"peer": "c", "bits": float("nan")}},
        {"crossing": {"peer": "c"}, "due_s": float("inf")},
        {},
    ],
)
def test_a_malformed_message_books_nothing(tmp_path, fields):
    wired = Wired(chain(), tmp_path)
    wired.runs[RELAY].links.mesh.receive("a", Envelope(**fields))
    wired.clock.run(1)
    assert not wired.runs[RELAY].tick.bookings and wired.registry.get_sample_value("edgeledger_relay_held_bytes") == 0


def test_a_full_relay_drops_the_surplus_keeps_room_for_others_and_makes_the_run_unfaithful(tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "ROOM_BYTES", 100_000)
    wired = Wired(chain(), tmp_path)
    assert not overflow(wired.runs[RELAY].counts)
    for sender in "a" * 20 + "b":
        wired.send(sender, "c", bytes(10_000), 1e5)
    wired.clock.run(0.001)
    assert 90_000 < wired.registry.get_sample_value("edgeledger_relay_held_bytes") < 120_000
    wired.clock.run(5)
    assert sorted(peer for peer, *_ in wired.arrivals["c"]) == ["a"] * 8 + ["b"]
    assert "no room for 12 messages" in overflow(wired.runs[RELAY].counts)


def test_what_the_relay_held_counts_as_lost_once_its_stream_breaks(tmp_path):
    wired = Wired(chain(), tmp_path)
    wired.intercept(RELAY)
    wired.send("a", "c", b"held", 1e6)
    wired.clock.run(1)
    assert not wired.news
    wired.runs["a"].links._changed(RELAY, False)
    assert wired.news == {b"held": 1}


def test_backlogs_reach_the_controller_and_the_metrics_with_routers_names_as_text(tmp_path):
    name = 'r1 "{\\}<b>'
    links = [link.replace("r1", f"'{name}'") for link in CHAIN]
    wired = Wired(chain(links=links, routers=f"'{name}', r2"), tmp_path)
    wired.send("a", "c", b"", 2e6)
    wired.clock.run(1)
    wired.relay.slot = 1
    wired.relay.begin_slot()
    wired.clock.run(0)
    ((_, body, _),) = wired.arrivals[CONTROLLER]
    assert [each for each in wire.Report.FromString(body).relay.backlogs_s if each] == pytest.approx([1.21])
    families = text_string_to_metric_families(generate_latest(wired.registry).decode())
    samples = (sample for family in families for sample in family.samples if not sample.name.endswith("_created"))
    assert {each.name: each.value for each in samples if each.labels == {"from": name, "to": "r2"}} == pytest.approx(
        {
            "edgeledger_hop_bytes_total": 250e3,
            "edgeledger_hop_busy_seconds_total": 2,
            "edgeledger_hop_backlog_seconds": 1.21,
            "edgeledger_hop_bytes_per_second": 125e3,
        }
    )
