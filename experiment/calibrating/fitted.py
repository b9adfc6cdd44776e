"""One figure of a calibration, and how figures are shown."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgeledger.experiment.results.formatting import TextTable
from edgeledger.scenario.schema.units import Unit

_NAMES_IN_A_ROW, _NAMES_IN_A_SENTENCE = 3, 40


@dataclass(frozen=True)
class Fitted:
    """Values are in SI units."""

    quantity: str
    """Such as `speed` or `delay`."""
    of: str
    """A server, a class, a link as `A to B`, or a kind of message."""
    unit: Unit
    stated: float | None
    """What the run's scenario had, if it has such a key."""
    value: float | None
    """None where the run could not determine it. The new scenario then keeps `stated`."""
    samples: int = 0
    remark: str = ""
    """For a figure that was not determined, why not."""


def rounded(value: float, digits: int = 4) -> float:
    """No run determines more digits, and a person has to read them."""
    return float(f"{value:.{digits}g}")


def _shown(value: float | None, unit: Unit) -> str:
    return "-" if value is None else unit.format(rounded(value, 3))


def _listed(names: Sequence[str], most: int) -> str:
    return (
        ", ".join(names) if len(names) <= most else f"{', '.join(names[: most // 2])} and {len(names) - most // 2} more"
    )


def fit_table(figures: Sequence[Fitted]) -> TextTable:
    """Those that were determined. Figures that read alike share a row."""
    alike: defaultdict[tuple[str, ...], list[Fitted]] = defaultdict(list)
    for each in figures:
        if each.value is not None:
            alike[each.quantity, each.remark, _shown(each.stated, each.unit), _shown(each.value, each.unit)].append(
                each
            )
    rows = []
    for (quantity, remark, stated, value), group in alike.items():
        names = _listed([each.of for each in group], _NAMES_IN_A_ROW if quantity != "speed" else _NAMES_IN_A_SENTENCE)
        rows.append([quantity, names, remark, stated, value, f"{sum(each.samples for each in group):,}"])
    return TextTable("Fitted", ["Quantity", "Of", "Remark", "Stated", "Fitted", "Samples"], rows, labels=3)


def undetermined(figures: Sequence[Fitted]) -> Iterator[str]:
    """A sentence for each reason, which names the figures that were kept for it."""
    reasons: defaultdict[tuple[str, str], defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in figures:
        if each.value is None:
            reasons[each.quantity, each.remark][_shown(each.stated, each.unit)].append(each.of)
    for (quantity, why), kept in reasons.items():
        values = "; ".join(
            _listed(names, _NAMES_IN_A_SENTENCE) + f" ({value})" * (value != "-") for value, names in kept.items()
        )
        yield f"Not determined, since {why}. The scenario's own {quantity} is kept for {values}."
