"""Loads and checks what a task function brings, and measured execution."""

from collections import Counter
from collections.abc import Iterator

from edgeledger.scenario import limits
from edgeledger.scenario.inputs import read_inputs
from edgeledger.scenario.loading.document import Tree
from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.loading.mistakes import Mistake
from edgeledger.scenario.schema.code import MODEL_FOLDER
from edgeledger.scenario.schema.distribution import RandomBits
from edgeledger.scenario.schema.scenario import Scenario

_FUNCTION = ("workload", "function")
_SIZES_GIVEN = "workload.function.inputs gives each task its size; remove this key"


def with_input_sizes(scenario: Scenario) -> Scenario:
    """A task is as large as one of the inputs, so every engine sends the same bits."""
    workload = scenario.workload
    if not (workload.function and workload.function.inputs):
        return scenario
    sizes = tuple(8.0 * len(payload) for payload in read_inputs(workload.function.inputs))
    return scenario.replace(workload=workload.replace(size=RandomBits(choice=sizes)))


def input_conflicts(scenario: Scenario, tree: Tree) -> Iterator[Mistake]:
    """`scenario` must have been validated from `tree`, which alone tells whether a user gave a size."""
    workload = scenario.workload
    if not (workload.function and workload.function.inputs):
        return
    if scenario.problem == "devices":
        yield (*_FUNCTION, "inputs"), "the devices problem splits a task's bits, and a real input cannot be split"
    if workload.has_graphs:
        yield (*_FUNCTION, "inputs"), "the later steps of a graph work on made-up bytes; remove the inputs or the graph"
    if (origin := tree.origin_of("workload", "size")) and origin.label not in BUILTINS:
        yield ("workload", "size"), _SIZES_GIVEN
    if workload.trace and workload.trace.size:
        yield ("workload", "trace", "size"), _SIZES_GIVEN
    for index, task_class in enumerate(workload.classes):
        if task_class.size:
            yield ("workload", "classes", index, "size"), _SIZES_GIVEN


def function_mistakes(scenario: Scenario) -> Iterator[Mistake]:
    if not (function := scenario.workload.function):
        return
    from packaging.requirements import InvalidRequirement, Requirement

    names = [path.name for path in {*scenario.plugin_files, *function.brought}]
    for name, times in Counter([*names, *[MODEL_FOLDER] * bool(function.model)]).items():
        if times > 1:
            yield _FUNCTION, f"two of its files or folders are called {name}, and nodes find them by name; rename one"
    for index, requirement in enumerate(function.requirements):
        try:
            Requirement(requirement)
        except InvalidRequirement:
            yield (*_FUNCTION, "requirements", index), "name a package as pip does, like onnxruntime>=1.20"
    if function.model_files and not function.model:
        yield (*_FUNCTION, "model_files"), "these are taken from a model; give workload.function.model too"


def measured_mistakes(scenario: Scenario) -> Iterator[Mistake]:
    if scenario.execution != "measured":
        return
    if scenario.time_scale not in ("auto", 1):
        yield ("time_scale",), "measured execution happens in real time; remove this key, or set execution: emulated"
    for server in scenario.servers:
        if server.discipline == "shared" or (scenario.problem == "devices" and not server.discipline):
            problem = "under measured execution a task has a worker to itself, so cores cannot be shared"
            yield ("servers", server.name, "discipline"), f"{problem}; set it to fifo, edf or priority"
        if server.cores > limits.WORKERS:
            yield ("servers", server.name, "cores"), f"under measured execution the limit is {limits.WORKERS} cores"
