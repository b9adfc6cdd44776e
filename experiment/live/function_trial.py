"""Tries a task function as a node would: in a worker process, with no files but those that it brings."""

import asyncio
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from edgeledger.deploy.bundle import Bundle, not_installed
from edgeledger.deploy.models import is_on_hub
from edgeledger.node.payloads import Payloads
from edgeledger.node.workers import Workers
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.schema.code import TaskFunction
from edgeledger.scenario.schema.scenario import Scenario


def stage(function: TaskFunction, folder: Path) -> None:
    """Fill a folder as a node's is."""
    Bundle.of(function).copy_to(folder)
    shutil.copyfile(function.file, folder / function.file.name)


def try_function(scenario: Scenario, function: TaskFunction) -> str:
    """What came of it, for `scenario check`. Raises `BadInput` if it does not work. Nothing is downloaded."""
    if lacking := not_installed(function.requirements):
        return f"The task function was not tried, and cannot run on local. {lacking}"
    if function.model and is_on_hub(function.model):
        return f"The task function was not tried: a live run downloads {function.model} for it."

    async def warm(folder: Path) -> None:
        workers = Workers(function, folder)
        await workers.prepare(1, Payloads.of(function, folder, 0).samples(int(scenario.workload.mean_bits / 8)))
        await workers.time(1)
        workers.close()

    with TemporaryDirectory() as folder:
        stage(function, Path(folder))
        try:
            asyncio.run(warm(Path(folder)))
        except BadInput as error:
            raise BadInput(str(error).replace(f"{folder}/", "")) from None
    return "The task function works with the files that it brings."
