"""Files, `extends` and `--set` mean what they say."""

import json
import os
import pickle

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.loading.load import load_scenario, save_scenario, scenario_text
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.keys import json_schema
from edgeledger.scenario.schema.quantities import _common_spellings, _factor_by_pint, parse
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.schema.units import BIT_RATE, BITS, CYCLES, CYCLES_PER_BIT, METRES, SPEED, TIME, Unit


@pytest.fixture
def load_text(tmp_path):
    def load(text, *overrides):
        (tmp_path / "mine.yaml").write_text(text)
        return load_scenario(tmp_path / "mine.yaml", overrides)

    return load


def test_factory_is_iiot_with_its_stated_changes():
    factory, iiot = load_scenario("factory"), load_scenario("iiot")
    assert [server.speed for server in iiot.servers] == [15e9, 20e9, 25e9, 30e9, 40e9]
    assert [server.speed for server in factory.servers] == [15e9, 20e9, 25e9, 30e9, 25e9, 40e9]
    assert (iiot.ledger.validators, factory.ledger.validators) == (3, 4)
    assert factory.ledger.intervals == iiot.ledger.intervals == (0.4, 0.6, 0.8, 1.2)
    assert [factory.ledger.capacity(bits) for bits in factory.ledger.block_sizes] == [16, 33, 49, 66, 99]
    assert factory.workload.mean_rate == pytest.approx(12)
    assert factory.workload.cycles.uniform == (0.4e9, 2e9)
    assert (factory.links.delay, factory.links.keep, factory.reward.omega) == (0.005, 0.9, 4)
    assert factory.radio == iiot.radio


@pytest.mark.parametrize("name", BUILTINS)
def test_a_builtin_survives_saving_and_the_wire(name, tmp_path):
    scenario = load_scenario(name)
    assert scenario_text(load_scenario(save_scenario(scenario, tmp_path))) == scenario_text(scenario)
    assert Scenario.model_validate_json(scenario.model_dump_json()) == scenario


def test_the_spellings_that_are_read_without_pint_mean_what_pint_says():
    others = [Unit(symbol, "") for symbol in ("1/s", "W", "m/s", "J")]
    for unit in (TIME, BITS, BIT_RATE, CYCLES, CYCLES_PER_BIT, METRES, SPEED, *others):
        for symbol, factor in _common_spellings(unit).items():
            assert factor == _factor_by_pint(symbol, unit), symbol


def test_the_json_schema_describes_keys_by_their_docstrings():
    assert "burst ends" in json_schema()["$defs"]["Burst"]["properties"]["end"]["description"]


@pytest.mark.parametrize("name", BUILTINS)
def test_the_json_schema_accepts_a_builtin_and_refuses_a_wrong_key(name):
    schema, resolved = json.loads(json.dumps(json_schema())), yaml.safe_load(scenario_text(load_scenario(name)))
    jsonschema.validate(resolved, schema)
    jsonschema.validate({"extends": name, "reward": {"function": "mine.py:reward"}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**resolved, "duraton": "1 s"}, schema)


@pytest.mark.parametrize(
    ("text", "unit", "number"),
    [
        ("30 kB", BITS, 240_000),
        ("30 KB", BITS, 240_000),
        ("30kbit", BITS, 30_000),
        ("1 MiB", BITS, 8 * 2**20),
        ("2 megabytes", BITS, 16e6),
        ("0.6 Gcycle", CYCLES, 6e8),
        ("1e9 cycles", CYCLES, 1e9),
        ("0.1 min", TIME, 6),
        ("5\N{NO-BREAK SPACE}\N{MICRO SIGN}s", TIME, 5e-6),
        ("20 Mbps", Unit("bit/s", ""), 20e6),
        ("2.5 MB/s", Unit("bit/s", ""), 20e6),
        ("600/min", Unit("1/s", ""), 10),
        ("15 Gcycle/s", Unit("Hz", ""), 15e9),
        ("20 dBm", Unit("W", ""), 0.1),
        ("36 km/h", Unit("m/s", ""), 10),
        ("800 cycles/B", Unit("cycle/bit", ""), 100),
    ],
)
def test_a_quantity_is_read_exactly(text, unit, number):
    assert parse(text, unit) == number


@settings(derandomize=True, database=None, max_examples=200)
@given(st.floats(0, 1e18), st.sampled_from([TIME, BITS, CYCLES, Unit("W", ""), Unit("1/s", "", range(1))]))
def test_a_written_quantity_reads_back_as_the_same_float(number, unit):
    assert parse(unit.format(number), unit) == number


def test_mappings_merge_and_lists_and_distributions_replace(load_text):
    scenario = load_text(
        """
        extends: factory
        workload: {size: {normal: {mean: 1 Mbit, std: 0.1 Mbit}}, cycles_per_bit: 100 cycle/bit, burst: {end: 0.5}}
        ledger: {intervals: [1 s]}
        """
    )
    workload = scenario.workload
    assert (workload.size.uniform, workload.size.normal.mean, workload.cycles) == (None, 1e6, None)
    assert (workload.burst.rate, workload.burst.end, workload.rate) == (20, 0.5, 8)
    assert (scenario.name, scenario.ledger.intervals, scenario.ledger.validators) == ("mine", (1,), 4)


def test_null_resets_a_key(load_text):
    scenario = load_text("{extends: factory, workload: {burst: null}}", "links.delay=null")
    assert (scenario.workload.burst, scenario.links.delay) == (None, 0)


def test_a_file_extends_a_file_and_each_finds_its_own_neighbours(tmp_path, load_text):
    (tmp_path / "base").mkdir()
    (tmp_path / "base" / "pay.py").write_text("def pay(tasks): return 7")
    (tmp_path / "base" / "base.yaml").write_text("{extends: iiot, slot: 2 s, reward: {function: 'pay.py:pay'}}")
    scenario = load_text("extends: base/base.yaml")
    assert (scenario.slot, load_object(scenario.reward.function)(None)) == (2, 7)

    (tmp_path / "run").mkdir()
    save_scenario(scenario, tmp_path / "run")
    (tmp_path / "base" / "pay.py").unlink()
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    assert load_object(load_scenario(moved / "scenario.yaml").reward.function)(None) == 7


def test_set_reaches_list_items_by_index_name_and_star():
    overrides = ["servers.*.buffer=7", "servers.cloud.speed=1 GHz", "servers[0].cores=2", "ledger.intervals.1=2s"]
    scenario = load_scenario("factory", [*overrides, "workload.size.choice=[1 kB]", "learner.hidden=[8, 8]"])
    assert {server.buffer for server in scenario.servers} == {7}
    assert (scenario.servers[-1].speed, scenario.servers[0].cores, scenario.servers[1].cores) == (1e9, 2, 1)
    assert scenario.ledger.intervals == (0.4, 2, 0.8, 1.2)
    assert (scenario.workload.size.mean, scenario.learner) == (8000, {"hidden": [8, 8]})


def test_a_loaded_scenario_takes_more_overrides():
    loaded = load_scenario("mobile", ["slot=2 s"])
    assert load_scenario(loaded, ["drain=1 s"]) == load_scenario("mobile", ["slot=2 s", "drain=1 s"])


def test_set_reaches_one_server_of_a_count_and_one_copy_of_an_alias(load_text):
    text = """
        extends: iiot
        servers:
          - {name: rack.a, speed: 2 GHz, count: 3}
          - &spare {name: spare, speed: 3 GHz, position: [0 m, 0 m]}
          - {<<: *spare, name: other}
        """
    scenario = load_text(text, "servers.rack.a-2.speed=9 GHz", "servers.other.position.0=5 m")
    assert [server.name for server in scenario.servers] == ["rack.a-1", "rack.a-2", "rack.a-3", "spare", "other"]
    assert [server.speed for server in scenario.servers] == [2e9, 9e9, 2e9, 3e9, 3e9]
    assert [server.position for server in scenario.servers[3:]] == [(0, 0), (5, 0)]


@pytest.mark.parametrize("name", ["no", "on", "10:30", "010", "2024-01-02", "0x1F", "7", "'1e9'", "'null'", "Zürich 1"])
def test_a_name_stays_as_it_was_typed(name, load_text, tmp_path):
    scenario = load_text(f"extends: iiot\nname: {name}")
    assert scenario.name == name.strip("'")
    assert load_scenario(save_scenario(scenario, tmp_path)).name == scenario.name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding, tmp_path):
    (tmp_path / "iiot.yaml").write_text(BUILTINS["iiot"].read_text(), encoding, newline="\r\n")
    assert load_scenario(tmp_path / "iiot.yaml") == load_scenario("iiot")


def test_every_server_gets_its_own_safe_id():
    names = ["a b", "A B", "a-b", "../../x", "東京", "9", "grafana", "cell-77", "x" * 200, "x" * 199]
    servers = json.dumps([{"name": name, "speed": "1 GHz"} for name in names])
    ids = [server.node for server in load_scenario("iiot", [f"servers={servers}"]).servers]
    assert len(set(ids)) == len(names)
    assert all(len(id) <= 30 and id.isascii() and id[0].isalpha() and id.replace("-", "").isalnum() for id in ids)
    assert set(ids) & set(names) == {"a-b"}


def test_an_edited_plugin_is_loaded_again(tmp_path):
    for answer in (1, 2):
        (tmp_path / "mine.py").write_text(f"answer = {answer}")
        os.utime(tmp_path / "mine.py", ns=(answer, answer))
        assert load_object(f"{tmp_path}/mine.py:answer") == answer


CLASSES = """
    extends: iiot
    cells: {count: 2}
    workload:
      rate: [2/s, 4/s]
      result_size: {pareto: {min: 1 kB, shape: 2}}
      classes:
        - {name: control, cycles_per_bit: 9 cycle/bit, weight: 3}
        - {name: video, rate: 1/min, size: {lognormal: {median: 2 Mbit, sigma: 1}}}
    """


def test_set_reaches_classes_and_lists_of_rates(load_text):
    overrides = ["workload.rate.1=5/s", "workload.classes.video.rate=[0/s, 1/s]", "workload.classes.*.deadline=2 s"]
    control, video = load_text(CLASSES, *overrides, "workload.classes.control.cycles=1 Mcycle").workload.demands
    assert (control.rate, video.rate, control.deadline.mean, video.deadline.mean) == ((2, 5), (0, 1), 2, 2)
    assert (control.drawn_cycles, video.drawn_cycles) == (1e6, 0.6e9)


def test_classes_survive_saving_the_wire_and_pickling(load_text, tmp_path):
    scenario = load_text(CLASSES)
    assert load_scenario(save_scenario(scenario, tmp_path)) == load_scenario(scenario) == scenario
    assert Scenario.model_validate_json(scenario.model_dump_json()) == pickle.loads(pickle.dumps(scenario)) == scenario
    jsonschema.validate(yaml.safe_load(scenario_text(scenario)), json_schema())
