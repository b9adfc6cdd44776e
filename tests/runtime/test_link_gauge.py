"""A link is timed correctly whatever the clocks at its ends say."""

import random

import pytest

from edgeledger.runtime.link_gauge import LinkGauge


@pytest.mark.parametrize("seed", range(20))
def test_delay_rate_and_offset_are_found_across_unequal_clocks_and_queues(seed):
    draw = random.Random(seed)
    delay_s, bps, ahead_s = draw.uniform(0.001, 0.1), 10 ** draw.uniform(6, 8), draw.uniform(-30, 30)
    here, there, free_s = LinkGauge(), LinkGauge(), 0.0
    for second in range(0, 200, 10):
        there.note(800, second, second + delay_s + ahead_s)
        here.outbound_s = there.inbound_s
        # The small frame finds the link free. The others queue, and the last is small but held up.
        for bits in (0, 1e6, 5e5, 2e6, 0):
            free_s = max(free_s, second) + bits / bps
            transit_s = here.note(bits or 800, second + ahead_s, free_s + delay_s + draw.uniform(0, 1e-5))
            assert transit_s is None or transit_s == pytest.approx(delay_s + bits / bps, abs=1e-4)
    assert here.delay_s == pytest.approx(delay_s, abs=1e-4)
    assert here.ahead_s == pytest.approx(ahead_s, abs=1e-4)
    assert here.inbound_bps == pytest.approx(bps, rel=0.01)


def test_nothing_is_claimed_before_both_directions_are_timed():
    gauge = LinkGauge()
    assert gauge.note(1e6, 0.0, 1.0) is None and gauge.note(800, 2.0, 2.1) is None
    assert (gauge.delay_s, gauge.ahead_s, gauge.inbound_bps) == (None, None, None)
