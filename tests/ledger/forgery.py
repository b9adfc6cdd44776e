"""Messages made by hand, for tests that play a peer."""

from edgeledger.ledger import merkle
from edgeledger.ledger.blocks import Block, Certified
from edgeledger.ledger.state import Draft
from edgeledger.ledger.transactions import read_transaction
from edgeledger.proto import ledger_pb2 as pb


def next_block(state, transactions, proposer=None, view=0, **overrides):
    """What an honest proposer would build, but for `overrides` of its header."""
    proposer = proposer or state.leader(view)
    draft = Draft(state, proposer)
    for data in transactions:
        draft.add(read_transaction(state.verifier, data, trusted=True))
    effect = draft.finish(None, {})
    header = {
        "height": state.height + 1,
        "epoch": state.epoch,
        "parent_hash": state.head,
        "proposer": proposer,
        "view": view,
        "next": effect.settings.to_wire(),
        "accounts_digest": effect.accounts_digest(state.genesis.format),
    }
    return with_transactions(pb.Header(**header | overrides), transactions)


def with_transactions(header, transactions):
    return Block.of(header, transactions, [merkle.leaf_hash(data) for data in transactions])


def vote(cluster, node, phase, block, view=0, kind=pb.VOTE):
    ballot = pb.Vote(phase=phase, height=block.header.height, view=view, block_hash=block.hash)
    return cluster.signers[node].sign(kind, ballot)


def view_change(cluster, node, view, height=1, **lock):
    return cluster.signers[node].sign(pb.VIEW_CHANGE, pb.ViewChange(height=height, view=view, **lock))


def proposal(cluster, node, block, view=0, **justification):
    prepare = vote(cluster, node, pb.PREPARE, block, view)
    return pb.Message(proposal=pb.Message.Proposal(prepare=prepare, block=block.write_to(pb.Block()), **justification))


def certified(block, votes):
    return Certified(block, 0, votes).as_message()


def tell(cluster, node, sender, message):
    cluster[node].receive(sender, message.SerializeToString())


def votes_cast(cluster, node):
    """The (height, view, phase) of each vote that an honest node has sent."""
    return set(cluster.votes[node])


def padded(transaction, size_bytes):
    """The same signed statements, with a field that no reader knows."""
    return transaction + pb.Member(name=" " * size_bytes).SerializeToString()
