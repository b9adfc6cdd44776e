"""A comparison from its folder."""

import json
from itertools import chain, repeat, takewhile
from pathlib import Path
from typing import Any

import polars as pl

from edgeledger.controller.learning.files import read_policy
from edgeledger.experiment.finished.comparison import Comparison
from edgeledger.experiment.finished.files import read_csv
from edgeledger.experiment.results.formatting import ResultNote
from edgeledger.experiment.results.measures import Row
from edgeledger.experiment.results.statistics import NOT_MEASURES, PolicyEpisodes, Statistics
from edgeledger.model.overview import OfferedLoad, offered_load
from edgeledger.scenario.loading.load import load_scenario


def read_comparison(folder: Path, summary: dict[str, Any]) -> Comparison:
    keys = list(takewhile(lambda name: name != "policy", summary["means"][0]))
    texts = (*keys, "policy", "versus", "measure", "folder")
    episodes, means, differences = (
        read_csv(folder / f"{name}.csv", texts.__contains__) for name in ("episodes", "means", "differences")
    )
    if "training_seed" in episodes.columns:
        episodes = episodes.cast({"training_seed": pl.Int64})
    labels = [*keys, "policy"]
    parts = zip(episodes.partition_by(labels), means.partition_by(labels), strict=True)
    trained = chain(_trained(folder, summary), repeat([]))
    statistics = Statistics([_entry(folder, keys, *part, files) for part, files in zip(parts, trained, strict=False)])
    findings = [ResultNote(text, text.startswith("Not faithful")) for text in summary.get("notes", ())]
    return Comparison(folder, episodes, means, differences, summary, statistics.tables(), findings, statistics)


def _entry(
    folder: Path, keys: list[str], episodes: pl.DataFrame, means: pl.DataFrame, trained: list[Path]
) -> PolicyEpisodes:
    first = means.row(0, named=True)
    point = {key: first[key] for key in keys}
    kept = [name for name in episodes.columns if name in NOT_MEASURES] + means["measure"].to_list()
    if "offered_per_s" in first:
        load = OfferedLoad(first["offered_per_s"], first["offered_load"])
    else:  # Release 0.1.0 did not store it.
        load = offered_load(load_scenario(folder / "scenario.yaml", [f"{key}={text}" for key, text in point.items()]))
    rows: list[Row] = [row | {"notes": []} for row in episodes[kept].to_dicts()]
    curves = [read_policy(file).curve for file in trained if file.exists()]
    return PolicyEpisodes(point, first["policy"], rows, curves, load)


def _trained(folder: Path, summary: dict[str, Any]) -> list[list[Path]]:
    """For each policy at each point, its trained files. Release 0.1.0 names them only in the request."""
    if "policies" in summary:
        return [[folder / "policies" / Path(name).name for name in each["trained"]] for each in summary["policies"]]
    files = sorted(folder.glob("policies/*.safetensors"))
    trials = json.loads((folder / "request.json").read_bytes())["trials"] if files else []
    return [[file for file in files if file.name.startswith(f"{trial}-")] for trial in trials]
