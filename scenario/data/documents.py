"""Read a file that is parsed whole, such as a map or a workflow, after checking what parsing it would cost."""

import json
from pathlib import Path
from typing import Any
from xml.parsers import expat

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.unpack import unpacked
from edgeledger.scenario.errors import BadInput, printable


def read_document(file: Path, most_bytes: int) -> tuple[str, bytes]:
    """The end of its name in lower case, and its content. Both are those of what a compressed file holds."""
    with unpacked(file, most_bytes, f"the limit for such a file is {most_bytes:,} bytes") as plain:
        return plain.suffix.lower(), plain.read_bytes()


def check_xml(file: Path, content: bytes) -> None:
    """Refuse XML that is malformed, or that would grow in memory, before a library builds its tree."""
    parser, values = expat.ParserCreate(namespace_separator=" "), 0

    def count(_: str, attributes: dict[str, str]) -> None:
        nonlocal values
        _check_values(file, values := values + 1 + len(attributes))

    def refuse_declarations(_name: str, _system: str | None, _public: str | None, has_declarations: int) -> None:
        if has_declarations:
            raise BadInput(f"{file}: it declares XML entities or defaults, which are not read; remove its DOCTYPE")

    parser.StartElementHandler, parser.StartDoctypeDeclHandler = count, refuse_declarations
    try:
        parser.Parse(content, True)
    except BadInput:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise BadInput(f"{file}: this is not valid XML ({printable(str(error))})") from None


def parse_json(file: Path, content: bytes) -> Any:
    _check_values(file, sum(map(content.count, (b",", b"[", b"{"))))
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{file}: this is not valid JSON ({printable(str(error))})") from None


def _check_values(file: Path, values: int) -> None:
    if values > limits.DOCUMENT_VALUES:
        raise BadInput(f"{file}: the limit for such a file is {limits.DOCUMENT_VALUES:,} values; cut it down")
