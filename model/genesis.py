"""The genesis of a scenario's chain. Live nodes start from it, and the twin shows it to a user's committee rule."""

from collections.abc import Mapping

from edgeledger.ledger.genesis import MICROTOKENS, Caps
from edgeledger.ledger.reputation import MILLION, ReputationTerms
from edgeledger.ledger.wire import FORMAT
from edgeledger.model.system import System
from edgeledger.proto import ledger_pb2 as pb
from edgeledger.scenario.schema.scenario import Scenario


def reputation_terms(scenario: Scenario) -> ReputationTerms:
    keys = scenario.ledger.reputation
    return ReputationTerms(
        keep_ppm=MILLION - round(keys.forgetting * MILLION),
        prior_good=keys.prior_good,
        prior_bad=keys.prior_bad,
        mismatch_weight=keys.mismatch_weight,
        unanswered_weight=keys.unanswered_weight,
        margin_ppm=round(keys.margin * MILLION),
    )


def encode_genesis(scenario: Scenario, public_keys: Mapping[str, bytes], caps: Caps, nonce: bytes) -> bytes:
    ledger, system = scenario.ledger, System.of(scenario)
    chain = system.chain
    roles = [pb.EDGE if server.tier == "edge" else pb.CLOUD for server in scenario.servers]
    roles += [pb.CELL] * scenario.cells.count + [pb.CONTROLLER]
    members = [
        pb.Member(node=node, name=name, role=role, public_key=public_keys[node])
        for node, name, role in zip(scenario.nodes, scenario.node_index, roles, strict=True)
    ]
    for member, server, rate in zip(members, scenario.servers, system.servers["tokens_per_cycle"], strict=False):
        member.stake_microtokens = round(server.stake * MICROTOKENS)
        member.microtokens_per_gcycle = round(rate * 1e9 * MICROTOKENS)
    rule = ledger.rule or ("pos" if chain.proposer_by_stake else "pbft")
    return pb.Genesis(
        format=FORMAT,
        nonce=nonce,
        members=members,
        settings=pb.Settings(
            validators=[scenario.servers[edge].node for edge in scenario.edges[: chain.seats]],
            interval_s=ledger.intervals[0],
            block_bits=round(ledger.block_sizes[0]),
        ),
        rule=rule if isinstance(rule, str) else rule.name,
        seats_by_stake=chain.seats_by_stake,
        poisson_lambda=round(scenario.devices.poisson_lambda),
        header_bits=chain.header_bits,
        record_bits=chain.record_bits,
        padding=chain.padding,
        record_ratio_ppm=chain.record_ratio_ppm,
        verify_cycles_per_bit=round(chain.verify_cycles_per_bit),
        slowest_link_bps=chain.slowest_link_bps,
        delay_s=chain.longest_delay_s,
        slack_s=chain.slack_s,
        protocol="hotstuff" if ledger.consensus == "hotstuff" else "pbft",
        max_order_records=caps.records,
        max_order_bits=caps.bits,
        max_order_cycles=caps.cycles,
        reputation=pb.ReputationTerms(**reputation_terms(scenario)._asdict()),
    ).SerializeToString()
