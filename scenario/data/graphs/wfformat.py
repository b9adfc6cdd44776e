"""Read WfFormat, the JSON of WfCommons, in versions 1.2 to 1.5."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from edgeledger.scenario.data.documents import parse_json
from edgeledger.scenario.data.graphs.draft import Draft
from edgeledger.scenario.data.graphs.jobs import Job, amount, draft_of
from edgeledger.scenario.errors import BadInput, printable


class _Object(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class _File(_Object):
    name: str = Field(validation_alias=AliasChoices("id", "name"))
    size: Any = Field(None, validation_alias=AliasChoices("sizeInBytes", "size"))
    """In bytes in every version, as the format's own migration tool takes it."""
    path: str = ""
    link: str = ""


class _Task(_Object):
    id: str = ""
    name: str = ""
    runtime: Any = Field(None, validation_alias=AliasChoices("runtimeInSeconds", "runtime"))
    parents: list[str] = Field([], fail_fast=True)
    children: list[str] = Field([], fail_fast=True)
    files: list[_File] = Field([], fail_fast=True)
    """Up to 1.4. Later versions have the two lists of names below."""
    input_files: list[str] = Field([], fail_fast=True)
    output_files: list[str] = Field([], fail_fast=True)


class _Tasks(_Object):
    tasks: list[_Task] = Field([], validation_alias=AliasChoices("tasks", "jobs"), fail_fast=True)
    files: list[_File] = Field([], fail_fast=True)


class _Workflow(_Tasks):
    """Up to 1.4 it lists its tasks itself. Version 1.5 keeps what they are apart from how long they took."""

    specification: _Tasks | None = None
    execution: _Tasks = _Tasks(tasks=[], files=[])


class _Instance(_Object):
    workflow: _Workflow


def read_wfformat(file: Path, content: bytes) -> Draft:
    try:
        workflow = _Instance.model_validate(parse_json(file, content)).workflow
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        problem = "is missing" if first["type"] == "missing" else "is of the wrong type"
        raise BadInput(f"this is not WfFormat 1.2 to 1.5: {place} {problem}") from None
    if workflow.specification:
        tasks, jobs = workflow.specification.tasks, _specified_jobs(workflow.specification, workflow.execution)
    else:
        tasks, jobs = workflow.tasks, _listed_jobs(workflow.tasks)
    # Some writers refer to a task by its name and some by its id.
    step = {key: job.name for task, job in zip(tasks, jobs, strict=True) for key in (task.id, task.name)}
    step |= {job.name: job.name for job in jobs}
    edges: dict[tuple[str, str], None] = {}
    for task, job in zip(tasks, jobs, strict=True):
        edges |= dict.fromkeys((step.get(parent, parent), job.name) for parent in task.parents)
        edges |= dict.fromkeys((job.name, step.get(child, child)) for child in task.children)
    return draft_of(jobs, edges)


def _specified_jobs(specification: _Tasks, execution: _Tasks) -> list[Job]:
    sizes = {file.name: file.size for file in specification.files}
    runtimes = {task.id: task.runtime for task in execution.tasks}
    return [
        Job(
            task.id,
            amount(runtimes.get(task.id), "runtime under `execution`", task.id),
            set(task.input_files),
            {file: amount(sizes.get(file), f"size for {printable(file)}", task.id) for file in task.output_files},
        )
        for task in specification.tasks
    ]


def _listed_jobs(tasks: list[_Task]) -> list[Job]:
    jobs, times = [], Counter(task.name for task in tasks)
    for task in tasks:
        name = task.name if task.name and times[task.name] == 1 else task.id or task.name
        outputs = {file.path + file.name: file.size for file in task.files if file.link.lower() == "output"}
        sizes = {file: amount(size, f"size for {printable(file)}", name) for file, size in outputs.items()}
        inputs = {file.path + file.name for file in task.files if file.link.lower() == "input"}
        jobs.append(Job(name, amount(task.runtime, "runtime", name), inputs, sizes))
    return jobs
