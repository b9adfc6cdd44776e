"""One node's run on a fake clock, for tests that play all of its peers."""

import asyncio
from unittest import mock

from edgeledger.deploy.keys import write_keys
from edgeledger.experiment.live.plan import Scales, plans_for
from edgeledger.ledger.genesis import Genesis
from edgeledger.ledger.keys import Signer
from edgeledger.runtime.identity import Identity
from edgeledger.runtime.run import NodeRun
from tests.ledger.cluster import FakeClock


class RunClock(FakeClock):
    """Never late."""

    slip_s = 0.0
    due_s = FakeClock.now

    def late_s(self, at_s):
        return 0.0

    def call_at(self, at_s, action, slip_s=0.0):
        return super().call_at(at_s, action)

    def call_as(self, due_s, action, slip_s):
        action()


class Bench:
    """What the node sends is kept, and no socket is opened."""

    def __init__(self, scenario, node, keys):
        roles = [*(server.tier for server in scenario.servers), *["cell"] * scenario.cells.count, "controller"]
        members = [(name, role, "127.0.0.1:1") for name, role in zip(scenario.nodes, roles, strict=True)]
        plan = plans_for(scenario, write_keys(keys, members), 0, Scales(1, 1, 1e-9), None, False)[node]
        identities = {name: Identity.load(keys / name) for name in scenario.nodes}
        self.genesis = Genesis(plan.genesis)
        self.signers = {name: Signer(self.genesis, name, each.signing_seed) for name, each in identities.items()}

        async def build():
            with mock.patch("edgeledger.runtime.run.Clock", lambda *_: RunClock()):
                return NodeRun(identities[node], plan, keys, lambda event: None)

        self.run = asyncio.run(build())
        self._sent = []
        self.run.links.mesh.connected = lambda peer: True
        self.run.links.mesh.send = lambda peer, envelope: self._sent.append(envelope) or True

    def bodies(self, kind):
        return [envelope.body for envelope in self._sent if envelope.kind == kind]
