"""The evaluation seeds of a comparison."""

import re
from collections.abc import Collection

from edgeledger.experiment.running.options import check_seed
from edgeledger.scenario.errors import BadInput, printable

MAX_SEEDS = 10_000


def check_count(option: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise BadInput(f"{option} must be from 1 to {most:,}, not {count:,}")


def listed_seeds(seeds: int | Collection[int]) -> list[int]:
    """A number N stands for the seeds 0 to N - 1."""
    if isinstance(seeds, int):
        check_count("--seeds", seeds, MAX_SEEDS)
        return list(range(seeds))
    check_count("--seeds: the number of seeds", len(seeds), MAX_SEEDS)
    listed = list(seeds)
    for seed in listed:
        check_seed(seed, "--seeds")
    if len(set(listed)) < len(listed):
        raise BadInput("--seeds: a seed is given twice, which would count its episode twice; give each once")
    return listed


def parse_seeds(text: str) -> int | list[int]:
    """As the command line takes them: `30`, or a list such as `3,7,100-129`. A list of one seed is `7,`."""
    if re.fullmatch(r"-?[0-9]{1,18}", text.strip()):
        return int(text)
    seeds: list[int] = []
    for part in text.strip().removesuffix(",").split(","):
        found = re.fullmatch(r"([0-9]{1,18})(?:-([0-9]{1,18}))?", part.strip())
        span = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
        if not span:
            raise BadInput(f"--seeds {printable(text)}: give a count, such as 30, or a list, such as 3,7,100-129")
        check_count("--seeds: the number of seeds", len(seeds) + len(span), MAX_SEEDS)
        seeds += span
    return seeds
