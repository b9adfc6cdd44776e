"""Which policy a comparison plays on which scenario, at each point of its sweep."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from edgeledger.experiment.comparing.own_measures import OwnMeasure
from edgeledger.experiment.comparing.study import Case, Trial
from edgeledger.experiment.results.formatting import ResultNote
from edgeledger.experiment.running.options import Source
from edgeledger.experiment.running.policies import choose_policies, parameters_not_used, parameters_of, scenario_for
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario


@dataclass(frozen=True)
class Plan:
    cases: list[Case]
    """A policy that is not given a swept parameter has the same trial at each of its values."""
    notes: list[ResultNote]

    @classmethod
    def of(
        cls,
        source: Source,
        policies: Sequence[Any] | Mapping[str, Any],
        points: list[dict[str, str]],
        measures: Sequence[OwnMeasure],
    ) -> Self:
        cases: list[Case] = []
        trials: dict[str, Trial] = {}
        unused: dict[str, None] = {}
        for point in points:
            swept = load_scenario(source, [f"{key}={value}" for key, value in point.items()])
            named = choose_policies(policies, swept)
            unused |= dict.fromkeys(parameters_not_used(named, swept))
            world = {key: value for key, value in point.items() if not _is_parameter(key)}
            for name, policy in named.items():
                trial = Trial(scenario_for(policy, swept), policy, measures)
                cases.append((point, name, trials.setdefault(json.dumps([name, world, trial.scenario.policy]), trial)))
        notes = [f"Not used by this comparison: {', '.join(unused)}."] if unused else []
        return cls(cases, list(map(ResultNote, [*notes, *_unmoved(cases)])))

    def described(self) -> list[dict[str, Any]]:
        """For the summary: what each name stands for at each point."""
        return [
            {"point": point, "policy": name, "source": trial.policy.name, "parameters": parameters_of(trial.policy)}
            for point, name, trial in self.cases
        ]


def _is_parameter(key: str) -> bool:
    return key.partition(".")[0] == "policy"


def _unmoved(cases: list[Case]) -> Iterator[str]:
    """A note on the policies that a swept parameter does not reach. Refuses one that reaches none."""
    names = list(dict.fromkeys(name for _, name, _ in cases))
    for key in filter(_is_parameter, cases[0][0]):
        first: dict[tuple[str, ...], Trial] = {}
        moved = set()
        for point, name, trial in cases:
            others = (name, *(value for other, value in point.items() if other != key))
            if first.setdefault(others, trial) is not trial:
                moved.add(name)
        if len(first) == len(cases):  # The key has one value.
            continue
        if not moved:
            raise BadInput(
                f"--sweep {key}: it changes nothing for {', '.join(names)}. Give --policy a class of your own that has "
                "this parameter, and see that no policy.NAME.KEY overrides it"
            )
        if fixed := [name for name in names if name not in moved]:
            yield f"{key} does not apply to {', '.join(fixed)}, whose episodes are the same at each of its values."
