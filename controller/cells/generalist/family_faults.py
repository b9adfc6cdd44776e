"""The faults and adversaries of a drawn scenario, as a scenario file would give them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_MISCONDUCT = ("cheat", "cheat", "flaky", "flaky", "lie", "accuse", "byzantine")


def draw_faults(
    servers: Sequence[str], edges: int, duration_s: float, breaks: bool, hostile: bool, random: np.random.Generator
) -> list[dict[str, Any]]:
    """Whom each strikes, and when, differs with the seed. The first `edges` servers can validate."""

    def timed(least: float, most: float) -> dict[str, Any]:
        """It starts in the first third, and lasts between these shares of the episode."""
        lasting = [f"{share * duration_s} s" for share in (least, most)]
        return {"at": {"uniform": ["0 s", f"{duration_s / 3} s"]}, "for": {"uniform": lasting}}

    faults = []
    for kind in random.choice(["kill", "kill", "pause", "slow", "slow"], int(random.integers(1, 3)) * breaks):
        fault = timed(0.05, 0.3 if kind == "slow" else 0.15) | {str(kind): {"choice": "any"}}
        faults.append(fault | ({"factor": float(random.uniform(0.15, 0.6))} if kind == "slow" else {}))
    for number in range(hostile * int(random.integers(1, max((len(servers) - 1) // 3, 1) + 1))):
        for kind in dict.fromkeys(map(str, random.choice(_MISCONDUCT, int(random.integers(1, 4))))):
            fault = timed(0.3, 1.0) | {kind: {"choice": "any", "label": f"hostile-{number}"}}
            if kind in ("cheat", "flaky"):
                fault["share"] = float(random.uniform(0.1, 0.6))
            if kind == "byzantine":
                fault |= timed(0.05, 0.15) | {"behaviour": "silent"}
            if kind != "byzantine" or edges == len(servers):
                faults.append(fault)
    return faults
