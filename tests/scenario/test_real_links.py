"""What `links.emulate: false` and `cpu_limit` mean before any node starts."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from edgeledger.deploy import compose
from edgeledger.deploy.engines.kubernetes.objects import objects
from edgeledger.deploy.topology import Topology
from edgeledger.experiment import BadInput, load_scenario, run
from edgeledger.experiment.live.plan import Scales, choose_scales
from edgeledger.experiment.live.verdict import Host, judge, not_judged
from edgeledger.proto.testbed_pb2 import Calibration
from edgeledger.scenario.loading.unused import unused_keys

REAL = "links.emulate=false"


@pytest.mark.parametrize(
    ("source", "override", "message"),
    [
        ("mobile", "duration=5 s", "devices are not processes"),
        ("continuum", "duration=5 s", "remove `network`"),
        ("factory", f"radio.rate={{file: {Path(__file__).parent}/samples/link.up, format: mahimahi}}", "file of rates"),
        ("factory", "time_scale=2", "cannot be slowed"),
        ("factory", "faults=[{at: 1 s, slow_link: [cell-1, edge-1], factor: 0.5}]", "remove this fault"),
    ],
)
def test_what_a_real_link_cannot_do_is_refused(source, override, message):
    with pytest.raises(BadInput, match=message):
        load_scenario(source, [REAL, override])


def test_the_clock_is_never_slowed():
    assert choose_scales(load_scenario("city", [REAL]), Calibration(rounds_per_s=6e6, cores=1)).time == 1


@pytest.mark.parametrize("model", ["twin", "paper"])
def test_a_model_says_that_it_goes_by_the_stated_figures(model, tmp_path):
    summary = run(
        load_scenario("iiot", [REAL, "duration=3 s"]), on=model, policy="random", out=tmp_path, report=False
    ).summary
    assert "links.emulate" in summary["unused_keys"] and "stated rates and delays" in summary["notes"][0]


def test_the_verdict_judges_only_what_it_still_can():
    tasks = {"outcome": np.zeros(4, int), "latency_s": np.full(4, 0.1), "deadline_s": np.ones(4)}

    def advice(*overrides, added_s=0.0, **counts):
        host = Host.of(tasks, np.full(4, added_s), Counter(events=1, executions=1, **counts))
        return judge(load_scenario("factory", overrides), host, tasks, Scales(0.3, 1, 1))

    assert advice(added_s=0.05) and not advice(REAL, added_s=0.05)
    assert "work_scale" in advice(REAL, overruns=1) and not advice(REAL, "execution=measured", overruns=1)
    assert "did not keep to the scenario's schedule" in advice(REAL, lag_s=0.2)
    assert not not_judged(load_scenario("factory")) and "messages" in not_judged(load_scenario("factory", [REAL]))[0]


def test_a_cpu_limit_reaches_only_that_servers_container():
    scenario = load_scenario("factory", ["servers.edge-2.cpu_limit=0.1"])
    plan = compose.ContainerPlan("bed", Topology.of(scenario), {"node": "n", "controller": "c"}, {})
    services, stack = compose.compose(plan, check_nodes=False)["services"], compose.stack(plan, "m")["services"]
    quotas = {name: (each["cpu_quota"], each["cpu_period"]) for name, each in services.items() if "cpu_quota" in each}
    assert quotas == {"edge-2": (1000, 10_000)}
    limits = {name: each["deploy"]["resources"] for name, each in stack.items() if "resources" in each["deploy"]}
    assert limits == {"edge-2": {"limits": {"cpus": "0.100"}}}
    pods = [each["spec"]["template"]["spec"] for each in objects(plan) if each["kind"] == "StatefulSet"]
    assert [pod["containers"][0]["resources"]["limits"] for pod in pods[:3]] == [{}, {"cpu": "100m"}, {}]
    assert "servers.cpu_limit" in unused_keys(scenario, "local") and not unused_keys(scenario, "docker")
