"""Read a Pegasus DAX, of version 2 or 3."""

from pathlib import Path
from xml.etree import ElementTree

from edgeledger.scenario.data.documents import check_xml
from edgeledger.scenario.data.graphs.draft import Draft
from edgeledger.scenario.data.graphs.jobs import Job, amount, draft_of
from edgeledger.scenario.errors import BadInput, printable


def read_dax(file: Path, content: bytes) -> Draft:
    check_xml(file, content)
    try:
        root = ElementTree.fromstring(content)
    except ElementTree.ParseError as error:
        raise BadInput(f"this is not valid XML ({error})") from None
    if (tag := root.tag.rpartition("}")[2]) != "adag":
        raise BadInput(f"this XML starts with <{printable(tag)}>, and a Pegasus DAX starts with <adag>")
    edges = {
        (parent.get("ref", ""), child.get("ref", "")): None
        for child in root.iterfind("{*}child")
        for parent in child.iterfind("{*}parent")
    }
    return draft_of([_job(job) for job in root.iterfind("{*}job")], edges)


def _job(job: ElementTree.Element) -> Job:
    """Version 3 gives the runtime as a profile, and calls a file's name `name` where version 2 has `file`."""
    name = job.get("id", "")
    runtime = job.get("runtime") or job.findtext("{*}profile[@key='runtime']")
    inputs, output_bytes = set(), {}
    for use in job.iterfind("{*}uses"):
        file, link = use.get("file") or use.get("name", ""), use.get("link")
        if link in ("input", "inout"):
            inputs.add(file)
        if link in ("output", "inout"):
            size = use.get("size") or use.findtext("{*}metadata[@key='size']")
            output_bytes[file] = amount(size, f"size for {printable(file)}", name)
    return Job(name, amount(runtime, "runtime", name), inputs, output_bytes)
