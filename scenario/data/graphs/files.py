"""Read a workflow file of any kind."""

from pathlib import Path

from edgeledger.scenario import limits
from edgeledger.scenario.data.documents import read_document
from edgeledger.scenario.data.graphs.dax import read_dax
from edgeledger.scenario.data.graphs.draft import Draft
from edgeledger.scenario.data.graphs.wfformat import read_wfformat
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.file_kinds import unpacked_name
from edgeledger.scenario.schema.graph import Graph

_FORMATS = {".json": "wfformat", ".xml": "dax", ".dax": "dax", ".csv": "alibaba"}


def read_workflow(graph: Graph, file: Path) -> Draft:
    kind = graph.format or _FORMATS.get(unpacked_name(file).suffix.lower())
    if not kind:
        raise BadInput("its name does not tell its kind; set `format` to wfformat, dax or alibaba")
    if kind == "alibaba":
        from edgeledger.scenario.data.graphs.alibaba import read_alibaba  # The readers of tables are slow to import.

        return read_alibaba(file, graph.job, graph.output or 0.0)
    if graph.job or graph.output is not None:
        raise BadInput("`job` and `output` are for Alibaba's batch_task files; remove them")
    _, content = read_document(file, limits.WORKFLOW_BYTES)
    return read_dax(file, content) if kind == "dax" else read_wfformat(file, content)
