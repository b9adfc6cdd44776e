"""Networks, written or read from a map."""

import gzip
import math
import re

import networkx as nx
import numpy as np
import pytest

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world.topology import topology_of
from tests.scenario.networks import PUBLIC, SAMPLES, needs_public_files, with_map, written

GML, GRAPHML = (SAMPLES / "net.gml").read_text(), (SAMPLES / "net.graphml").read_text()


def links_of(scenario):
    topology = topology_of(scenario)
    links = zip(topology.start, topology.end, topology.bps, topology.delay_s, strict=True)
    return {(topology.names[start], topology.names[end]): (bps, delay_s) for start, end, bps, delay_s in links}


@pytest.mark.parametrize("name", ["net.gml", "net.graphml"])
def test_a_map_gives_speeds_and_delays_and_defaults_fill_in_the_rest(name):
    scenario = with_map(SAMPLES / name, "network.default_delay=7 ms", at=("A", 3))
    links, tenth_of_a_degree_s = links_of(scenario), pytest.approx(11_119.5 / 2e8, rel=1e-4)
    assert scenario.routers == ("A", "B", "C", "D")
    assert links["A", "B"] == links["B", "A"] == (100e6, tenth_of_a_degree_s)
    assert links["B", "C"] == (10e6, tenth_of_a_degree_s)
    assert links["D", "C"] == (1e9, 0.007)
    assert links["s0", "A"] == links["D", "s1"] == (math.inf, 0)
    assert len(links) == 2 * (3 + 2)
    np.testing.assert_array_equal(topology_of(scenario).places[:, 0], [45, np.nan, 45, 45.1, 45.2, np.nan])
    assert unused_keys(scenario, "twin") == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("net.gml.gz", gzip.compress(GML.encode())),
        ("NET.GML", "\ufeff" + GML.replace("\n", "\r\n")),
        ("net.gml", 'Creator "yFiles"\n# a comment\n' + GML.replace("graph [", "graph\n[\nmultigraph 1")),
        ("net.gml", GML.replace('"D"', '"D" Latitude NAN Longitude ""')),
        ("net.xml", GRAPHML.encode("utf-16")),
        ("net.graphml", GRAPHML.replace("double", "string")),
    ],
)
def test_other_ways_of_saving_a_map_give_the_same_links(name, content, tmp_path):
    assert links_of(with_map(written(tmp_path, name, content))) == links_of(with_map(SAMPLES / "net.gml"))


def test_parallel_links_add_up_and_loops_are_left_out(tmp_path):
    more = "edge [ source 1 target 0 LinkSpeedRaw 5 ] edge [ source 0 target 1 ] edge [ source 2 target 2 ] edge ["
    links = links_of(with_map(written(tmp_path, "a.gml", GML.replace("edge [", more, 1))))
    assert links["A", "B"][0] == links["B", "A"][0] == 1e9 + 100e6 + 5
    assert ("C", "C") not in links


def test_a_router_whose_label_is_repeated_or_taken_is_named_with_its_id(tmp_path):
    file = written(tmp_path, "a.gml", GML.replace('"B"', '"A"').replace('"C"', '"s0"').replace('"D"', '"Zürich"'))
    scenario = with_map(file, "faults=[{at: 1 s, cut: [s0, Zürich]}]", "network.controller=1", at=("s0", "A#0"))
    assert scenario.routers == ("A#0", "A#1", "s0#2", "Zürich")
    assert [server.at for server in scenario.servers] == ["s0#2", "A#0"]
    assert (scenario.faults[0].cut, scenario.network.controller) == (("s0#2", "Zürich"), "A#1")
    with pytest.raises(BadInput, match="2 routers have the label A; write one of A#0, A#1"):
        with_map(file, at=("A", 3))


def test_a_map_travels_to_nodes_and_into_a_run_folder(tmp_path):
    file = written(tmp_path, "a.gml", GML)
    extra = "network.links=[{between: [s2, 3], rate: 5 Mbit/s}]"
    scenario = with_map(file, extra, "faults=[{at: 1 s, cut: [0, 1]}]", at=(0, 1, "null"))
    saved = save_scenario(scenario, tmp_path / "run")
    file.unlink()
    assert links_of(scenario)["D", "s2"] == (5e6, 0)
    assert links_of(Scenario.model_validate_json(scenario.model_dump_json())) == links_of(scenario)
    assert links_of(load_scenario(saved)) == links_of(scenario)


def test_written_links_may_differ_in_each_direction():
    links = "[{from: a, to: b, rate: 1 Mbit/s, delay: 1 ms}, {from: b, to: a}]"
    network = f"network={{links: {links}, default_rate: 2 Mbit/s, access: {{cell-2: a}}, controller: b}}"
    servers = "servers=[{name: a, speed: 1 GHz}, {name: b, speed: 1 GHz}]"
    scenario = load_scenario("factory", [servers, "ledger.validators=1", network])
    assert links_of(scenario) == {("a", "b"): (1e6, 0.001), ("b", "a"): (2e6, 0)}
    assert (topology_of(scenario).access.tolist(), topology_of(scenario).controller) == ([0, 0, 0, 1, 0], 1)


@needs_public_files
@pytest.mark.parametrize(
    ("name", "routers", "pairs", "without_place"),
    [("Abilene.graphml", 11, 14, 0), ("Rediris.graphml", 19, 31, 0), ("Garr201201.gml", 61, 75, 13)],
)
def test_published_maps_load_unmodified(name, routers, pairs, without_place):
    scenario = with_map(PUBLIC / name)
    links = {ends: link for ends, link in links_of(scenario).items() if link[0] < math.inf}
    assert (len(set(scenario.routers)), len(links)) == (routers, 2 * pairs)
    assert np.isnan(topology_of(scenario).places[2:, 0]).sum() == without_place
    if name == "Abilene.graphml":
        assert nx.diameter(nx.Graph(list(links))) == 5
        assert links["New York", "Chicago"][1] == pytest.approx(1_146e3 / 2e8, rel=0.01)
    if name == "Rediris.graphml":
        assert sum(bps for bps, _ in links.values()) == 2 * 85.529e9


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("servers.cloud.at=regoin", "servers.cloud.at: there is no router called regoin; did you mean region?"),
        ("servers.cloud.at=null", "cloud is unreachable from edge-1"),
        ("network.links.4={between: null, from: south, to: region}", "edge-1 is unreachable from cloud"),
        ("network.routers=[north, east, south, west, region, spare]", "spare is unreachable"),
        ("network.routers=[north, east, south, west, region, cloud]", "already called cloud"),
        ("network.routers=[north, east, south, west, region, east]", "already called east"),
        ("network.links.0.between=[north, eastt]", "no router or server called eastt; did you mean east?"),
        ("network.links.0.between=[north, north]", "names north twice"),
        ("network.links.0.between=[south, east]", "more than one link from south to east"),
        ("network.links.0.between=[cell-1, north]", "cell-1 is reached by radio"),
        ("network.links.0.from=north", "give `between: [a, b]` for both directions"),
        ("network.links.0.rate=null", "give it a rate, or set network.default_rate"),
        ("network.links.0.rate=-1 Mbit/s", "network.links.0.rate: must be at least 1"),
        ("network.links.0.rate=[1 Mbit/s]", "give one rate or one file"),
        ("network.links.0.delay=-1 ms", "must be at least 0"),
        ("network.access={cell-7: edge-1}", "no cell called cell-7"),
        ("network.access={cell-1: north}", "no server called north"),
        ("network.controller=nowhere", "no router or server called nowhere"),
        ("network=null", "the scenario has no `network`"),
        ("faults=[{at: 1 s, cut: [north, south]}]", "no link joins north and south"),
        ("faults=[{at: 1 s, lose: [cell-1, edge-2], share: 0.5}]", "no link joins cell-1 and edge-2"),
        ("faults=[{at: 1 s, kill: north}]", "no node called north"),
        ("problem=devices", "network: this is for the cells problem"),
    ],
)
def test_a_wrong_network_is_refused_with_the_cause(override, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        load_scenario("continuum", [override])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.gml", GML.replace("edge [ source 0 target 1", "other [ source 0"), "s1 is unreachable from s0"),
        ("a.gml", GML.replace("graph [", "graph [ directed 1"), "s0 is unreachable from s1"),
        ("a.gml", GML.replace("target 3", "target 9"), "undefined target 9"),
        ("a.gml", GML.replace("id 3", "id 2"), "node id 2 is duplicated"),
        ("a.gml", GML.replace("10000000.0", "-1"), "the link from B to C: LinkSpeedRaw is -1"),
        ("a.gml", GML.replace("45.2", "450"), "router C: Latitude is 450"),
        ("a.gml", GML[:-9], "not valid GML"),
        ("a.gml", "graph [ node 1 ]", "not valid GML"),
        ("a.gml", "graph [" + "a [" * 5000, "not valid GML"),
        ("a.gml", "graph [ ]", "it has no routers"),
        ("a.graphml", GRAPHML.replace("45.2", "north"), "not valid GraphML"),
        ("a.graphml", GRAPHML.replace('target="3"', 'target="9"'), "a link leads to 9, which is not one of its nodes"),
        ("a.graphml", GRAPHML.replace('node id="3"', 'node id="2"'), "two nodes have the id 2"),
        ("a.graphml", GRAPHML[:-30], "not valid XML"),
        ("a.graphml", "<html/>", "not valid GraphML"),
        ("a.graphml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "declares XML entities"),
        ("a.json", "{}", "must be GraphML or GML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_map_is_refused_with_the_cause(name, content, cause, tmp_path):
    with pytest.raises(BadInput, match=re.escape(cause)):
        with_map(written(tmp_path, name, content))


def test_a_missing_speed_needs_a_default():
    with pytest.raises(BadInput, match=r"from C to D: it has no LinkSpeedRaw.*default_rate"):
        with_map(SAMPLES / "net.gml", keys="")


def test_what_a_network_leaves_without_effect_is_listed():
    assert unused_keys(load_scenario("continuum"), "twin") == []
    pairs = "links.pairs=[{between: [cell-1, edge-1], delay: 1 ms}, {between: [cell-1, edge-2], rate: 1 Mbit/s}]"
    given = ["links.keep=0.5", "network.default_rate=1 Gbit/s", "network.default_delay=1 ms", "radio.bandwidth=2 MHz"]
    expected = {*(each.partition("=")[0] for each in given), "links.pairs.1.rate"}
    assert set(unused_keys(load_scenario("continuum", [*given, pairs]), "twin")) == expected


def test_the_mesh_has_no_cut_and_the_paper_engine_no_network():
    with pytest.raises(BadInput, match="this needs a `network`"):
        load_scenario("factory", ["faults=[{at: 1 s, cut: [edge-1, edge-2]}]"])
    with pytest.raises(BadInput, match="network: the paper engine has no routers"):
        unused_keys(load_scenario("continuum", ["cells.speed=null", "servers.*.cores=1"]), "paper")
