"""links.csv, and the report's charts of a network."""

from itertools import combinations

import matplotlib
import networkx as nx
import numpy as np
import polars as pl
import pytest

from edgeledger.controller.problem import problem_of
from edgeledger.experiment.report.chart import by_name
from edgeledger.experiment.report.network import network_charts
from edgeledger.experiment.report.network_layout import layout
from edgeledger.experiment.running.simulate import simulate
from tests.experiment.test_report import FORMULA, TEX, check_page
from tests.live.runs import light


def test_a_run_lists_and_draws_its_links_and_routers_names_stay_text(play):
    servers = f"servers=[{{name: near, speed: 9 GHz}}, {{name: far, speed: 9 GHz, tier: cloud, at: '{TEX}'}}]"
    links = f"[{{between: [near, '{FORMULA}'], rate: 1 Gbit/s}}, {{between: ['{FORMULA}', '{TEX}'], rate: 9 Mbit/s}}]"
    network = f"network={{routers: ['{FORMULA}', '{TEX}'], links: {links}}}"
    small = "cells.count=1", "ledger.validators=1", "workload.rate=2/s", "workload.burst=null"
    run = play("factory", servers, network, *small, policy="random", baselines=False, report=True)

    sent_bits = run.tasks.filter(server="far")["bits"].sum()
    bottleneck = run.links.filter(to=TEX).row(0, named=True)
    assert bottleneck["bits"] == pytest.approx(sent_bits) and sent_bits > 0
    assert bottleneck["load"] == pytest.approx(sent_bits / 9e6 / run.scenario.duration)
    assert run.links["kind"].to_list() == ["radio"] * 2 + ["wired"] * 4
    written = pl.read_csv(run.folder / "links.csv")
    assert written["bits"].to_list() == run.links["bits"].to_list() and f"'{FORMULA}" in written["from"]
    page = check_page((run.folder / "report.html").read_text(), run.folder)
    assert {"network", "links"} <= set(page.figures) and f"near → {FORMULA}" in page.text


def test_without_a_network_there_is_no_table_of_links(play):
    run = play("factory", policy="random", baselines=False)
    assert run.links is None and not (run.folder / "links.csv").exists()


@pytest.mark.filterwarnings("error")
def test_a_network_of_one_server_and_no_wire_is_drawn():
    server = "servers=[{name: only, speed: 9 GHz, at: r}]"
    scenario = light(server, "ledger.validators=1", "network={routers: [r]}", "duration=2 s")
    (episode,) = simulate(scenario, "twin", problem_of(scenario).rule("random", scenario, "twin", [0]), [0])
    for chart in by_name(network_charts(scenario, episode, None)).values():
        chart.figure.draw_without_rendering()
        assert any("only" in text.get_text() for text in chart.figure.findobj(matplotlib.text.Text))


def test_a_ring_without_places_is_a_circle():
    points = np.array(list(layout(nx.cycle_graph(8), {}, list(range(8))).values()))
    assert np.hypot(*points.T) == pytest.approx(0.5, rel=0.1)


def test_north_is_up_and_vertices_that_share_a_place_or_have_none_are_apart():
    places = {0: np.array([45.0, 9.0]), 1: np.array([38.0, 15.0]), 2: np.array([38.0, 15.0])}
    points = layout(nx.Graph([(0, 1), (1, 2), (0, 3), (3, 4)]), places, [0, 1, 2, 3])
    assert points[0][0] < points[1][0] and points[0][1] > points[1][1]
    assert len(points) == 5 and min(np.hypot(*(a - b)) for a, b in combinations(points.values(), 2)) > 0.1
    assert np.hypot(*(points[4] - points[0])) < 0.4
