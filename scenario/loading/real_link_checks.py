"""What cannot be asked of links that are not emulated."""

from collections.abc import Iterator

from edgeledger.scenario.loading.mistakes import Mistake
from edgeledger.scenario.schema.scenario import Scenario


def real_link_mistakes(scenario: Scenario) -> Iterator[Mistake]:
    """Check for them before any file is read."""
    if scenario.links.emulate:
        return
    key, fix = ("links", "emulate"), "or leave links.emulate true"
    if scenario.problem == "devices":
        yield key, "devices are not processes, so no real link leaves them; leave it true"
    if scenario.network:
        yield key, f"routers and their links exist only in emulation; remove `network`, {fix}"
    if scenario.rate_files:
        yield key, f"a real link cannot follow a file of rates; give constant rates, {fix}"
    if scenario.time_scale not in ("auto", 1):
        yield ("time_scale",), f"a real link cannot be slowed with the clock; set it to 1, {fix}"
    for index, fault in enumerate(scenario.faults):
        if fault.slow_link:
            yield ("faults", index, "slow_link"), f"a real link has the rate that it has; remove this fault, {fix}"
