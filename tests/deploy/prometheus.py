"""Asks a real Prometheus what Grafana would."""

import json
import math
import time
from urllib.parse import urlencode
from urllib.request import urlopen

from edgeledger.deploy.compose import HERE


def ask(url, endpoint, **parameters):
    with urlopen(f"{url}/api/v1/{endpoint}?{urlencode(parameters)}", timeout=30) as reply:
        return json.load(reply)["data"]


def values(url, query, label):
    return {row["metric"].get(label): float(row["value"][1]) for row in ask(url, "query", query=query)["result"]}


def panels_without_data(url, dashboards, since):
    """The queries that would leave their panel blank, from `since` until now."""
    blank = []
    for name in dashboards:
        for panel in json.loads((HERE / f"grafana/dashboards/{name}.json").read_text())["panels"]:
            for target in panel["targets"]:
                # Four scrape intervals, which is what Grafana puts there for a range of minutes.
                query = target["expr"].replace("$__rate_interval", "8s")
                rows = ask(url, "query_range", query=query, start=since, end=time.time(), step=2)["result"]
                if not any(math.isfinite(float(value)) for row in rows for _, value in row["values"]):
                    blank.append(query)
    return blank
