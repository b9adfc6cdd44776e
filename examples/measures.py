"""A measure of your own.

edgeledger compare --policy earliest-finish greedy --measure examples/measures.py:worst_cell_s
"""

import polars as pl


def worst_cell_s(tasks, scenario):
    """The mean latency of the cell that fares worst."""
    counted = tasks.filter(pl.col("created_s") >= scenario.warmup)
    return counted.group_by("cell").agg(pl.mean("latency_s"))["latency_s"].max()
