"""A committee and proposer rule of your own: the least paid servers validate, and the poorest of them proposes.

    edgeledger run factory --policy greedy --set ledger.rule=examples/committee_rule.py:PoorestFirst --out runs/rule
    edgeledger ledger verify runs/rule --rule examples/committee_rule.py:PoorestFirst

Every replica calls the rule for every block, so it may depend on nothing but `standing`: no clock, no random numbers
and no memory of earlier calls.
"""

from edgeledger.ledger.rules import Standing


class PoorestFirst:
    def committee(self, standing: Standing) -> list[str]:
        """As many as the controller asked for, but not the ones that it named."""
        seats = len(standing.asked or standing.validators)
        return sorted(standing.candidates, key=standing.balances.__getitem__)[:seats]

    def proposers(self, standing: Standing) -> list[str]:
        """Equally poor validators take turns."""
        turn = standing.height % len(standing.validators)
        return sorted(standing.validators[turn:] + standing.validators[:turn], key=standing.balances.__getitem__)
