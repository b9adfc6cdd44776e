"""What a task function brings reaches nodes in containers."""

import pytest

from edgeledger.deploy import testbed
from edgeledger.experiment.live.running import run_live
from edgeledger.node.work import digest
from edgeledger.scenario.errors import BadInput
from tests.deploy.support import TINY, needs_docker
from tests.live.runs import ended, records_of
from tests.work.support import scenario_of, write_weights

pytestmark = [pytest.mark.full, needs_docker, pytest.mark.timeout(1200)]

USES_A_PACKAGE = """

def weigh_with_a_package(payload):
    import idna

    return weigh(idna.encode(payload.decode()), 1)
"""


def test_a_large_file_a_package_and_inputs_travel_and_a_testbed_with_other_files_is_refused(tmp_path):
    write_weights(tmp_path, size=20_000_000)  # More than a swarm config or a ConfigMap holds.
    brings = {"lines": ["bücher"], "files": ["weights"], "requirements": ["idna>=3"]}
    scenario = scenario_of(tmp_path, "weigh_with_a_package", *TINY, "execution=measured", **brings)
    with (tmp_path / "functions.py").open("a") as file:
        file.write(USES_A_PACKAGE)
    testbed.up(scenario, "docker")
    with testbed.attach(scenario) as nodes:
        assert ended(run_live(scenario, nodes, 0, "random", tmp_path), "on_time").all()
    assert {record.result_digest for record in records_of(tmp_path)} == {digest(b"12345678xn--bcher-kva")}
    write_weights(tmp_path, b"87654321")
    with pytest.raises(BadInput, match="without what the task function brings"), testbed.attach(scenario):
        pass
