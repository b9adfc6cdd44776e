"""Task graphs: written, read from workflow files, and generated."""

import gzip
import json
import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world
from tests.scenario.networks import PUBLIC, SAMPLES, needs_public_files, with_graph, with_workflow, written

DAX, JSON, BATCH = ((SAMPLES / name).read_text() for name in ("flow.xml", "flow.json", "batch.csv"))
DIAMOND = [1e9, 2e9, 4e9, 3e9], [(0, 1, 8000), (0, 2, 8000), (1, 3, 8000), (2, 3, 8000)]


def shape(scenario):
    graph = scenario.workload.graphs[0]
    return graph.cycles.tolist(), list(zip(graph.parent, graph.child, graph.bits, strict=True))


def older_wfformat(tasks_key, runtime_key, size_key):
    def task(name, runtime, *parents):
        files = [(f"{each}.out", "input") for each in parents] + [(f"{name}.out", "output"), (f"{name}.log", "output")]
        listed = [{"name": file, "link": link, size_key: 1000} for file, link in files]
        return {"name": name, "id": f"ID-{name}", runtime_key: runtime, "parents": parents, "files": listed}

    tasks = [task("d", 3, "b", "c"), task("a", 1), task("b", 2, "a"), task("c", 4, "a")]
    return json.dumps({"workflow": {tasks_key: tasks}})


DAX_3 = re.sub(r' runtime="(\d)">', r'><profile namespace="pegasus" key="runtime">\1</profile>', DAX)
FORMS = {
    "1.5.json": JSON,
    "1.4.json": older_wfformat("tasks", "runtimeInSeconds", "sizeInBytes"),
    "1.3.json": older_wfformat("tasks", "runtime", "size"),
    "1.2.json": older_wfformat("jobs", "runtime", "size"),
    "utf-16.json": JSON.encode("utf-16"),
    "packed.json.gz": gzip.compress(JSON.encode()),
    "2.1.xml": DAX,
    "3.6.dax": DAX_3.replace("uses file=", "uses name="),
    "batch.csv": BATCH,
    "header.csv": "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n" + BATCH,
    "title.csv": "One job of the trace\n\n" + BATCH,
    "semicolons.csv": BATCH.replace(",", ";"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_kind_of_file_gives_the_same_diamond(name, tmp_path):
    scenario = with_workflow(written(tmp_path, name, FORMS[name]), "output: 1 kB" * name.endswith(".csv"))
    assert shape(scenario) == DIAMOND
    assert scenario.workload.graphs[0].critical_cycles == 8e9
    assert set(draw_world(scenario, 0).cycles) == {10e9}


def test_reference_speed_scales_the_work_and_data_scale_the_data():
    cycles, edges = shape(with_graph(f"file: {SAMPLES / 'flow.xml'}, reference_speed: 1 MHz, data_scale: 0.5"))
    assert (cycles, {bits for *_, bits in edges}) == ([1e6, 2e6, 4e6, 3e6], {4000})


def test_one_job_is_chosen_from_an_alibaba_table(tmp_path):
    other = "task_Nzg3,1,j_8,1,Terminated,5,7,100,0.1\nM1,1,j_8,1,Terminated,5,5,100,0.1\n"
    file = written(tmp_path, "batch_task.csv", other + BATCH)
    assert shape(with_workflow(file, "job: j_7, output: 1 kB")) == DIAMOND
    assert shape(with_workflow(file, "job: j_8")) == ([2e9, 1], [])
    with pytest.raises(BadInput, match="several jobs, such as j_8 and j_7; choose one with `job`"):
        with_workflow(file)
    with pytest.raises(BadInput, match="no job called j_9"):
        with_workflow(file, "job: j_9")


@needs_public_files
@pytest.mark.parametrize(
    ("name", "steps", "edges", "total_s", "critical_s"),
    [
        ("helloworld-forkjoin-10-chameleon.json", 10, 16, 1028.704, 307.360),
        ("srasearch-chameleon-10a-001.json", 22, 30, 6996.779, 1005.858),
        ("Montage_25.xml", 25, 45, 227.750, 46.510),
    ],
)
def test_published_workflows_load_unmodified(name, steps, edges, total_s, critical_s):
    graph = with_workflow(PUBLIC / name, "data_scale: 0.01").workload.graphs[0]
    assert (len(graph.names), len(graph.bits)) == (steps, edges)
    assert (graph.cycles.sum() / 1e9, graph.critical_cycles / 1e9) == pytest.approx((total_s, critical_s))
    assert graph.bits.any()


def test_written_steps_are_sorted_and_send_their_output_along_each_edge():
    steps = "{name: c, cycles: 3 cycle, after: [a, b], output: 9 bit}, {name: a, cycles: 1 cycle, output: 5 bit}"
    scenario = with_graph(f"steps: [{steps}, {{name: b, cycles: 2 cycle, after: [a]}}]")
    assert scenario.workload.graphs[0].names == ("a", "b", "c")
    assert shape(scenario) == ([1, 2, 3], [(0, 1, 5), (0, 2, 5), (1, 2, 0)])
    assert [key.split()[0] for key in unused_keys(scenario, "twin")] == ["workload.classes.flow.graph.steps.c.output"]


def test_a_graph_travels_to_nodes_and_into_a_run_folder(tmp_path):
    file = written(tmp_path, "flow.xml", DAX)
    scenario = with_workflow(file)
    saved = save_scenario(scenario, tmp_path / "run")
    file.unlink()
    assert shape(Scenario.model_validate_json(scenario.model_dump_json())) == shape(load_scenario(saved)) == DIAMOND


@settings(max_examples=25, deadline=None, derandomize=True)
@given(steps=st.integers(1, 14), width=st.integers(1, 6), seed=st.integers(0, 99))
def test_a_random_graph_has_its_size_width_and_ratio(steps, width, seed):
    keys = f"random: {{steps: {steps}, width: {width}, data_per_gcycle: 2 Mbit, seed: {seed}}}"
    cycles, edges = shape(with_graph(keys))
    graph = nx.empty_graph(steps, nx.DiGraph)
    graph.add_weighted_edges_from(edges)
    assert len(cycles) == len(graph) == steps
    assert max(map(len, nx.antichains(graph))) == min(width, steps)
    if steps > width:
        assert graph.size("weight") == pytest.approx(2e6 * sum(cycles) / 1e9, rel=1e-4)


def test_a_random_graph_depends_on_its_own_seed_alone():
    first, again, other = (with_graph(f"random: {{steps: 20, seed: {seed}}}") for seed in (1, 1, 2))
    assert shape(first) == shape(again) != shape(other)
    assert len(np.union1d(draw_world(first, 0).cycles, draw_world(first, 1).cycles)) == 1


def steps(*afters):
    listed = (
        f"{{name: {name}, cycles: 1 Gcycle, after: [{after}]}}" for name, after in zip("abc", afters, strict=False)
    )
    return f"steps: [{', '.join(listed)}]"


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        (steps("c", "a", "b"), "workload.classes.flow.graph: its steps form a cycle, a -> b -> c -> a"),
        (steps("a"), "a cycle, a -> a"),
        (steps("", "z"), "b comes after z, but there is no step z"),
        (steps("", "").replace("name: b", "name: a"), "2 steps are called a"),
        (steps("").replace("1 Gcycle", "-1 Gcycle"), "a.cycles: must be at least"),
        (steps("").replace("1 Gcycle", "1e16 cycle"), "the limit for all its steps"),
        (steps("", "", "a, b").replace("Gcycle", "Gcycle, output: 40 MB"), "c takes 80 MB of inputs"),
        (steps("") + ", random: {steps: 3}", "exactly one of steps, file and random"),
        (steps("") + ", reference_speed: 1 GHz", "reference_speed is for a graph from a file"),
        ("steps: []", "needs at least 1 item"),
        ("random: {steps: 3000}", "the run would have 1.08e+07 steps, and the limit is 10,000,000"),
        ("random: {steps: 1000000}", "the limit is 20,000"),
        (f"file: {SAMPLES / 'flow.xml'}", "like `reference_speed: 1 GHz`"),
        (steps("") + "}, cycles: {constant: 1 Gcycle", "the steps of its graph give the work"),
    ],
    ids=range(14),
)
def test_a_wrong_graph_is_refused_with_the_cause(keys, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        with_graph(keys)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.xml", DAX.replace('<child ref="b"><parent ref="a"', '<child ref="b"><parent ref="d"'), "d -> b -> d"),
        ("a.xml", DAX.replace('parent ref="c"', 'parent ref="z"'), "there is no step z"),
        ("a.xml", DAX.replace('id="b"', 'id="a"'), "2 steps are called a"),
        ("a.xml", DAX.replace('runtime="2"', 'runtime="-2"'), "step b: its runtime is '-2'"),
        ("a.xml", DAX.replace(' runtime="2"', ""), "step b has no runtime"),
        ("a.xml", DAX.replace('size="1000"', 'size="-1"'), "its size for a.out is '-1'"),
        ("a.xml", '<!DOCTYPE adag [<!ENTITY b "c">]><adag>&b;</adag>', "declares XML entities"),
        ("a.xml", "<graphml/>", "a Pegasus DAX starts with <adag>"),
        ("a.xml", "<adag/>", "it has no steps"),
        ("a.json", JSON.replace('"runtimeInSeconds": 2', '"runtimeInSeconds": NaN'), "step b: its runtime"),
        ("a.json", JSON.replace('"parents": []', '"parents": ["d"]'), "form a cycle"),
        ("a.json", JSON.replace('"parents": []', '"parents": ["z"]'), "there is no step z"),
        ("a.json", JSON.replace('"parents": []', '"parents": 3'), "tasks.0.parents is of the wrong type"),
        ("a.json", JSON[:-5], "not valid JSON"),
        ("a.json", "[" * 100_000, "not valid JSON"),
        ("a.json", "{}", "this is not WfFormat 1.2 to 1.5: workflow is missing"),
        ("a.csv", BATCH.replace("M1,", "M1_4,"), "form a cycle"),
        ("a.csv", BATCH.replace("J4_2_3", "J4_2_9"), "there is no step 9"),
        ("a.csv", BATCH.replace("R3_1", "M2_1"), "are both task 2"),
        ("a.csv", BATCH.replace("505,508", "505,0"), "ends before it starts"),
        ("a.csv", "t,mbps\n0,4\n", "no column 3"),
        ("a.yml", "pegasus: 5.0", "set `format`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_workflow_is_refused_with_its_name_and_the_cause(name, content, cause, tmp_path):
    file = written(tmp_path, name, content)
    with pytest.raises(BadInput, match=f"^{re.escape(str(file))}.*{re.escape(cause)}"):
        with_workflow(file)


def test_only_the_twin_and_live_nodes_of_cells_have_graphs():
    with pytest.raises(BadInput, match="the paper engine has no task graphs"):
        unused_keys(with_graph(steps("")), "paper")
    with pytest.raises(BadInput, match="graph: this is for the cells problem"):
        load_scenario("mobile", [f"workload.classes=[{{name: flow, graph: {{{steps('')}}}}}]"])
