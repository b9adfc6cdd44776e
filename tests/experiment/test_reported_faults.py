"""Faults that users report in other tools. Those about `reset` and shared state are in test_environments.py."""

import numpy as np
import pytest

ONE_LINK = ["cells.count=1", "links.pairs=[{between: [cell-1, cloud], rate: 8 Mbit/s}]", "links.delay=0 s"]


def to_the_cloud(observation):
    return 5


def test_throughput_is_zero_when_nothing_succeeds(play):
    run = play("factory", "servers.*.speed=1 kHz", policy=to_the_cloud, report=True)
    assert run.summary["tasks"]["offered"] == run.summary["tasks"]["failed"] + run.summary["tasks"]["rejected"] > 0
    assert run.summary["throughput_per_s"] == 0
    assert set(run.summary["latency_s"].values()) == {None}
    assert "nan" not in (run.folder / "report.html").read_text().lower().split()


def test_failures_show_beside_a_latency_that_looks_fine(edgeledger):
    lossy = ["--on", "paper", "--set", "duration=6 s", "--set", "servers.*.buffer=1", "--no-report"]
    ended = edgeledger("run", *lossy, "--policy", "round-robin", "--no-baselines", "--json")
    tasks = ended.summary["tasks"]
    assert tasks["rejected"] > tasks["offered"] / 2
    assert ended.summary["on_time_share"] == tasks["on_time"] / tasks["offered"]
    assert str(tasks["rejected"]) in next(line for line in ended.err.splitlines() if line.startswith("round")).split()
    assert "Rejected or failed" in edgeledger("compare", *lossy, "--policy", "round-robin", "--seeds", 2).out


@pytest.mark.parametrize("engine", ["paper", "twin"])
def test_transmission_is_counted_once(play, engine):
    alone = ["workload={rate: 0.5/s, burst: null, size: 100 kB, cycles: 4 Gcycle}", "ledger.consensus=none"]
    tasks = play("factory", *ONE_LINK, *alone, "duration=40 s", on=engine, policy=to_the_cloud).tasks
    first = tasks.unique("created_s", keep="first")
    assert len(first) > 5
    assert np.allclose(first["upload_s"], 0.1)
    assert np.allclose(first["latency_s"], 0.2)
