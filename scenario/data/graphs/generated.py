"""A random graph in layers."""

import numpy as np

from edgeledger.scenario.data.graphs.draft import Draft
from edgeledger.scenario.schema.graph import RandomGraph


def random_graph(settings: RandomGraph) -> Draft:
    """The steps lie in `width` lanes, and each waits for the last one in its lane, which bounds how many run at once.

    A layer takes a random number of lanes, and one layer takes all. A step also waits for one of the layer
    before, and feeds one of the next. The edges' bits vary by half their mean either way, and add up to what
    `data_per_gcycle` asks for.
    """
    random = np.random.default_rng(settings.seed)
    width = min(settings.width, settings.steps)
    pairs: set[tuple[int, int]] = set()
    last_in_lane: dict[int, int] = {}
    before = range(0)
    for size in _layer_sizes(settings.steps, width, random):
        layer = range(before.stop, before.stop + size)
        for step, lane in zip(layer, random.choice(width, size, replace=False).tolist(), strict=True):
            if lane in last_in_lane:
                pairs.add((last_in_lane[lane], step))
            last_in_lane[lane] = step
            if before:
                pairs.add((int(random.integers(before.start, before.stop)), step))
        pairs.update((parent, int(random.integers(layer.start, layer.stop))) for parent in before)
        before = layer
    cycles = settings.cycles.draw(random, settings.steps)
    shares = random.uniform(0.5, 1.5, len(pairs))
    bits = shares / shares.sum() * settings.data_per_gcycle * cycles.sum() / 1e9
    names = [f"step-{step + 1}" for step in range(settings.steps)]
    edges = [(names[parent], names[child]) for parent, child in sorted(pairs)]
    return Draft(names, cycles.tolist(), dict(zip(edges, bits.tolist(), strict=True)))


def _layer_sizes(steps: int, width: int, random: np.random.Generator) -> list[int]:
    sizes, left = [width], steps - width
    while left:
        sizes.append(int(random.integers(1, min(width, left) + 1)))
        left -= sizes[-1]
    random.shuffle(sizes)
    return sizes
