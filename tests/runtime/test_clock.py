import asyncio
import random
import time

from edgeledger.runtime.clock import Clock


def test_actions_run_in_order_and_never_see_an_earlier_time():
    async def play():
        clock, seen, over = Clock(time_scale=0.05), [], asyncio.Event()
        chance = random.Random(1)
        times = [chance.choice([0.5, chance.random()]) for _ in range(300)]
        for order, at_s in enumerate(times):
            clock.call_at(at_s, lambda at_s=at_s, order=order: seen.append((at_s, order, clock.now())))
        clock.call_at(0.7, lambda: seen.append("cancelled")).cancel()
        clock.call_at(1, over.set)
        await asyncio.sleep(0.02)
        assert (seen, clock.now()) == ([], 0)
        clock.start(time.monotonic())
        await over.wait()
        return times, seen

    times, seen = asyncio.run(play())
    assert [(at_s, order) for at_s, order, _ in seen] == sorted((at_s, order) for order, at_s in enumerate(times))
    assert all(now_s >= at_s for at_s, _, now_s in seen)


def test_lateness_is_reported_unless_excused():
    async def play():
        lags, over = [], asyncio.Event()
        clock = Clock(on_lag=lags.append)
        clock.excuse(2)
        clock.call_at(1, lambda: None)
        clock.call_at(3, over.set)
        clock.start(time.monotonic() - 100)
        await over.wait()
        return lags

    (lag_s,) = asyncio.run(play())
    assert lag_s >= 97


def test_an_action_counts_from_when_it_was_due_and_knows_what_the_host_added():
    async def play():
        clock, seen, over = Clock(), [], asyncio.Event()
        clock.excuse(2)
        for at_s in (1, 3):
            clock.call_at(at_s, lambda: seen.append((clock.due_s(), clock.late_s(10))), slip_s=0.5)
        clock.call_at(4, over.set)
        clock.start(time.monotonic() - 100)
        await over.wait()
        return *seen, clock.late_s(10)

    (excused_due_s, excused_late_s), late, outside_s = asyncio.run(play())
    assert excused_due_s >= 100 and excused_late_s == 0.5
    assert late == (3, 7.5) and outside_s == 0
