"""The compiled cache follows the sources that go into the kernels, and no others."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

from edgeledger.twin import compiling
from edgeledger.twin.compiling import compiled_files

TWIN = Path(compiling.__file__).resolve().parent


def borrowed_functions():
    """Those of other folders that the twin compiles, as in `compiled(terms.quorum)`."""
    for file in TWIN.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and re.fullmatch(r"(compiled|inlined)\(\w+\.\w+\)", ast.unparse(node)):
                module, name = ast.unparse(node.args[0]).split(".")
                yield getattr(getattr(import_module(f"edgeledger.twin.{file.stem}"), module), name)


def test_the_cache_watches_exactly_the_files_that_are_compiled():
    borrowed = {Path(inspect.getfile(function)).resolve() for function in borrowed_functions()}
    assert borrowed | set(TWIN.glob("*.py")) == set(compiled_files())


def test_editing_a_policy_or_the_schema_compiles_nothing():
    assert {file.parent.name for file in compiled_files()} == {"twin", "model", "ledger"}
