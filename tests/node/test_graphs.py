"""The steps of a graph on a cell and its servers: their times, their real inputs, and what is done when one is lost."""

import random
from contextlib import ExitStack
from itertools import count

import pytest

from edgeledger.ledger.restart import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.statements import REPLACEMENT, check_order, conviction_transaction, sign_mismatch, sign_results
from edgeledger.ledger.steps import first_break
from edgeledger.model.timeouts import MAX_ATTEMPTS
from edgeledger.node import waiting_room
from edgeledger.node.work import digest, hash_chain, output_bytes, output_of, payload_of
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, REJECTED
from tests.node.graphs import CELL, Nodes, one_task

OWN = -1
LEDGER = "ledger.consensus=pbft", "ledger.validators=4"


@pytest.fixture
def nodes(tmp_path):
    with ExitStack() as stack:
        folders = (tmp_path / str(number) for number in count())

        def start(scenario, **options):
            started = Nodes(scenario, next(folders), **options)
            stack.callback(started.close)
            return started

        yield start


def true_results(scenario):
    """The first task's, worked out with no node. Every step here is one round."""
    graph, results = scenario.workload.graphs[0], []
    for step in range(len(graph.names)):
        edges = zip(graph.parent[graph.child == step], graph.bits[graph.child == step], strict=True)
        data = b"".join(output_of(results[parent], step, output_bytes(int(bits))) for parent, bits in edges)
        results.append(digest(hash_chain(data or payload_of(0, 0, step, 100_000), 1)))
    return results


def first_of(kind, sender=None):
    """Loses the first such message."""
    lost = []

    def lose(name, peer, envelope):
        if envelope.kind == kind and sender in (None, name) and not lost:
            lost.append(envelope)
            return True
        return False

    return lose


def attempts(row):
    return [step.attempts for step in row.steps]


@pytest.mark.parametrize(
    ("servers", "cores", "finished_s", "latency_s"),
    [
        # The payload takes 10 ms on the radio and 10 ms of delay, and the last result 10 ms.
        ((0, 0, 0, 0), 1, [0.12, 0.32, 0.62, 0.72], 0.73),
        ((0, 0, 0, 0), 2, [0.12, 0.32, 0.42, 0.52], 0.53),
        # a's output takes 100 ms and a delay, b's 50 ms and a delay, and c's only the delay.
        ((0, 1, 2, 3), 1, [0.12, 0.43, 0.53, 0.64], 0.65),
        # Both of a's outputs cross one link, or one radio, in turn.
        ((0, 1, 1, 0), 2, [0.12, 0.43, 0.63, 0.74], 0.75),
        ((OWN, 0, 1, OWN), 1, [0.1, 0.41, 0.61, 0.72], 0.72),
        ((0, OWN, 0, 0), 1, [0.12, 0.43, 0.42, 0.59], 0.6),
        ((OWN,) * 4, 1, [0.1, 0.3, 0.6, 0.7], 0.7),
    ],
)
def test_a_diamond_takes_the_times_worked_out_by_hand(nodes, servers, cores, finished_s, latency_s):
    scenario = one_task(server=f"cores: {cores}")
    started = nodes(scenario).place(*servers)
    row = started.finish()
    assert [step.times_s[2] for step in row.steps] == pytest.approx(finished_s)
    assert (row.outcome, sum(row.stages_s)) == (ON_TIME, pytest.approx(latency_s))
    assert row.results == true_results(scenario) and attempts(row) == [1] * 4
    assert not (started.held() or started.messages(Envelope.FORWARD))


def test_only_the_last_steps_return_the_tasks_result(nodes):
    row = nodes(one_task(task="result_size: 1 Mbit")).place(0, 0, 0, 0).finish()
    assert [step.final_s for step in row.steps] == pytest.approx([0.13, 0.33, 0.63, 0.83])


def test_a_report_lists_every_step_with_its_stage(nodes):
    started = nodes(one_task("duration=2 s")).place(0, 1, 2, 3).run_until(0.2)
    started.cell.slot += 1
    started.cell.begin_slot()
    report = wire.Report.FromString(started.sent[-1][2].body).cell
    assert report.stages == [wire.FINAL, wire.AT_SERVER, wire.AT_SERVER, wire.WAITING]
    assert (report.steps, report.servers, report.bits) == ([0, 1, 2, 3], [0, 1, 2, 3], [1e5, 0, 0, 0])


def test_a_killed_servers_step_is_redone_alone_from_its_parents_server(nodes):
    started = nodes(scenario := one_task()).place(0, 1, 2, 3).run_until(0.3)
    started.kill("edge-3")
    row = started.finish()
    assert attempts(row) == [1, 1, 2, 1] and row.results == true_results(scenario)
    assert started.messages(Envelope.FORWARD) == [(CELL, "edge-1")]


def test_with_its_parents_server_gone_too_a_step_gets_its_input_from_the_cell(nodes):
    started = nodes(scenario := one_task()).place(0, 1, 0, 3).run_until(0.3)
    started.kill("edge-1")
    row = started.finish()
    assert attempts(row) == [1, 1, 2, 1] and row.results == true_results(scenario)
    assert (CELL, "edge-2") in started.messages(Envelope.OUTPUT) and not started.messages(Envelope.FORWARD)


@pytest.mark.parametrize("servers", [(0, 1, 2, 3), (0, OWN, 0, 0), (OWN, 1, 2, 3)])
def test_a_lost_output_is_sent_again_and_no_step_is_redone(nodes, servers):
    started = nodes(scenario := one_task(), lose=first_of(Envelope.OUTPUT)).place(*servers)
    row = started.finish()
    assert attempts(row) == [1] * 4 and row.results == true_results(scenario)
    assert started.runs[CELL].counts["outputs_resent"] == 1 and sum(row.stages_s) < 2.5


def test_a_slow_output_is_not_taken_for_a_lost_one(nodes):
    started = nodes(one_task("links.rates=[200 kbit/s]", "workload.deadline=20 s")).place(0, 1, 2, 3)
    assert started.finish().steps[1].times_s[0] == pytest.approx(5.13)
    assert started.messages(Envelope.TRAILER) and not started.runs[CELL].counts["outputs_resent"]


def test_a_step_gets_its_input_where_two_servers_cannot_reach_each_other(nodes):
    started = nodes(one_task(), lose=lambda name, peer, _: (name, peer) == ("edge-1", "edge-2")).place(0, 1, 0, 0)
    row = started.finish()
    assert row.outcome == LATE and attempts(row) == [1] * 4


def test_a_step_that_no_input_reaches_fails_its_task(nodes):
    started = nodes(one_task(), lose=lambda name, peer, envelope: envelope.kind == Envelope.OUTPUT).place(OWN, 1, 1, 1)
    row = started.finish()
    assert row.outcome == FAILED and max(attempts(row)) == MAX_ATTEMPTS
    assert not started.run_until(70).held()


def test_a_refused_step_ends_its_task_and_frees_the_others(nodes):
    fan = ", ".join(f"{{name: {name}, cycles: 0.2 Gcycle, after: [a]}}" for name in "bcd")
    graph = f"steps: [{{name: a, cycles: 0.1 Gcycle}}, {fan}, {{name: e, cycles: 0.1 Gcycle, after: [b, c, d]}}]"
    started = nodes(one_task(graph=graph, server="buffer: 2")).place(0, 1, 1, 1, 2).run_until(0.4)
    assert [row.outcome for row in started.rows()] == [REJECTED]
    # b was running, c was queued, d met the full buffer, and e waited for its inputs.
    assert started.executions() == {"edge-1": 1, "edge-2": 1} and not started.held()


def test_what_a_silent_cell_left_is_forgotten(nodes):
    started = nodes(one_task(), lose=first_of(Envelope.WORK)).place(0, 1, 2, 3).run_until(0.1)
    started.down.add(CELL)
    assert started.held() and not started.run_until(2 * waiting_room.KEPT_S).held()


def test_inputs_beyond_the_memory_limit_are_made_again(nodes, monkeypatch):
    monkeypatch.setattr(waiting_room, "MAX_HELD_BYTES", 1000)
    started = nodes(scenario := one_task()).place(0, 1, 2, 3).run_until(0.5)
    room = started.servers["edge-4"]._outputs.room
    assert (room.held_inputs, room.held_bytes) == (1, 0)
    assert started.finish().results == true_results(scenario)


@pytest.mark.parametrize("wrong", ["data", "size", "result", "signer", "edge"])
def test_an_output_that_is_not_its_parents_is_not_worked_on(nodes, wrong):
    def spoil(name, peer, envelope):
        if (name, peer, envelope.kind) == ("edge-1", "edge-2", Envelope.OUTPUT):
            output = wire.Output.FromString(envelope.body)
            if wrong in ("result", "signer"):
                output.result, output.data = b"other", output_of(b"other", 1, len(output.data))
            if wrong == "signer":
                signer = started.servers["edge-3"].signer
                output.results = sign_results(signer, check_order(signer, output.order), [b"other"])
            output.edge.task_id += wrong == "edge"
            output.data = {"data": bytes(len(output.data)), "size": output.data[:-1]}.get(wrong, output.data)
            envelope.body = output.SerializeToString()

    started = nodes(scenario := one_task(), lose=spoil)
    row = started.place(0, 1, 2, 3).finish()
    assert row.results == true_results(scenario) and attempts(row) == [1] * 4 and not started.held()
    assert started.runs[CELL].counts["outputs_resent"] == 1


def test_a_server_that_signs_two_results_has_the_steps_that_used_the_other_one_redone(nodes):
    def two_faced(name, peer, envelope):
        if (name, peer, envelope.kind) == ("edge-1", "edge-2", Envelope.OUTPUT) and not lied:
            output, signer = wire.Output.FromString(envelope.body), started.servers["edge-1"].signer
            output.result, output.data = b"other", output_of(b"other", 1, len(output.data))
            output.results = sign_results(signer, check_order(signer, output.order), [b"other"])
            envelope.body = output.SerializeToString()
            lied.append(True)

    lied, started = [], nodes(scenario := one_task(), lose=two_faced)
    row = started.place(0, 1, 2, 3).finish()
    assert row.results == true_results(scenario) and attempts(row) == [1, 2, 1, 2]


def chain_records(started):
    state = State(started.cell.signer)
    return [(block.height, record) for block in replay(started.cell.store, state) for record in block.records()]


def test_a_task_is_final_with_its_last_record_and_each_binds_its_inputs(nodes):
    started = nodes(scenario := one_task(*LEDGER, "ledger.audit_share=1")).place(0, 1, OWN, 3)
    row, (a, b, c, _) = started.finish(), true_results(scenario)
    records = chain_records(started)
    assert {record.assignment.part: list(record.input_digests) for _, record in records} == {
        0: [],
        1: [a],
        2: [a],
        3: [b, c],
    }
    assert row.block == records[-1][0] and sum(row.stages_s) == pytest.approx(row.steps[3].final_s)
    counts = started.runs[CELL].counts
    assert (counts["checks"], counts["disputed"]) == (3, 0)


def test_a_convicts_step_is_redone_with_what_rests_on_it_and_no_honest_server_is_blamed(nodes):
    scenario = one_task(*LEDGER, "ledger.audit_share=1", "faults=[{cheat: edge-2, at: 0 s}]")
    started = nodes(scenario).place(0, 1, 2, 3)
    assert started.finish().results == true_results(scenario)
    assert started.cell.replica.state.convicted == {"edge-2": "cheating"}
    records = chain_records(started)
    assert sorted(record.assignment.part for _, record in records) == [0, 1, 1, 2, 3, 3 + REPLACEMENT]
    assert first_break(records) is None


def test_an_overturned_step_is_replaced_with_what_rests_on_it(nodes):
    """Two servers can convict no one, so a trial settles it."""
    two = "servers=[{name: edge, count: 2, speed: 1 GHz}]", "ledger.validators=2"
    scenario = one_task(*LEDGER, *two, "ledger.audit_share=1", "faults=[{cheat: edge-2, at: 0 s, for: 0.3 s}]")
    started = nodes(scenario).place(0, 1, 0, 0)
    assert started.finish().results == true_results(scenario) and not started.cell.replica.state.convicted
    parts = sorted(record.assignment.part for _, record in chain_records(started))
    assert parts == [0, 1, 2, 3, 1 + REPLACEMENT, 3 + REPLACEMENT]


@pytest.mark.parametrize("seed", range(2))
def test_a_random_graph_with_a_cheat_ends_with_true_results_and_a_sound_chain(nodes, seed):
    graph = f"random: {{steps: 10, width: 3, data_per_gcycle: 100 kbit, seed: {seed}}}"
    scenario = one_task(*LEDGER, "ledger.audit_share=1", "faults=[{cheat: edge-2, at: 0 s}]", graph=graph)
    started = nodes(scenario).place(*random.Random(seed).choices([OWN, 0, 1, 1, 2, 3], k=10))
    assert started.finish().results == true_results(scenario)
    assert first_break(chain_records(started)) is None and not started.run_until(60).held()


@pytest.mark.parametrize("seed", range(8))
def test_a_random_graph_gets_its_true_results_whatever_is_lost(nodes, seed):
    chance = random.Random(seed)
    scenario = one_task(graph=f"random: {{steps: 12, width: 4, data_per_gcycle: 100 kbit, seed: {seed}}}")
    started = nodes(scenario, lose=lambda *_: chance.random() < 0.08)
    started.place(*chance.choices(range(OWN, 4), k=12)).run_until(chance.uniform(0, 0.6))
    started.kill(chance.choice(list(started.servers)))
    assert started.finish().results == true_results(scenario)
    assert not started.run_until(70).held()


def test_a_step_that_is_running_as_its_task_is_refused_gets_its_record(nodes):
    fan = ", ".join(f"{{name: {name}, cycles: 0.2 Gcycle, after: [a]}}" for name in "bcd")
    scenario = one_task(*LEDGER, graph=f"steps: [{{name: a, cycles: 0.1 Gcycle}}, {fan}]", server="buffer: 2")
    started = nodes(scenario).place(0, 1, 1, 1)
    assert started.finish().outcome == REJECTED and len(started.rows()) == 1
    assert sorted(record.assignment.part for _, record in chain_records(started)) == [0, 1]
    assert not started.held()


@pytest.mark.parametrize("restart_s", [0.05, 0.3, 0.6, 0.66])
def test_a_cell_that_restarts_within_a_graph_leaves_a_sound_chain_and_nothing_held(nodes, restart_s):
    scenario = one_task(*LEDGER, "ledger.audit_share=1", "faults=[{cheat: edge-2, at: 0 s}]")
    started = nodes(scenario).place(0, 1, OWN, 3).run_until(restart_s).restart_cell().run_until(70)
    assert first_break(chain_records(started)) is None and not started.held()
    assert set(started.cell.replica.state.convicted) <= {"edge-2"}
    assert all(row.results == true_results(scenario) for row in started.rows())


def test_a_restarted_cell_redoes_a_convicts_step_with_what_rests_on_it(nodes):
    """The graph is final and unchecked, so the cell knows it only from the chain."""
    scenario = one_task(*LEDGER, "faults=[{cheat: edge-2, at: 0 s}]")
    started = nodes(scenario).place(0, 1, 2, 3)
    assert started.finish().results != true_results(scenario)
    started.restart_cell()
    (forged,) = (record for _, record in chain_records(started) if record.server == "edge-2")
    accusations = [sign_mismatch(started.servers[name].signer, forged, b"true") for name in ("edge-1", "edge-3")]
    started.servers["edge-1"].replica.submit(conviction_transaction(accusations))
    assert started.run_until(50).rows()[-1].results == true_results(scenario)
    assert first_break(chain_records(started)) is None
