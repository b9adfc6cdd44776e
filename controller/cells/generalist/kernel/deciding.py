"""The kernel: one episode's whole decision."""

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Network, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.blocks import foresee_carrier
from edgeledger.controller.cells.generalist.kernel.ledger import choose_ledger
from edgeledger.controller.cells.generalist.kernel.placing import follow_open_work, place_tasks, read_table
from edgeledger.controller.cells.generalist.kernel.servers import appraise_servers, believe_reports
from edgeledger.twin.compiling import compiled
from edgeledger.twin.pointers import row_of


@compiled
def decide(row: int, networks: Network, facts: Facts, batch: Seen, plans: Plan) -> None:
    """`plans` must be all zeros, but for its memory. Each episode may have its own weights."""
    network, seen, plan = row_of(networks, row % len(networks.task)), row_of(batch, row), row_of(plans, row)
    read_table(facts, seen, plan)
    believe_reports(facts, seen, plan)
    appraise_servers(network, facts, seen, plan)
    foresee_carrier(facts, seen, plan)
    follow_open_work(facts, seen, plan)
    place_tasks(network, facts, seen, plan)
    choose_ledger(network, facts, seen, plan)
