"""The one table of measures, from which a run's summary, comparisons and reports all take theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

from edgeledger.experiment.results.incidents import trust_figures
from edgeledger.experiment.results.sample import Sample
from edgeledger.model.episode import Episode
from edgeledger.model.system import System
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import FAILED, LATE, ON_TIME, OUTCOMES, REJECTED, STAGES

Figures = dict[str, Any]
"""An episode's measures, nested as in `summary.json`."""
Row = dict[str, Any]
"""The same, by their names in a comparison's files."""
OWN = "own."
"""What the name of a user's own measure starts with, in a comparison's files."""


@dataclass(frozen=True)
class ResultMeasure:
    name: str
    """In a comparison's files."""
    label: str
    """In tables and charts."""
    of: Callable[[Sample], float | None]
    place: tuple[str, str] | None = None
    """Its section and key in a summary, if it is not at the top under its name."""
    needs: tuple[str, ...] = ()
    """An episode without these columns does not have it."""
    by_class: bool = True
    compared: bool = True
    """Whether a comparison's files have it."""
    shown: bool = False
    """Whether a comparison's tables and charts have it too."""
    often_zero: bool = False
    """Whether they leave it out where it is always zero."""
    heading: str = ""
    """A short label, for the measures in a run's table of results."""

    @property
    def is_share(self) -> bool:
        """Files hold a share from 0 to 1, and readers are shown a percentage."""
        return self.name.endswith(("_share", "utilisation"))

    def is_in(self, figures: Figures) -> bool:
        return (self.place[0] if self.place else self.name) in figures

    def value(self, figures: Figures) -> Any:
        return figures[self.place[0]][self.place[1]] if self.place else figures[self.name]


def _title(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _count(outcome: int) -> ResultMeasure:
    name = OUTCOMES[outcome]
    return ResultMeasure(
        name,
        _title(name),
        lambda sample: sample.outcomes[outcome],
        ("tasks", name),
        compared=False,
        heading=_title(name) if outcome != ON_TIME else "",
    )


def _share(outcome: int, **options: Any) -> ResultMeasure:
    name = OUTCOMES[outcome]
    return ResultMeasure(f"{name}_share", _title(name), methodcaller("share", outcome), **options)


def _percentile(rank: int, **options: Any) -> ResultMeasure:
    of = methodcaller("latency_percentile_s", rank)
    return ResultMeasure(f"latency_p{rank}_s", f"p{rank} latency (s)", of, ("latency_s", f"p{rank}"), **options)


def _stage(stage: str) -> ResultMeasure:
    column = f"{stage}_s"
    return ResultMeasure(column, f"{_title(stage)} (s)", methodcaller("final_mean", column), ("stages_s", stage))


def _cost(column: str, label: str) -> ResultMeasure:
    return ResultMeasure(column, label, methodcaller("task_mean", column), needs=(column,), shown=True, often_zero=True)


def _trust(name: str, label: str, **options: Any) -> ResultMeasure:
    def of(sample: Sample) -> Any:
        return trust_figures(sample.episode)[name]

    return ResultMeasure(name, label, of, ("trust", name), by_class=False, often_zero=True, **options)


def _per_block(name: str, label: str, column: str) -> ResultMeasure:
    return ResultMeasure(
        name, label, methodcaller("block_mean", column), needs=(column,), by_class=False, shown=True, often_zero=True
    )


_IN_ORDER = (
    ResultMeasure(
        "reward_per_slot",
        "Reward per slot",
        methodcaller("slot_mean", "reward"),
        by_class=False,
        shown=True,
        heading="Reward",
    ),
    ResultMeasure("offered", "Tasks offered", lambda sample: sum(sample.outcomes), ("tasks", "offered")),
    _share(ON_TIME, shown=True, heading="On time"),
    *map(_count, range(len(OUTCOMES))),
    *map(_share, (LATE, REJECTED, FAILED)),
    ResultMeasure("lost_share", "Rejected or failed", methodcaller("share", REJECTED, FAILED), shown=True),
    ResultMeasure("bad_share", "Bad outcomes", methodcaller("share", LATE, REJECTED, FAILED)),
    ResultMeasure("throughput_per_s", "Tasks/s", Sample.throughput_per_s, shown=True, heading="Tasks/s"),
    ResultMeasure(
        "latency_mean_s",
        "Mean latency (s)",
        methodcaller("final_mean", "latency_s"),
        ("latency_s", "mean"),
        shown=True,
        heading="Mean",
    ),
    _percentile(50),
    _percentile(95, shown=True, heading="p95"),
    _percentile(99),
    *map(_stage, STAGES),
    _cost("energy_j", "Energy (J)"),
    _cost("price", "Price"),
    _cost("privacy", "Privacy"),
    _cost("tokens", "Tokens"),
    _per_block("messages_per_block", "Messages a block", "messages"),
    _per_block("bytes_per_block", "Bytes a block", "message_bytes"),
    ResultMeasure(
        "total_energy_j", "Total energy (J)", Sample.total_energy_j, needs=("energy_j", "busy_s"), by_class=False
    ),
    ResultMeasure("utilisation", "Utilisation", Sample.utilisation, needs=("busy_s",), by_class=False),
    ResultMeasure("fairness", "Fairness over cells", Sample.fairness, needs=("cell",), by_class=False),
    _trust("forged_accepted", "Forged results", shown=True),
    _trust("forged_redone", "Forged and redone"),
    _trust("checks", "Checks"),
    _trust("disputed", "Disputed results"),
    _trust("checking_share", "Checking work", shown=True),
)
MEASURES = {each.name: each for each in _IN_ORDER}


def measure(episode: Episode, scenario: Scenario, system: System | None = None) -> Figures:
    """The figures of one episode, computed the same way on every engine. A batch can share the scenario's `system`."""
    whole = Sample(episode, scenario, system=system)
    figures = _figures(whole)
    if whole.has("busy_s"):
        figures["servers"] = {
            server.name: {"utilisation": whole.utilisation(index), "energy_j": float(whole.server_energies_j[index])}
            for index, server in enumerate(scenario.servers)
        }
    if whole.has("class"):
        classes = enumerate(scenario.workload.classes)
        figures["classes"] = {each.name: _figures(Sample(episode, scenario, index)) for index, each in classes}
    return figures | ({"own_measures": episode.own_measures} if episode.own_measures else {})


def as_row(figures: Figures) -> Row:
    row = {name: each.value(figures) for name, each in MEASURES.items() if each.compared and each.is_in(figures)}
    for task_class, own in figures.get("classes", {}).items():
        row |= {class_measure(task_class, name): value for name, value in as_row(own).items()}
    return row | {OWN + name: value for name, value in figures.get("own_measures", {}).items()}


def class_measure(task_class: str, name: str) -> str:
    """What a comparison's files call a measure of one class."""
    return f"classes.{task_class}.{name}"


def classes_in(row: Row) -> list[str]:
    named = (name.removeprefix("classes.").rpartition(".")[0] for name in row if name.startswith("classes."))
    return list(dict.fromkeys(named))


def measure_called(name: str) -> ResultMeasure | None:
    """By its name in a comparison's files, that of a class included. A user's own is none of them."""
    return None if name.startswith(OWN) else MEASURES.get(name.rpartition(".")[2])


def _figures(sample: Sample) -> Figures:
    figures: Figures = {}
    for each in MEASURES.values():
        if all(map(sample.has, each.needs)) and (each.by_class or sample.task_class is None):
            section = figures.setdefault(each.place[0], {}) if each.place else figures
            section[each.place[1] if each.place else each.name] = each.of(sample)
    return figures
