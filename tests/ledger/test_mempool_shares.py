"""No member can use up the room that validators keep for another."""

import pytest

from edgeledger.ledger.statements import check_order, sign_results, task_transaction
from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import Cluster, edges, make_genesis
from tests.ledger.forgery import padded, tell


def padded_out(cluster, data, number):
    return padded(data, 500_000 + number)


def answered_again(cluster, data, number):
    """The cell's order, with other results from its server."""
    order = check_order(cluster.signers["edge-3"], pb.Transaction.FromString(data).task.order.SerializeToString())
    return task_transaction(order, sign_results(cluster.signers["edge-3"], order, [b"%d" % number]))


@pytest.mark.parametrize(("variant", "count"), [(padded_out, 4), (answered_again, 1000)])
def test_variants_of_a_cells_transaction_do_not_crowd_the_cell_out(variant, count):
    cluster = Cluster(make_genesis(cells=60, interval_s=0)).start()
    seen = cluster.task(server="edge-3")
    flood = pb.Message.Transactions(transactions=[variant(cluster, seen, number) for number in range(count)])
    for node in edges(0, 1, 2):
        tell(cluster, node, "edge-3", pb.Message(transactions=flood))

    cluster.submit()
    cluster.run(0.5)
    assert ("cell-0", 1, 0) in cluster.recorded
