"""Write names beside points, so that none covers another. Lengths are in points."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
from matplotlib.transforms import Bbox

from edgeledger.experiment.report.lettering import NOTE_SIZE, text_height, text_width, wrap
from edgeledger.experiment.report.sheet import Panel

_GAP, _WIDTH = 3.0, 90.0


def name_points(panel: Panel, names: Iterable[tuple[str, Any]], points: Any) -> int:
    """Call it once the sheet is fitted. Returns how many names found no room.

    A name goes to the side of its point where it covers the fewest of `points`, and stays inside the panel.
    """
    panel.autoscale_view()
    per_pixel = 72 / panel.figure.dpi
    frame = Bbox(panel.bbox.get_points() * per_pixel).padded(_GAP)
    marks, taken, crowded = panel.transData.transform(points) * per_pixel, list[Bbox](), 0
    for name, point in names:
        text, at = wrap(name, _WIDTH, NOTE_SIZE), panel.transData.transform(point) * per_pixel
        width, height = text_width(text, NOTE_SIZE), text_height(text, NOTE_SIZE)
        corners = product((_GAP, -_GAP - width), (_GAP / 2, -_GAP / 2 - height))
        outwards_first = sorted(corners, key=lambda offset: -np.sign(offset) @ (at - marks.mean(axis=0)))
        offsets = [*outwards_first, (-width / 2, _GAP), (-width / 2, -_GAP - height)]
        boxes = {offset: Bbox([at + offset, at + offset + (width, height)]) for offset in offsets}
        covered = {
            offset: box.padded(_GAP - 1).count_contains(marks)
            for offset, box in boxes.items()
            if not box.count_overlaps(taken) and frame.count_contains(box.corners()) == 4
        }
        if covered:
            best = min(covered, key=covered.__getitem__)
            taken.append(boxes[best])
            panel.annotate(text, tuple(point), best, textcoords="offset points", fontsize=NOTE_SIZE, va="bottom")
        crowded += not covered
    return crowded
