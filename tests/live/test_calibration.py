"""Real links, and calibration, on live nodes."""

import subprocess

import numpy as np
import pytest

from edgeledger.experiment import calibrate, load_scenario, run
from edgeledger.scenario.loading.load import save_scenario
from edgeledger.scenario.world import delays_s, uplink_bps
from tests.experiment.commands import COMMAND
from tests.live.runs import light

pytestmark = [pytest.mark.full, pytest.mark.alone]

SERVERS = "servers=[{name: a, speed: 3 GHz}, {name: b, speed: 5 GHz}, {name: c, speed: 8 GHz}]"
SMALL = (SERVERS, "cells.count=2", "ledger.validators=3", "work_scale=0.001", "duration=8 s")


def test_an_emulated_run_gives_back_its_figures_though_its_scenario_states_others(tmp_path):
    pair = "links.pairs=[{between: [cell-2, c], rate: 9 Mbit/s, delay: 12 ms}]"
    true = light(*SMALL, pair, "links.keep=0.2", "ledger.audit_share=0.2", "time_scale=1.5")
    folder = run(true, policy="round-robin", out=tmp_path / "run", report=False).folder
    hidden = ["servers.*.speed=40 GHz", "radio.bandwidth=7 MHz", "links={delay: 31 ms, rates: [1 Gbit/s], pairs: []}"]
    save_scenario(load_scenario(true, hidden), folder)
    words = [*COMMAND, "calibrate", folder, "--out", tmp_path / "fitted.yaml"]
    assert "Twin as fitted" in subprocess.run(words, check=True, capture_output=True, text=True).stdout

    fitted = load_scenario(tmp_path / "fitted.yaml")
    np.testing.assert_allclose([server.speed for server in fitted.servers], [3e9, 5e9, 8e9], rtol=0.05)
    np.testing.assert_allclose(uplink_bps(fitted), uplink_bps(true), rtol=0.05)
    np.testing.assert_allclose(fitted.links.rates, true.links.rates, rtol=0.05)
    np.testing.assert_allclose(delays_s(fitted)[:, :3], delays_s(true)[:, :3], rtol=0.05)


class Watching:
    seen = []  # noqa: RUF012 (a run plays a copy of the policy)

    def decide(self, observation):
        self.seen.append(observation)
        return 0


def test_real_links_add_nothing_are_measured_and_can_be_fitted(tmp_path):
    # Emulated, an upload would take at least 10 s and a proposal 100 s.
    stated = ("radio.rate=10 kbit/s", "links={emulate: false, delay: 900 ms, rates: [10 kbit/s]}", "cells.buffer=100")
    scenario = light(*SMALL, *stated, "workload.result_size=1 Mbit")
    played = run(scenario, policy=Watching, out=tmp_path, report=False)
    summary, seen = played.summary, Watching.seen[-1]
    assert summary["tasks"]["on_time"] == summary["tasks"]["offered"] > 20 and summary["ledger"]["agree"]
    assert summary["time_scale"] == 1 and not summary["counts"]["retries"]
    assert summary["stages_s"]["upload"] < 0.9 and summary["bytes_per_block"] < 1e6 / 8
    assert summary["not_judged"] and set(summary["not_judged"]) <= set(summary["notes"])
    # Only server a got tasks, so the other rates come from ballast.
    assert (seen.route_bps > 1e5).all() and (seen.link_bps > 1e5).all()
    assert (seen.route_delay_s > 0).all() and (seen.route_delay_s < 0.5).all() and (seen.link_delay_s < 0.5).all()

    result = calibrate(tmp_path)
    live_s, fitted_s = (result.times_s[name]["upload"] for name in ("live", "fitted"))
    assert (uplink_bps(result.scenario) > 1e5).all() and abs(fitted_s - live_s) < 0.5
    ledger = result.scenario.ledger
    assert not ledger.padding and ledger.capacity(ledger.block_sizes[0]) == scenario.ledger.capacity(1e6)
