import pytest

from edgeledger.controller.problem import problem_of
from edgeledger.deploy.testbed import start
from edgeledger.experiment.live.running import run_live
from edgeledger.scenario.loading.load import load_scenario
from tests.live.runs import SEED, ended, light


@pytest.mark.full
@pytest.mark.parametrize("scenario", [light("duration=1 s"), load_scenario("mobile", ["duration=1 s"])])
def test_every_rule_decides_in_the_live_controller(scenario, tmp_path):
    with start(scenario, "local") as testbed:
        for rule in sorted(set(problem_of(scenario).RULES) - {"local"}):  # It needs CPUs in the cells.
            result = run_live(scenario, testbed, SEED, rule, tmp_path / rule)
            assert ended(result, "on_time", "late").any(), rule
