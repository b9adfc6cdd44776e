"""Read SUMO floating-car data."""

from collections.abc import Iterator
from xml.parsers import expat

from edgeledger.scenario.data.readers.header import in_batches
from edgeledger.scenario.data.readers.request import Content, Request, Row
from edgeledger.scenario.errors import BadInput

_MOVERS = ("vehicle", "person", "container")


def read_sumo(request: Request) -> Content:
    return Content(in_batches(_rows(request), request.columns))


def _rows(request: Request) -> Iterator[Row]:
    """A row for each mover in each timestep, with the attributes of both as columns and its line as its number."""
    parser, file, names = expat.ParserCreate(), request.file, list(map(str, request.columns))
    rows: list[Row] = []
    timestep: dict[str, str] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal timestep
        if tag == "timestep":
            timestep = attributes
        elif tag in _MOVERS and timestep:
            values = (attributes.get(name, timestep.get(name, "")) for name in names)
            rows.append((parser.CurrentLineNumber, None, *values))

    def refuse_entity(*_: object) -> None:
        raise BadInput(f"{file}: it declares entities, which floating-car data has none of; remove its DOCTYPE")

    parser.StartElementHandler, parser.EntityDeclHandler = start, refuse_entity
    with request.plain.open("rb") as stream:
        while True:
            chunk = stream.read(1 << 20)
            try:
                parser.Parse(chunk, not chunk)
            except (expat.ExpatError, LookupError, UnicodeError) as error:
                raise BadInput(f"{file}: this is not valid XML ({error}); export it again with --fcd-output") from None
            yield from rows
            rows.clear()
            if not chunk:
                break
    if not timestep:
        raise BadInput(f"{file}: this XML has no timestep; the only XML that is read is SUMO's --fcd-output")
