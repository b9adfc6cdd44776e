"""`edgeledger ledger ...`: audit a live run's ledgers, with nothing running."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edgeledger.experiment.commands.common import ExitStatus
from edgeledger.experiment.results.alignment import aligned
from edgeledger.scenario.errors import BadInput

if TYPE_CHECKING:
    from edgeledger.ledger.genesis import Genesis
    from edgeledger.ledger.rules import Rule
    from edgeledger.ledger.state import State
    from edgeledger.ledger.statements import Record

app = typer.Typer(help="Verify, show and prove what a live run's ledger holds.", no_args_is_help=True)

PROBLEMS_SHOWN = 10

Place = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder, or one replica's .sqlite file.")]
OwnRule = Annotated[
    str | None, typer.Option("--rule", metavar="FILE.py:CLASS", help="The chain's committee rule, if it is your own.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Answer in JSON.")]


@app.command()
def verify(
    place: Place,
    genesis: Annotated[Path | None, typer.Option(metavar="FILE", help="Trust this genesis, not the replicas'.")] = None,
    rule: OwnRule = None,
    as_json: AsJson = False,
) -> None:
    """Check every replica from the genesis, against the others and against tasks.csv. Exits with 1 if any fails."""
    from edgeledger.ledger.audit import audit_run

    with _explaining():
        audit = audit_run(place, _load_rule(rule), _read_genesis(genesis) if genesis else None)
    if as_json:
        problems = [problem._asdict() for problem in audit.problems]
        print(json.dumps({"ok": audit.ok, **vars(audit), "chain_id": audit.chain_id.hex(), "problems": problems}))
    elif audit.ok:
        print(f"ok: {audit.replicas} replicas, {audit.blocks:,} blocks, {audit.records:,} records")
        print(f"chain {audit.chain_id.hex()}")
        print("no tasks.csv to compare" if audit.tasks is None else f"all {audit.tasks:,} tasks in tasks.csv match")
        for node, reached in audit.heights.items():
            if reached < audit.blocks:
                print(_printable(f"{node} is behind, at height {reached}"))
        for node, why in audit.missing.items():
            print(_printable(f"{node} is missing, as the summary records: {why}"))
        if not audit.finished:
            print("the run did not finish, so tasks.csv may lack tasks that are on the chain")
    else:
        first = audit.problems[0].height
        print("FAILED" if first is None else f"FAILED: the first bad height is {first}")
        for source, height, reason in audit.problems[:PROBLEMS_SHOWN]:
            print(_printable(f"{source}{'' if height is None else f', height {height}'}: {reason}"))
        if len(audit.problems) > PROBLEMS_SHOWN:
            print(f"and {len(audit.problems) - PROBLEMS_SHOWN:,} more, which --json lists")
    raise typer.Exit(ExitStatus.DONE if audit.ok else ExitStatus.FAILED)


@app.command()
def show(
    place: Place,
    records: Annotated[bool, typer.Option("--records", help="List the records in place of the blocks.")] = False,
    history: Annotated[bool, typer.Option("--history", help="List each change of a reputation instead.")] = False,
    height: Annotated[int | None, typer.Option(min=1, help="Only this block, with its records.")] = None,
    rule: OwnRule = None,
    as_json: AsJson = False,
) -> None:
    """List the blocks or records of the longest replica, and the balances and reputations after them."""
    from edgeledger.ledger.audit import check_chain, longest_replica
    from edgeledger.ledger.errors import Rejected
    from edgeledger.ledger.genesis import MICROTOKENS
    from edgeledger.ledger.keys import Verifier
    from edgeledger.ledger.state import State
    from edgeledger.ledger.store import SqliteStore

    tables: dict[str, list[dict[str, Any]]] = {"blocks": [], "records": [], "history": []}
    with _explaining(), closing(SqliteStore(longest_replica(place))) as store:
        if height and height > store.height():
            raise BadInput(f"--height {height}: the chain ends at height {store.height()}")
        state = State(Verifier(store.genesis), _load_rule(rule))
        before = state.reputation
        try:
            for block in check_chain(store, state):
                if height in (None, block.height):
                    tables["blocks"].append(
                        {
                            "height": block.height,
                            "hash": block.hash,
                            "proposer": block.proposer,
                            "view": block.view,
                            "proposed_s": round(block.proposed_s, 3),
                            "records": block.facts.records,
                            **block.settings._asdict(),
                        }
                    )
                    if records or height:
                        tables["records"] += [_record_row(block.height, record) for record in block.records()]
                    if history:
                        changed = [node for node in before if state.reputation[node] != before[node]]
                        tables["history"] += [
                            {"height": block.height, **_reputation_row(state, each)} for each in changed
                        ]
                before = state.reputation
                if block.height == height:
                    break
        except Rejected as rejection:
            raise Rejected(f"{store.path}, height {state.height + 1}: {rejection}") from None
    wanted = {"blocks": height or not (records or history), "records": height or records, "history": history}
    tables = {title: rows for title, rows in tables.items() if wanted[title]}
    tables["balances"] = [
        {"server": node, "tokens": balance / MICROTOKENS, "convicted": state.convicted.get(node, "")}
        for node, balance in state.balances.items()
    ]
    tables["reputations"] = [_reputation_row(state, node) for node in state.reputation]
    _print_tables(tables, as_json)


@app.command()
def prove(
    place: Place,
    task_id: Annotated[int, typer.Argument(metavar="TASK_ID", min=0, help="As in tasks.csv.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here, not to standard output.")] = None,
) -> None:
    """Write a task's inclusion proof, which `check` verifies given only the genesis."""
    from edgeledger.ledger import proof
    from edgeledger.ledger.audit import longest_replica
    from edgeledger.ledger.store import SqliteStore

    with _explaining(), closing(SqliteStore(longest_replica(place))) as store:
        text = proof.prove(store, task_id)
        proof.check_proof(store.genesis, text)
    if out:
        _write_new(out, text.encode())
    else:
        print(text, end="")


@app.command()
def recompute(
    place: Place,
    task_id: Annotated[int, typer.Argument(metavar="TASK_ID", min=0, help="As in tasks.csv.")],
    step: Annotated[int | None, typer.Option(min=0, help="Only this step of its graph, counted from 0.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="The run's, if DIR holds no summary.json.")] = None,
    function: Annotated[str | None, typer.Option(metavar="FILE.py:NAME", help="The run's task function.")] = None,
    inputs: Annotated[Path | None, typer.Option(metavar="PATH", help="That function's real inputs.")] = None,
    rule: OwnRule = None,
    as_json: AsJson = False,
) -> None:
    """Do the work of a task's records again, each from its own record alone. Exits with 1 if a result differs."""
    from edgeledger.ledger.audit import task_records
    from edgeledger.ledger.run_files import read_summary
    from edgeledger.ledger.statements import step_of
    from edgeledger.node import work
    from edgeledger.node.payloads import Payloads
    from edgeledger.scenario.inputs import read_inputs
    from edgeledger.scenario.limits import PAYLOAD_BITS

    with _explaining():
        records = task_records(place, task_id, _load_rule(rule))
    records = [(height, record) for height, record in records if step in (None, step_of(record.assignment.part))]
    if not records:
        raise BadInput(f"the chain has no record of task {task_id}" + ("" if step is None else f", step {step}"))
    try:
        seed = read_summary(place).seed if seed is None else seed
    except ValueError as error:
        raise BadInput(f"{place}: its summary is unreadable ({error}); give the run's --seed") from None
    if seed is None:
        raise BadInput(f"{place} holds no summary.json; give the run's --seed")
    rows, task_function = [], work.task_function(function)
    payloads = Payloads(seed, read_inputs(inputs) if inputs else ())
    for height, record in records:
        assignment = record.assignment
        if assignment.bits > PAYLOAD_BITS or not work.can_run(assignment.rounds, not function):
            raise BadInput(f"the record at height {height} asks for work that no server takes")
        data = payloads.input_of(assignment, record.input_digests)
        if not work.is_input_of(data, assignment, record.input_digests):
            problem = f"seed {seed} does not give the payload that the record at height {height} names"
            raise BadInput(f"{problem}; a run with real inputs needs --inputs")
        result, _ = work.execute(task_function, data, assignment.rounds)
        where = {"height": height, "step": step_of(assignment.part), "server": record.server}
        rows.append(where | {"recorded": record.result_digest, "recomputed": result})
        rows[-1]["matches"] = result == record.result_digest
    _print_tables({"recomputed": rows}, as_json)
    raise typer.Exit(ExitStatus.DONE if all(row["matches"] for row in rows) else ExitStatus.FAILED)


@app.command("genesis")
def export_genesis(place: Place, out: Annotated[Path, typer.Option(metavar="FILE", help="Write it here.")]) -> None:
    """Write the chain's genesis to a file, and print the chain's id: that file's SHA-256."""
    from edgeledger.ledger.audit import common_genesis

    with _explaining():
        genesis = common_genesis(place)
    _write_new(out, genesis.data)
    print(genesis.chain_id.hex())


@app.command()
def check(
    proof: Annotated[Path, typer.Argument(metavar="PROOF", help="A file that `prove` wrote.")],
    genesis: Annotated[Path, typer.Option(metavar="FILE", help="A file that `genesis` wrote.")],
    as_json: AsJson = False,
) -> None:
    """Check an inclusion proof against a genesis, and list what it proves. Exits with 1 if it does not hold."""
    from edgeledger.ledger.proof import check_proof

    with _explaining():
        inclusions = check_proof(_read_genesis(genesis), _read(proof))
    _print_tables({"proved": [_record_row(*inclusion) for inclusion in inclusions]}, as_json)


@contextmanager
def _explaining() -> Iterator[None]:
    """A ledger or proof that is wrong is a failure. One that is missing, or lacks its rule, is bad input."""
    from edgeledger.ledger.errors import NoLedger, Rejected, RuleError, StoreError

    try:
        yield
    except (NoLedger, RuleError) as error:
        raise BadInput(_printable(str(error))) from None
    except (Rejected, StoreError) as error:
        typer.echo(f"FAILED: {error}", err=True)
        raise typer.Exit(ExitStatus.FAILED) from None


def _load_rule(reference: str | None) -> "Rule | None":
    from edgeledger.ledger.rules import make_rule
    from edgeledger.scenario.plugins import load_object

    return make_rule(load_object(reference)) if reference else None


def _read(file: Path) -> bytes:
    if not file.is_file():
        raise BadInput(f"there is no file {file}")
    return file.read_bytes()


def _read_genesis(file: Path) -> "Genesis":
    from edgeledger.ledger.errors import Rejected
    from edgeledger.ledger.genesis import Genesis

    try:
        return Genesis(_read(file))
    except Rejected as rejection:
        raise BadInput(f"{file} is not a genesis ({rejection}): write one with `edgeledger ledger genesis`") from None


def _write_new(file: Path, content: bytes) -> None:
    if file.exists() or not file.parent.is_dir():
        raise BadInput(f"--out {file}: name a new file in a folder that exists")
    file.write_bytes(content)


def _record_row(height: int, record: "Record") -> dict[str, Any]:
    cell, server, assignment, result_digest, input_digests = record
    row = {"height": height, "cell": cell, "server": server, **assignment._asdict(), "result_digest": result_digest}
    return row | {"parents": tuple(parent.step for parent in assignment.parents), "input_digests": tuple(input_digests)}


def _reputation_row(state: "State", server: str) -> dict[str, Any]:
    from edgeledger.ledger.evidence import counted_evidence

    evidence = counted_evidence(state.genesis, state.evidence, server)
    return {"server": server, "reputation": state.reputation[server], **evidence}


def _print_tables(tables: dict[str, list[dict[str, Any]]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(tables, default=bytes.hex))
        return
    for title, rows in tables.items():
        print(f"{title}:" if rows else f"{title}: none")
        for line in aligned([list(row) for row in rows[:1]] + [list(map(_cell_text, row.values())) for row in rows]):
            print(f"  {line}")


def _cell_text(value: object) -> str:
    if isinstance(value, bytes):
        return value[:6].hex()
    return ",".join(map(_cell_text, value)) if isinstance(value, tuple) else _printable(str(value))


def _printable(text: str) -> str:
    """A ledger may come from anyone, so its names must not reach a terminal as control codes."""
    return text if text.isprintable() else repr(text)
