"""Parse GraphML and GML with NetworkX."""

import io
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any, cast
from xml.etree import ElementTree

import networkx as nx

from edgeledger.scenario import limits
from edgeledger.scenario.data.documents import check_xml, read_document
from edgeledger.scenario.errors import BadInput, printable

# NetworkX raises all of these for a malformed file.
_PARSING_ERRORS = (
    nx.NetworkXException,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    RecursionError,
    SyntaxError,
)
_GML_START = re.compile(r"^[ \t]*graph\s*\[", re.MULTILINE)


def parse_map(file: Path) -> "nx.MultiGraph[Any]":
    """Its nodes are the file's ids. It is a `MultiDiGraph` if the file says that its links are directed."""
    suffix, content = read_document(file, limits.MAP_BYTES)
    if suffix not in (".graphml", ".xml", ".gml"):
        raise BadInput(f"{file}: a map must be GraphML or GML, with a name that ends in .graphml or .gml")
    kind = "GML" if suffix == ".gml" else "GraphML"
    if kind == "GraphML":
        check_xml(file, content)
    try:
        graph = _gml(content) if kind == "GML" else _graphml(content)
    except _PARSING_ERRORS as error:
        raise BadInput(f"{file}: this is not valid {kind} ({printable(str(error))})") from None
    if not graph:
        raise BadInput(f"{file}: it has no routers")
    if len(graph) > limits.ROUTERS or graph.number_of_edges() > limits.NETWORK_LINKS:
        limit = f"{limits.ROUTERS:,} routers and {limits.NETWORK_LINKS:,} links"
        raise BadInput(f"{file}: the limit for a map is {limit}; cut it down")
    return graph


def _gml(content: bytes) -> "nx.MultiGraph[Any]":
    # Published maps have parallel links without saying so, and NetworkX takes those only in a declared multigraph.
    text = _GML_START.sub("graph [ multigraph 1 ", content.decode("utf-8-sig", "backslashreplace"), count=1)
    return cast("nx.MultiGraph[Any]", nx.parse_gml(text, label="id"))


def _graphml(content: bytes) -> "nx.MultiGraph[Any]":
    with warnings.catch_warnings(action="ignore"):  # About ports and keys without a type, which do not matter here.
        graph = cast("nx.MultiGraph[Any]", nx.read_graphml(io.BytesIO(content), force_multigraph=True))
    # NetworkX would merge two nodes with one id, and make up a node that only a link names.
    declared = Counter(node.get("id") for node in ElementTree.fromstring(content).iterfind(".//{*}node"))
    for node in graph:
        if declared[node] > 1:
            raise ValueError(f"two nodes have the id {node}")
        if not declared[node]:
            raise ValueError(f"a link leads to {node}, which is not one of its nodes")
    return graph
