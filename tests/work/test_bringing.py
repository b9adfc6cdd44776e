"""What a task function brings: how it is loaded, saved, checked and named for each engine."""

import shutil
import sys

import pytest
from typer.testing import CliRunner

from edgeledger.deploy import testbed
from edgeledger.deploy.bundle import Bundle
from edgeledger.deploy.engines.kubernetes.engine import plan_of
from edgeledger.deploy.topology import Topology
from edgeledger.experiment.commands.scenario import app
from edgeledger.node.payloads import Payloads
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.world import draw_world
from tests.work.support import scenario_file, scenario_of, write_weights

LINES = ["a", "b", "three", "", "a longer one"]


def test_tasks_have_the_sizes_of_the_inputs_and_meet_them_all(tmp_path):
    scenario = scenario_of(tmp_path, "obey", "duration=30 s", lines=LINES)
    payloads, bits = Payloads.of(scenario.workload.function, tmp_path, 1), draw_world(scenario, 1).bits.astype(int)
    given = [payloads.payload(task, 0, size) for task, size in enumerate(bits)]
    assert [8 * len(payload) for payload in given] == bits.tolist()
    assert set(given) == {line.encode() for line in LINES if line}


def test_a_saved_scenario_has_copies_of_all_that_its_function_brings(tmp_path):
    (source := tmp_path / "source").mkdir()
    write_weights(source)
    scenario = scenario_of(source, "weigh", lines=LINES, files=["weights"])
    digest, saved = Bundle.of(scenario.workload.function).digest, save_scenario(scenario, tmp_path)
    shutil.rmtree(source)
    again = load_scenario(saved)
    assert (Bundle.of(again.workload.function).digest, again.workload.size) == (digest, scenario.workload.size)


@pytest.mark.parametrize(
    ("override", "complaint"),
    [
        ("workload.function.files=[gone.bin]", "workload.function.files: there is no file"),
        ("workload.function.requirements=[--index-url x]", "name a package as pip does"),
        ("workload.function.model=no folder", "there is no such folder"),
        ("workload.function.model_files=[a]", "give workload.function.model too"),
        ("workload.size=1 kB", "gives each task its size"),
        ("workload.classes=[{name: a, size: 1 kB}]", "gives each task its size"),
        ("time_scale=2", "happens in real time"),
        ("servers.*.discipline=shared", "cores cannot be shared"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, override, complaint):
    with pytest.raises(BadInput, match=complaint):
        scenario_of(tmp_path, "obey", "execution=measured", override, lines=LINES)


def test_check_finds_a_file_that_would_not_travel(tmp_path):
    write_weights(tmp_path)
    forgotten = CliRunner().invoke(app, ["check", str(scenario_file(tmp_path, "weigh"))]).exception
    assert isinstance(forgotten, BadInput) and "layer.bin" in str(forgotten) and "function.files" in str(forgotten)
    listed = CliRunner().invoke(app, ["check", str(scenario_file(tmp_path, "weigh", files=["weights"]))])
    assert "works with the files that it brings" in listed.stdout


def test_local_names_the_requirements_that_are_not_met(tmp_path):
    requirements = ["numpy>=2", "pytest<1", "not-a-real-package", "absent; python_version < '3'"]
    with pytest.raises(BadInput) as refusal:
        testbed.check(scenario_of(tmp_path, "obey", requirements=requirements), "local")
    assert str(refusal.value).endswith(
        "not-a-real-package is not installed. Run: pip install 'pytest<1' not-a-real-package"
    )


def test_the_node_image_and_the_testbeds_digests_follow_the_content(tmp_path):
    def named(content, **keys):
        write_weights(tmp_path, content)
        topology = Topology.of(scenario_of(tmp_path, "weigh", **keys))
        images = plan_of("t", topology).images
        return images["node"], repr(topology.digests), images["controller"]

    files = {"files": ["weights"]}
    variants = [named(b"1"), named(b"1", **files), named(b"2", **files), named(b"2", **files, requirements=["a"])]
    assert [len(set(column)) for column in zip(*variants, strict=True)] == [4, 4, 1]
    assert named(b"1", **files) == variants[1]


def test_a_model_may_be_a_folder_of_which_some_files_are_taken(tmp_path):
    write_weights(tmp_path)
    (tmp_path / "weights" / "notes.md").write_text("large and useless")
    function = scenario_of(tmp_path, "obey", model="weights", model_files=["*.bin"]).workload.function
    assert Bundle.of(function).files == {"model/layer.bin": tmp_path / "weights" / "layer.bin"}


def test_only_a_live_run_needs_the_hubs_client(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    another = "workload.function.model=someone/something"
    assert CliRunner().invoke(app, ["check", "inference", "--set", another]).exit_code == 0
    scenario = load_scenario("inference", [another])
    assert "execution" in unused_keys(scenario, "twin")
    with pytest.raises(BadInput, match=r"pip install 'edgeledger\[inference\]'"):
        testbed.check(scenario, "local")
