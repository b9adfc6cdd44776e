"""The benchmarks' cluster: real processes, TLS and disks."""

import pytest

from benchmarks._ledger import PROTOCOLS, ledger_cluster
from edgeledger.ledger.audit import audit_run


@pytest.mark.full
@pytest.mark.parametrize("consensus", PROTOCOLS)
def test_what_the_benchmarks_count_is_on_a_chain_that_verifies(consensus):
    counts = []
    with ledger_cluster(consensus) as ledger:
        ledger.load(window=50, finished=lambda final: counts.append(final) or final >= 1000)
        audit = audit_run(ledger.folder)
    assert audit.ok and audit.replicas == 5
    assert audit.records >= counts[-1] >= 1000
