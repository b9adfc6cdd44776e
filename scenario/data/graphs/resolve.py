"""Fill in the table of each class's graph."""

from edgeledger.scenario.data.graphs.draft import Draft, table_of
from edgeledger.scenario.data.graphs.generated import random_graph
from edgeledger.scenario.data.mappings import record
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.graph import Graph, Step
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.workload import TaskClass


def with_graphs(scenario: Scenario) -> Scenario:
    classes = tuple(_with_table(each, scenario.name) for each in scenario.workload.classes)
    return scenario.replace(workload=scenario.workload.replace(classes=classes))


def _with_table(task_class: TaskClass, scenario_name: str) -> TaskClass:
    if not (graph := task_class.graph):
        return task_class
    try:
        table = table_of(_draft(graph), graph.reference_speed or 1.0, graph.data_scale)
    except BadInput as error:
        where = str(graph.file or f"{scenario_name}: workload.classes.{task_class.name}.graph")
        raise BadInput(str(error) if str(error).startswith(where) else f"{where}: {error}") from None
    if graph.file:
        record(graph.file.name, f"{len(table.ids):,} steps and {len(table['bits']):,} edges")
    return task_class.replace(graph=graph.replace(table=table))


def _draft(graph: Graph) -> Draft:
    if graph.steps:
        return _written(graph.steps)
    if graph.random:
        return random_graph(graph.random)
    from edgeledger.scenario.data.graphs.files import read_workflow  # Only scenarios with such a file pay for this.

    assert graph.file
    return read_workflow(graph, graph.file)


def _written(steps: tuple[Step, ...]) -> Draft:
    output = {step.name: step.output for step in steps}
    edges = {(parent, step.name): output.get(parent, 0.0) for step in steps for parent in step.after}
    return Draft([step.name for step in steps], [step.cycles for step in steps], edges)
