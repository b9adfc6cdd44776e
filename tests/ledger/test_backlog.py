"""However much has piled up during an outage, the chain resumes."""

from edgeledger.ledger.statements import Assignment, sign_order, sign_results, task_transaction
from tests.ledger.cluster import CYCLES, DELAY_S, Cluster, make_genesis

# As in the `mobile` scenario: ten 2 Mbit tasks a second, and a tenth of their bits in the block.
TASK_BITS, LINK_BPS, VERIFY_BPS = 2_000_000, 10e6, 8e6


def test_a_backlog_of_offloaded_bits_does_not_outlast_every_timeout():
    genesis = make_genesis(interval_s=0, capacity=2000, record_ratio_ppm=100_000, slowest_link_bps=LINK_BPS)

    def verify(facts, as_proposer, done):
        cluster.clock.call_at(cluster.clock.now() + (0 if as_proposer else facts.charged_bits / VERIFY_BPS), done)

    cluster = Cluster(genesis, verify=verify).start()
    cluster.partition("edge-0", "edge-1")
    for first in range(0, 500, 5):
        assignments = [Assignment(first + each, 1, 0, TASK_BITS, CYCLES, 1, b"") for each in range(5)]
        order = sign_order(cluster.signers["cell-0"], "edge-0", assignments)
        results = sign_results(cluster.signers["edge-0"], order, [b"result"] * 5)
        assert cluster["cell-0"].submit(task_transaction(order, results))
    cluster.run(3)

    cluster.route = lambda source, target, message, charge_bits: [DELAY_S + charge_bits / LINK_BPS]
    cluster.run(120, until=lambda: len(cluster.recorded) == 500)
    assert len(cluster.recorded) == 500
