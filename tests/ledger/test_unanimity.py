"""A block is unanimous only if every validator signed it."""

import pytest

from edgeledger.proto import ledger_pb2 as pb
from tests.ledger.cluster import Cluster, make_genesis
from tests.ledger.forgery import tell


@pytest.mark.parametrize("fault", ["forged by another", "for another block"])
def test_a_vote_that_is_not_a_commit_to_the_block_does_not_count(fault):
    cluster = Cluster(make_genesis()).start()
    cluster.stop("edge-3")
    cluster.commit()

    commit = pb.Vote(phase=pb.COMMIT, height=1, block_hash=cluster.chain[0].hash)
    if fault == "forged by another":
        tell(cluster, "edge-0", "edge-2", pb.Message(vote=pb.Signed(signer="edge-3", body=commit.SerializeToString())))
    else:
        commit.block_hash = bytes(32)
        tell(cluster, "edge-0", "edge-3", pb.Message(vote=cluster.signers["edge-3"].sign(pb.VOTE, commit)))
    assert cluster["edge-0"].status().unanimous_blocks == 0
