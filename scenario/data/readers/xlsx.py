"""Read one sheet of an Excel workbook."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing

from edgeledger.scenario import limits
from edgeledger.scenario.data.readers.header import NumberedRows, content_of
from edgeledger.scenario.data.readers.request import Content, Request
from edgeledger.scenario.errors import BadInput, printable
from edgeledger.scenario.schema.keys import nearest


def read_xlsx(request: Request) -> Content:
    return content_of(_rows(request), request)


def _rows(request: Request) -> NumberedRows:
    source, cells = request.source, 0
    for number, values in enumerate(_values(request), 1):
        if (cells := cells + len(values)) > limits.DATA_VALUES:
            raise BadInput(f"{request.file}: the limit for a worksheet is {limits.DATA_VALUES:,} values; cut it down")
        fields = [_as_text(value, source.decimal or ".") for value in values]
        is_comment = source.comment and "".join(fields).lstrip().startswith(source.comment)
        yield number, [] if is_comment or number <= (source.skip_rows or 0) else fields


def _as_text(value: object, decimal: str) -> str:
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    return "" if value is None else str(value)


def _values(request: Request) -> Iterator[tuple[object, ...]]:
    """Each row from the first. A formula has the value that was saved with it."""
    import openpyxl  # Imported here, since it takes longer to load than a small CSV file does.

    # Its warnings are about styles and extensions, which hold no data.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    try:
        _check_size(request)
        with closing(openpyxl.load_workbook(request.plain, read_only=True, data_only=True, keep_links=False)) as book:
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            name = request.source.sheet or next(iter(sheets))
            if name not in sheets:
                raise BadInput(f"{request.file}: it has no sheet called {name}; {nearest(name, sheets)}")
            sheets[name].reset_dimensions()  # Some programs state a wrong size, which would cut rows off.
            yield from sheets[name].iter_rows(values_only=True)
    except BadInput:
        raise
    except Exception as error:  # openpyxl passes on whatever error a damaged part causes.
        cause = printable(str(error.__cause__ or error))
        fix = "save it again as .xlsx, with no password"
        raise BadInput(f"{request.file}: this is not a workbook that can be read ({cause}); {fix}") from None


def _check_size(request: Request) -> None:
    """A workbook is a zip archive, and zipfile reads no more of a member than the size that it states."""
    with zipfile.ZipFile(request.plain) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            limit = f"the limit for a workbook is {limits.WORKBOOK_BYTES:,} bytes"
            raise BadInput(f"{request.file}: it expands too far, as {limit}; save it as CSV")
