"""The tasks of all of a comparison's episodes, as one table."""

from collections.abc import Sequence

import polars as pl

from edgeledger.experiment.comparing.study import Case, Study
from edgeledger.experiment.results.folder import TASK_ROWS_FILE, replacing


def write_task_rows(study: Study, cases: Sequence[Case]) -> None:
    """The rows are streamed, since they may not fit into memory. A column that a point lacks is empty there."""
    scans = [
        (point, policy, training_seed, pl.scan_parquet(files, glob=False))
        for point, policy, trial in cases
        for training_seed, files in study.task_files(trial).items()
    ]
    taken = {name for *_, tasks in scans for name in tasks.collect_schema()}  # `reward` can be both.
    parts = [
        tasks.select(
            *(pl.lit(text).alias(f"sweep.{key}" if key in taken else key) for key, text in point.items()),
            pl.lit(policy).alias("policy"),
            pl.lit(training_seed, pl.Int64).alias("training_seed"),
            pl.all(),
        )
        for point, policy, training_seed, tasks in scans
    ]
    with replacing(study.folder / TASK_ROWS_FILE) as partial:
        pl.concat(parts, how="diagonal_relaxed").sink_parquet(partial)
