"""Small networks whose times can be worked out by hand."""

import yaml

from edgeledger.scenario.loading.load import load_scenario


def link(one, other, rate, delay="0 s"):
    return {"between": [one, other], "rate": rate, "delay": delay}


def build(folder, links, servers=("a", "b"), routers=(), tasks=((0, 1),), **changes):
    """Cells whose 10 Mbit/s radios reach server `a` in 1 ms. Each task is (time, cell), with 1 Mbit and 10 ms of work.

    With no `links` there is no network. Sections in `changes` replace those here.
    """
    rows = "".join(f"{at_s},{cell}\n" for at_s, cell in tasks)
    (folder / "tasks.csv").write_text(f"time,cell\n{rows}")
    cells = max(cell for _, cell in tasks)
    trace = {"file": "tasks.csv", "time": {"column": "time", "unit": "s"}, "cell": "cell", "start": "0 s"}
    workload = {"trace": trace, "arrivals": "continuous", "size": "1 Mbit", "cycles": "10 Mcycle", "deadline": "20 s"}
    document = {
        "duration": "10 s",
        "servers": [{"name": name, "speed": "1 GHz"} if isinstance(name, str) else name for name in servers],
        "cells": {"count": cells, "buffer": 1000},
        "workload": workload | changes.pop("workload", {}),
        "radio": {"rate": "10 Mbit/s"},
        "links": {"delay": "1 ms"},
        "ledger": {"consensus": "none"},
    }
    if links:
        access = {f"cell-{cell + 1}": "a" for cell in range(cells)}
        document["network"] = {"routers": list(routers), "links": list(links), "access": access}
    (folder / "scenario.yaml").write_text(yaml.safe_dump(document | changes))
    return load_scenario(str(folder / "scenario.yaml"))
