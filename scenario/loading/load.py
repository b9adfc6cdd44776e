"""Load and save scenarios."""

from collections.abc import Mapping
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from edgeledger.scenario.arguments import checked
from edgeledger.scenario.data.graphs.resolve import with_graphs
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.checks import misleading_nulls, misplaced_files, mistakes
from edgeledger.scenario.loading.defaults import restore_origins, with_defaults
from edgeledger.scenario.loading.document import Origin, Tree, read_yaml, scalar
from edgeledger.scenario.loading.files import copy_files, find_files, name_shipped_files
from edgeledger.scenario.loading.layers import (
    MAPPING_LABEL,
    apply_override,
    drop_replaced,
    expand_counts,
    read_layers,
    read_mapping,
)
from edgeledger.scenario.loading.messages import from_validation, located
from edgeledger.scenario.loading.network_checks import only_for_cells
from edgeledger.scenario.loading.python_values import Overrides, override_texts
from edgeledger.scenario.loading.real_link_checks import real_link_mistakes
from edgeledger.scenario.loading.real_work import input_conflicts, with_input_sizes
from edgeledger.scenario.loading.unused import keys_not_saved
from edgeledger.scenario.schema.quantities import parse
from edgeledger.scenario.schema.scenario import Scenario

Source = Scenario | str | Path | Mapping[str, Any]
"""A loaded scenario, a built-in one's name, a file, or a mapping with the keys of a file."""

_MISTAKES_SHOWN = 5


@checked
def load_scenario(source: Source = "factory", overrides: Overrides | None = ()) -> Scenario:
    """A scenario from any source, with the overrides on top. Raises `BadInput`."""
    if isinstance(source, Scenario):
        tree, label = _tree_of(source), source.name
    elif isinstance(source, Mapping):
        tree, label = read_mapping(source), MAPPING_LABEL
    else:
        tree, label = read_layers(source), str(Path(source))
    for override in override_texts(overrides or ()):
        apply_override(tree, override, label)
    if isinstance(tree.get("servers"), list):
        expand_counts(tree["servers"])
    drop_replaced(tree)
    find_files(tree)
    try:
        scenario = Scenario.model_validate(tree, context={"parse": parse})
    except ValidationError as error:
        first = islice(from_validation(error), _MISTAKES_SHOWN)
        raise BadInput("\n".join(located(mistake, tree, label, quote=True) for mistake in first)) from None
    scenario = with_defaults(scenario, tree)
    before_reading = chain(
        misplaced_files(scenario),
        only_for_cells(scenario),
        real_link_mistakes(scenario),
        misleading_nulls(scenario, tree),
    )
    if mistake := next(chain(before_reading, input_conflicts(scenario, tree)), None):
        raise BadInput(located(mistake, tree, label))
    scenario = _with_data(scenario)
    if isinstance(source, Scenario) and scenario.servers == source.servers:
        scenario._skipped_server_rows = source._skipped_server_rows
    # Each check may rely on those before it, so only the first mistake is sound.
    if mistake := next(mistakes(scenario), None):
        raise BadInput(located(mistake, tree, label))
    return scenario


def _tree_of(scenario: Scenario) -> Tree:
    tree: Tree = read_yaml(scenario_text(scenario).encode(), Origin(scenario.name, Path()))
    restore_origins(tree, scenario)
    return tree


def _with_data(scenario: Scenario) -> Scenario:
    """The readers are imported here, since they take longer to load than a scenario without data does."""
    scenario = with_input_sizes(scenario)
    if scenario.place_files:
        from edgeledger.scenario.data.places import with_places

        scenario = with_places(scenario)
    if scenario.workload.trace:
        from edgeledger.scenario.data.trace import with_trace

        scenario = with_trace(scenario, scenario.workload.trace)
    if scenario.workload.counts:
        from edgeledger.scenario.data.counts import with_counts

        scenario = with_counts(scenario, scenario.workload.counts)
    if scenario.network and scenario.network.file:
        from edgeledger.scenario.data.maps.resolve import with_map

        scenario = with_map(scenario)
    if scenario.rate_files:
        from edgeledger.scenario.data.rates import with_rates

        scenario = with_rates(scenario)
    if scenario.workload.has_graphs:
        scenario = with_graphs(scenario)
    return scenario


def save_scenario(scenario: Scenario, folder: Path) -> Path:
    """Write a resolved `scenario.yaml` that runs again as it is, with copies of the files that it names."""
    tree = _as_written(scenario)
    copy_files(tree, folder)
    saved = folder / "scenario.yaml"
    saved.write_text(_to_yaml(tree), "utf-8")
    return saved


def scenario_text(scenario: Scenario) -> str:
    """The resolved scenario as YAML."""
    tree = _as_written(scenario)
    name_shipped_files(tree)
    return _to_yaml(tree)


def _as_written(scenario: Scenario) -> dict[str, Any]:
    other = keys_not_saved(scenario)
    if scenario.workload.function and scenario.workload.function.inputs:  # The sizes are read from them again.
        other.setdefault("workload", set()).add("size")
    return scenario.model_dump(mode="json", exclude_none=True, exclude=other, context={"units": True})


class _Dumper(yaml.SafeDumper):
    def text(self, text: str) -> yaml.ScalarNode:
        """Quotes what our reader would take for a number and PyYAML would not, such as `1e9`."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if scalar(text) == text else "'")


_Dumper.add_representer(str, _Dumper.text)


def _to_yaml(tree: dict[str, Any]) -> str:
    return yaml.dump(tree, Dumper=_Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
