"""What each kind of adversary sends, on a real server."""

import pytest
from prometheus_client import CollectorRegistry

from edgeledger.ledger.statements import Assignment, check_mismatch, check_results, sign_order, sign_results
from edgeledger.node import metrics
from edgeledger.node.dishonest import server_for
from edgeledger.node.server import ServerNode
from edgeledger.node.work import digest, hash_chain
from edgeledger.proto import mesh_pb2 as wire
from edgeledger.proto.mesh_pb2 import Envelope
from tests.live.runs import light
from tests.node.bench import Bench

TRUE = digest(hash_chain(b"x", 1))


class ServerBench(Bench):
    def __init__(self, keys, faults, node="edge-1"):
        keys.mkdir(exist_ok=True)
        super().__init__(light("cells.count=1", f"faults={faults}"), node, keys)
        self.server = server_for(self.run, metrics.ServerMetrics(CollectorRegistry()))

    def order(self, server, task):
        return sign_order(self.signers["cell-1"], server, [Assignment(task, 0, 0, 8, 1, 1, digest(b"x"))])

    def ask(self, kind, request, answer_kind):
        self._sent.clear()
        self.run.links.deliver("cell-1", kind, request.SerializeToString())
        self.run.clock.run(0.01)
        return self.bodies(answer_kind)

    def result(self, task):
        """None if it does not answer."""
        order = self.order(self.server.name, task)
        answers = self.ask(Envelope.WORK, wire.Work(order=order.data, payloads=[b"x"]), Envelope.DONE)
        return (
            check_results(self.server.signer, order, wire.Done.FromString(answers[0]).results)[0] if answers else None
        )

    def testimony(self, producer, result):
        order = self.order(producer, 0)
        check = wire.Check(
            order=order.data, results=sign_results(self.signers[producer], order, [result]), payload=b"x"
        )
        mismatch = wire.Verdict.FromString(*self.ask(Envelope.CHECK, check, Envelope.VERDICT)).mismatch
        return check_mismatch(self.server.signer, mismatch)[1].recomputed_digest if mismatch else result


@pytest.fixture
def bench_of(tmp_path):
    made = []

    def make(*arguments):
        made.append(ServerBench(tmp_path / str(len(made)), *arguments))
        return made[-1]

    yield make
    for bench in made:
        bench.server.close()


def test_a_server_that_no_fault_names_runs_no_dishonest_code(bench_of):
    assert type(bench_of("[{at: 0 s, cheat: edge-2}]").server) is ServerNode


@pytest.mark.parametrize("kind", ["cheat", "flaky"])
def test_a_share_of_the_tasks_is_struck_while_the_fault_is_on(bench_of, kind):
    bench, shares = bench_of(f"[{{at: 1 s, {kind}: edge-1, share: 0.4, for: 1 s, every: 2 s}}]"), []
    for _ in range(4):
        struck = [result for result in map(bench.result, range(60)) if result != TRUE]
        assert all((result is None) == (kind == "flaky") for result in struck)
        shares.append(len(struck) / 60)
        bench.run.clock.run(0.41)
    assert shares[0] == shares[2] == 0 and shares[1] == shares[3] == pytest.approx(0.4, abs=0.2)


def test_colluders_vouch_for_each_other_and_agree_on_a_false_accusation(bench_of):
    faults = "[{at: 0 s, collude: [edge-1, edge-2]}, {at: 0 s, accuse: edge-1}, {at: 0 s, accuse: edge-2}]"
    one, other = bench_of(faults), bench_of(faults, "edge-2")
    assert one.testimony("edge-2", b"forged") == other.testimony("edge-1", b"forged") == b"forged"
    assert one.testimony("edge-3", TRUE) == other.testimony("edge-3", TRUE) != TRUE


def test_a_lone_accuser_never_claims_the_same_twice_and_a_cheat_checks_honestly(bench_of):
    accuser, cheat = bench_of("[{at: 0 s, accuse: edge-1}]"), bench_of("[{at: 0 s, cheat: edge-1}]")
    assert len({TRUE, accuser.testimony("edge-3", TRUE), accuser.testimony("edge-3", TRUE)}) == 3
    assert cheat.testimony("edge-3", b"forged") == TRUE


def test_a_liar_reports_an_empty_queue_twice_its_speed_and_a_longer_chain(bench_of):
    bench = bench_of("[{at: 0 s, lie: edge-1}]")
    bench.server.slot = 0
    bench.run.links.deliver(
        "cell-1", Envelope.WORK, wire.Work(order=bench.order("edge-1", 0).data, payloads=[b"x"]).SerializeToString()
    )
    true, told = ServerNode.slot_report(bench.server), bench.server.slot_report()
    assert (true.server.queue_tasks, told.server.queue_tasks, told.server.speed_hz) == (1, 0, 2 * true.server.speed_hz)
    assert told.chain.height > true.chain.height and "edge-2" in told.chain.convicted
