"""What a cell tells the operator about a task that has settled."""

from edgeledger.ledger.statements import REPLACEMENT
from edgeledger.model.system import LOCAL
from edgeledger.node.steps import step_rows
from edgeledger.node.task import Part, Task
from edgeledger.proto import testbed_pb2 as pb
from edgeledger.scenario.world import FAILED


def add_row(tick: pb.Tick, task: Task, outcome: int, stages_s: list[float], last: Part | None) -> None:
    """`last` is the part that settled it."""
    # A graph's heaviest step stands for the task.
    placed = [max(task.parts, key=lambda part: part.cycles)] if task.graph and task.parts else task.parts
    remote = [part for part in placed if part.route.server != LOCAL]
    row = tick.tasks.add(
        task_id=task.id,
        outcome=outcome,
        server=max(remote, key=lambda part: part.bits).route.server if remote else -1,
        local=bool(task.parts) and not remote,
        block=last.block if last else -1,
        stages_s=stages_s,
        cpu_s=sum(part.cpu_s for part in task.parts),
        late_s=last.late_s if last else 0.0,
        failure=last.failure if last and outcome == FAILED else "",
        results=[part.result for part in task.parts if part.final],
        result_servers=[part.route.server for part in task.parts if part.final],
    )
    if task.graph:
        row.steps.extend(step_rows(task))
    if task.shares:
        final = {part.first_index: part for part in task.parts if part.final}
        row.replacements = sum(part.index >= REPLACEMENT for part in task.parts)
        row.shares.extend(task.shares)
        row.part_servers.extend(final[at].route.server if at in final else -1 for at in range(len(task.shares)))
        row.part_blocks.extend(final[at].block if at in final else -1 for at in range(len(task.shares)))
