import pickle

import pytest

from edgeledger.scenario.loading.load import load_scenario

NORMAL = ["workload.size={normal: {mean: 0.3 Mbit, std: 1 kB}}", "workload.deadline={normal: {mean: 4 s, std: 0.1 s}}"]


@pytest.mark.parametrize("source", ["factory", "iiot", "mobile", "faults", "trust", "city"])
@pytest.mark.parametrize("overrides", [[], NORMAL])
def test_a_scenario_can_be_sent_to_another_process(source, overrides):
    scenario = load_scenario(source, overrides)
    assert pickle.loads(pickle.dumps(scenario)) == scenario
