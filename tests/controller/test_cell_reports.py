"""The controller refuses a cell's report that no observation can be built on."""

import math

import pytest

from edgeledger.controller.service.cells import CellsAdapter
from edgeledger.controller.service.devices import DevicesAdapter
from edgeledger.proto.mesh_pb2 import NEW, CellReport
from edgeledger.scenario.loading.load import load_scenario
from tests.node.bench import Bench

ONE_TASK = {"bits": [1e5], "cycles": [1e8], "deadlines_s": [1.0]}


def assert_only_finite_numbers_pass(adapter, amounts, **indices):
    assert adapter.is_valid(0, CellReport(**amounts, **indices))
    for name, column in amounts.items():
        for value in (math.nan, math.inf):
            assert not adapter.is_valid(0, CellReport(**amounts | {name: [value, *column[1:]]}, **indices)), name


@pytest.fixture
def adapter_of(tmp_path):
    return lambda kind, scenario: kind(Bench(scenario, "controller", tmp_path).run, scenario)


def test_a_report_of_tasks_has_only_finite_numbers(adapter_of):
    adapter = adapter_of(CellsAdapter, load_scenario("factory", ["duration=2 s"]))
    amounts = ONE_TASK | {"created_s": [0.0], "backlogs_s": [0.0, 0.0]}
    assert_only_finite_numbers_pass(adapter, amounts, task_ids=[0], classes=[0], stages=[NEW], servers=[-1], steps=[0])


def test_a_report_of_devices_has_only_finite_numbers(adapter_of):
    scenario = load_scenario("mobile", ["duration=2 s", "devices.count=1", "cells.count=1"])
    amounts = ONE_TASK | {"positions_m": [5.0, 5.0], "backlogs_s": [0.0] * (len(scenario.servers) + 1)}
    assert_only_finite_numbers_pass(adapter_of(DevicesAdapter, scenario), amounts, new_tasks=[1])
