"""Which of the mempool's records go into a block. Those that do are marked with the proposal's number.

The cells take turns, as in `ledger.pool`: each has a lane, in which its oldest record is first.
"""

from edgeledger.ledger import terms
from edgeledger.model.system import LOCAL
from edgeledger.twin.compiling import compiled
from edgeledger.twin.records import NOBODY
from edgeledger.twin.setup import Setup
from edgeledger.twin.state import MEMPOOL, TwinState, own_queue

unpadded_bits = compiled(terms.unpadded_bits)


@compiled
def fill_block(state: TwinState, setup: Setup, now_s: float) -> None:
    """Go round the lanes, taking one record from each. A lane whose next record does not fit drops out.

    This sets the chain's `in_flight` and `proposed_bits`. Records that a rollout knows only by their number go first.
    """
    chain = state.chain
    chain.in_flight, chain.offloaded_bits = min(chain.unlisted_records, setup.capacities[chain.block_size]), 0.0
    first, taking = _line_up_lanes(state, setup, now_s), True
    while taking:
        number, taking = first, False
        while number != NOBODY:
            cell = state.cells[number]
            if cell.lane_head != NOBODY and _take(state, setup, cell.lane_head):
                cell.lane_head, cell.turn, taking = state.parts[cell.lane_head].behind, chain.in_flight, True
            else:
                cell.lane_head = NOBODY
            number = cell.next_lane
    chain.proposed_bits = _charged_bits(state, setup, chain.in_flight, chain.offloaded_bits)


@compiled
def _take(state: TwinState, setup: Setup, index: int) -> bool:
    """False if the record does not fit. A block's first is never too large."""
    chain, part = state.chain, state.parts[index]
    if chain.in_flight >= setup.capacities[chain.block_size]:
        return False
    if setup.chain.record_ratio_ppm and part.server != LOCAL:
        bits = _charged_bits(state, setup, chain.in_flight + 1, chain.offloaded_bits + part.bits)
        if chain.in_flight and bits > setup.block_bits[chain.block_size]:
            return False
        chain.offloaded_bits += part.bits
    part.proposal = chain.proposal
    chain.in_flight += 1
    return True


@compiled
def _charged_bits(state: TwinState, setup: Setup, records: int, offloaded_bits: float) -> float:
    chain = setup.chain
    if chain.padding:
        return float(setup.block_bits[state.chain.block_size])
    return float(
        unpadded_bits(chain.header_bits, chain.record_bits, chain.record_ratio_ppm, records, round(offloaded_bits))
    )


@compiled
def _line_up_lanes(state: TwinState, setup: Setup, now_s: float) -> int:
    """Link the records that have arrived into lanes, and the lanes into a line. Returns the first lane's cell.

    A lane joins the back of the line with its first record, and goes there again when a block takes from it.
    """
    cells, parts = state.cells, state.parts
    for number in range(len(cells)):
        cells[number].lane_head = NOBODY
    index = state.queues[own_queue(setup, MEMPOOL)].tail
    while index != NOBODY:
        part = parts[index]
        if part.due_s <= now_s:
            cell = cells[state.tasks[part.task].cell]
            part.proposal, part.behind, cell.lane_head = NOBODY, cell.lane_head, index
        index = part.before

    first = NOBODY
    for number in range(len(cells)):
        cell = cells[number]
        if cell.lane_head != NOBODY:
            if parts[cell.lane_head].due_s > cell.in_line_s:
                cell.in_line_s, cell.turn = parts[cell.lane_head].due_s, 0
            ahead, behind = NOBODY, first
            while behind != NOBODY and (cells[behind].in_line_s, cells[behind].turn) <= (cell.in_line_s, cell.turn):
                ahead, behind = behind, cells[behind].next_lane
            cell.next_lane = behind
            if ahead == NOBODY:
                first = number
            else:
                cells[ahead].next_lane = number
    return first
