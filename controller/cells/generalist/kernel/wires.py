"""The wired links of a network, on which this decision's payloads and outputs wait for each other."""

from edgeledger.controller.cells.generalist.kernel.arrays import Facts, Plan, Seen
from edgeledger.controller.cells.generalist.kernel.layers import saturated
from edgeledger.model.routes import NO_LINK
from edgeledger.twin.compiling import compiled


@compiled
def cross(
    facts: Facts, seen: Seen, plan: Plan, sender: int, server: int, bits: float, at_s: float, books: bool
) -> tuple[float, float]:
    """When a message from one server would be at another, and the time that it takes from links that are in demand.

    This follows the usual route. Where a link of that is down it returns zeros, and the observed route alone counts.
    """
    vertex, crowding_s, sent_s = sender, 0.0, at_s
    while facts.routed and bits and vertex != server:
        link = facts.next_links[vertex, server]
        if link == NO_LINK or seen.hop_bps[link] <= 1:
            return 0.0, 0.0
        own_s, free_s = bits / seen.hop_bps[link], seen.hop_backlog_s[link] + plan.booked_s[link]
        crowding_s += own_s * saturated(2 * (free_s + own_s) / facts.slot_s)
        if books:
            plan.booked_s[link] += own_s
        at_s, vertex = max(at_s, free_s) + own_s + facts.links[link].delay_s, int(facts.links[link].head)
    return at_s * (at_s > sent_s), crowding_s


@compiled
def cross_inputs(facts: Facts, seen: Seen, plan: Plan, row: int, cpu: int, books: bool) -> tuple[float, float]:
    """The same for all the outputs that a step needs from its parents."""
    graph, step, ready_s, crowding_s = facts.graphs.classes[seen.task_class[row]], seen.task_step[row], 0.0, 0.0
    if facts.routed and graph.steps:
        terms, access = facts.graphs.steps[graph.first + step], facts.cells[seen.task_cell[row]].home
        for listed in range(terms.first_input, terms.first_input + terms.inputs):
            edge = facts.graphs.edges[facts.graphs.edges[listed].by_child]
            parent = plan.rows[row - step + edge.parent]
            sender, receiver = (
                parent.cpu if parent.cpu < facts.servers else access,
                cpu if cpu < facts.servers else access,
            )
            at_s, own_s = cross(facts, seen, plan, sender, receiver, edge.bits, parent.done_s, books)
            ready_s, crowding_s = max(ready_s, at_s), crowding_s + own_s
    return ready_s, crowding_s
