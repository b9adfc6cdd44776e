"""Every mistake is refused with its file, its key and its fix."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.loading.unused import unused_keys
from edgeledger.scenario.plugins import load_object
from edgeledger.scenario.schema.keys import all_keys
from edgeledger.scenario.world import draw_world


def refusal(source, *overrides):
    with pytest.raises(BadInput) as caught:
        load_scenario(source, overrides)
    return str(caught.value)


@pytest.mark.parametrize(
    ("line", "key", "fix"),
    [
        ("duration: 60", "duration", "a unit is needed, like"),
        ("duration: 10:30", "duration", "one number and one unit"),
        ("duration: 60 kbit", "duration", "wrong kind of unit"),
        ("duration: 1,5 s", "duration", "decimal point"),
        ("duration: 2.5 s", "duration", "whole number of slots of 1 s, like 2 s"),
        ("duration: .inf", "duration", "finite"),
        ("duration: 1e999 s", "duration", "finite"),
        ("duration: 9**9**9 s", "duration", "one number and one unit"),
        ("duration:", "duration", "no value"),
        ("warmup: 1 min", "warmup", "shorten"),
        ("duraton: 5 s", "duraton", "did you mean duration?"),
        ("Duration: 5 s", "Duration", "did you mean duration?"),
        ("validators: 4", "validators", "belongs at ledger.validators"),
        ("format: 3", "format", "reads formats 1 and 2"),
        ("time_scale: fast", "time_scale", "auto, or a number"),
        ("cells: 5", "cells", "mapping, with keys from count"),
        ("cells: {count: yes}", "cells.count", "whole number"),
        ("cells: {count: true}", "cells.count", "must be a number"),
        ("cells: {count: 1, count: 2}", "cells.count", "keep one of the two"),
        ("reward: {omega: .nan}", "reward.omega", "number"),
        ("reward: {omega: nan}", "reward.omega", "finite"),
        ("reward: {function: gone.py:f}", "reward.function", "there is no file"),
        ("reward: {function: mine.yaml}", "reward.function", "like mine.py:name"),
        ("workload: {size: -5 kbit}", "workload.size", "at least 0"),
        ("workload: {size: 0 kbit}", "workload.size", "above zero"),
        ("workload: {size: 5 kb}", "workload.size", "bits are 'bit' and bytes are 'B'"),
        ("workload: {size: 5 mbit}", "workload.size", "capital M"),
        ("workload: {size: [1 kB, 2 kB]}", "workload.size", "{choice: [...]}"),
        ("workload: {size: {uniform: [2 kB, 1 kB]}}", "workload.size", "swap"),
        ("workload: {size: {uniform: [1 kB]}}", "workload.size.uniform.1", "two"),
        ("workload: {size: {unifrom: [1 kB, 2 kB]}}", "workload.size.unifrom", "did you mean uniform?"),
        ("workload: {cycles: 1e9}", "workload.cycles", "like 0.6 Gcycle"),
        ("workload: {cycles: 1 GHz}", "workload.cycles", "wrong kind of unit"),
        ("workload: {cycles: 1 Gcycle, cycles_per_bit: 5 cycle/bit}", "workload", "exactly one"),
        ("workload: {classes: [{name: a}, {name: a}]}", "workload.classes.a.name", "already called a; rename"),
        ("workload: {classes: [{rate: 1/s}]}", "workload.classes.0.name", "add it"),
        ("workload: {classes: [{name: a, rate: 5}]}", "workload.classes.a.rate", "a unit is needed"),
        ("workload: {classes: [{name: a, rate: 1e9/s}]}", "workload.classes", "the limit is 10,000,000"),
        ("workload: {classes: [{name: a, size: 1 GB}]}", "workload.classes.a.size", "the limit is 64 MB"),
        ("workload: {classes: [{name: a}], size: 1 GB}", "workload.size", "the limit is 64 MB"),
        ("workload: {classes: [{name: a, cycles: 1e16 cycle}]}", "workload.classes.a.cycles", "the limit"),
        ("workload: {classes: [{name: a, rate: [1/s]}]}", "workload.classes.a.rate", "cells.count is 5"),
        ("workload: {classes: [{name: a}], trace: {file: mine.yaml, time: t}}", "workload.classes", "have no class"),
        ("workload: {trace: {file: mine.yaml, time: t, device: d}}", "workload.trace.device", "with `cell`"),
        ("workload: {rate: [1/s, 2/s]}", "workload.rate", "it lists 2, and cells.count is 5"),
        ("workload: {rate: [1/s, 2]}", "workload.rate.1", "a unit is needed"),
        ("workload: {result_size: 65 MB}", "workload.result_size", "the limit is 64 MB"),
        ("workload: {size: {pareto: {min: 1 MB, shape: 1.1}}}", "workload.size", "give a `max`"),
        ("workload: {size: {lognormal: {median: 1 MB, sigma: 1, max: 1 GB}}}", "workload.size", "limit is 64 MB"),
        ("workload: {size: {lognormal: {median: 1 MB, sigma: 0}}}", "workload.size.lognormal.sigma", "above 0"),
        ("decision_time: 990 ms", "decision_time", "delay of 5 ms each way"),
        ("servers: [{name: a, speed: 1 GHz, discipline: lifo}]", "servers.a.discipline", "did you mean fifo?"),
        ("servers: [{name: a, speed: 1 GHz, power: {idle: 9 W}}]", "servers.a.power", "busy must be at least idle"),
        ("radio: {gain: {far: 1e-30}}", "radio", "cell-1 would reach edge-2 at"),
        (r'servers: [{name: "\e[2J", speed: 1 GHz}]', r"servers.\x1b[2J.name", "control character"),
        ("servers: []", "servers", "at least 1"),
        ("servers: [{name: a}]", "servers.a.speed", "add it"),
        ("servers: [{name: a, speed: 5 Mbit/s}]", "servers.a.speed", "like 15 GHz"),
        ("servers: [{name: a, speed: 1 GHz, tier: cloud}]", "servers", "tier: edge"),
        ("servers: [{name: cell-1, speed: 1 GHz}]", "servers.cell-1.name", "rename"),
        ("servers: [{name: a, speed: 1 GHz, count: 2}, {name: a-2, speed: 1 GHz}]", "servers.a-2.name", "rename"),
        ("ledger: {validators: 6}", "ledger.validators", "5 or fewer"),
        ("ledger: {block_sizes: [100 kbit]}", "ledger.block_sizes.0", "at least 248 kbit"),
        ("ledger: {intervals: 1 s}", "ledger.intervals", "must be a list"),
        ("ledger: {consensus: PBFT}", "ledger.consensus", "did you mean pbft?"),
        ("links: {pairs: [{between: [edge-1, edge-9], delay: 1 s}]}", "links.pairs.0.between", "did you mean edge-"),
        ("links: {pairs: [{between: [edge-1, edge-2]}]}", "links.pairs.0", "a rate, a delay or both"),
        ("faults: [{at: 1 s, kill: egde-1}]", "faults.0.kill", "did you mean edge-1?"),
        ("faults: [{at: 1 s, slow: edge-1}]", "faults.0", "needs a factor"),
        ("faults: [{at: 1 s, cheat: cell-1}]", "faults.0.cheat", "only a server"),
        ("faults: [{at: 1 s, kill: edge-1, pause: edge-2}]", "faults.0", "exactly one of kill"),
        ("name: !!python/object/apply:os.getcwd []", "name", "tags are not supported"),
        ("learner: &loop {again: *loop}", "learner.again", "finished &loop"),
    ],
)
def test_a_mistake_is_named_with_its_line_key_and_fix(line, key, fix, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"extends: factory\n{line}\n")
    message = refusal(tmp_path / "mine.yaml")
    assert message.startswith(f"{tmp_path}/mine.yaml:2: {key}: ")
    assert fix in message


@pytest.mark.parametrize(
    ("data", "fix"),
    [
        (b"", "start it with `extends: factory`"),
        (b"- a list", "start it with `extends: factory`"),
        (b"extends: factory\ncells:\n\tcount: 2", "mine.yaml:3: this is not valid YAML"),
        (b"extends: factory\ncells:\n\tcount: 2", "spaces, not tabs"),
        (b"extends: factory\nname: Z\xfcrich\n", "mine.yaml:2: this is not UTF-8"),
        (b"extends: factory\n---\nduration: 1 s", "one scenario to a file"),
        (b"extends: factroy", "did you mean factory?"),
        (b"extends: [factory, iiot]", "name one"),
        (b"extends: mine.yaml", "break the circle"),
        (b"extend: factory", "did you mean extends?"),
    ],
)
def test_a_file_that_is_no_scenario_is_refused(data, fix, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(data)
    assert "mine.yaml" in (message := refusal(tmp_path / "mine.yaml"))
    assert fix in message


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    assert "gone.yaml: there is no such file" in refusal("gone.yaml")
    assert "Is a directory" in refusal(tmp_path)


def test_an_inherited_key_is_blamed_where_it_was_written(tmp_path):
    (tmp_path / "mine.yaml").write_text("{extends: factory, servers: [{name: a, speed: 1 GHz}]}")
    assert "mine.yaml, from factory:" in refusal(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("override", "fix"),
    [
        ("workload.rate=10", "workload.rate: a unit is needed"),
        ("workload.rat=10/s", "did you mean rate?"),
        ("workload.rate", "KEY=VALUE"),
        ("=3", "KEY=VALUE"),
        ("servers.egde-1.speed=1 GHz", "did you mean edge-1?"),
        ("servers.6.speed=1 GHz", "one of its 6 from 0 up"),
        ("faults.0.at=1 s", "set the whole list"),
        ("ledger.intervals=[1 s", "not valid YAML"),
        ("extends=iiot", "belongs in a file"),
    ],
)
def test_a_bad_override_is_quoted_with_its_fix(override, fix):
    assert (message := refusal("factory", override)).startswith(f"factory with --set {override}: ")
    assert fix in message


ODD_VALUES = [
    *("0", "-1", "1", "1e308", "1e-320", "nan", "true", "null", "x", "''", "[]", "{}", "[[]]", "[1, 2]", "{a: 1}"),
    *("0 s", "1e-300 s", "1e300 s", "1e300 bit", "1e300 Hz", "0/s", "1e300/s", "1e999 dBm", "1 /", '"\\0"', "~x/y"),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.sampled_from(["factory", "mobile"]), st.sampled_from(all_keys()), st.sampled_from(ODD_VALUES))
def test_any_value_for_any_key_gives_a_world_or_a_refusal(builtin, key, value):
    try:
        scenario = load_scenario(builtin, ["duration=2 s", f"{key}={value}"])
    except BadInput as error:
        assert str(error).startswith(builtin)
    else:
        assert (draw_world(scenario, 0).bits >= 1).all()


def test_a_plugin_that_cannot_be_used_is_refused(tmp_path):
    (tmp_path / "good.py").write_text("def pay(): ...")
    (tmp_path / "bad.py").write_text("1 / 0")
    with pytest.raises(BadInput, match="defines no 'play'; it has pay"):
        load_object(f"{tmp_path}/good.py:play")
    with pytest.raises(BadInput, match=r"bad\.py: importing it raised ZeroDivisionError"):
        load_object(f"{tmp_path}/bad.py:pay")


@pytest.mark.parametrize(
    ("builtin", "engine", "override", "unused"),
    [
        ("factory", "local", "name=plain", []),
        ("factory", "twin", "name=plain", []),
        ("iiot", "paper", "name=plain", []),
        ("mobile", "local", "name=plain", []),
        ("factory", "paper", "name=plain", ["links.delay"]),
        ("factory", "twin", "time_scale=2", ["time_scale"]),
        ("factory", "local", "ledger.timeout=1 s", ["ledger.timeout"]),
        ("factory", "docker", "servers.0.host=a", ["servers.host"]),
        ("factory", "local", "devices.count=10", ["devices"]),
        ("mobile", "twin", "workload.rate=10/s", []),
        ("mobile", "twin", "cells.speed=1 GHz", ["cells.speed"]),
        ("mobile", "twin", "servers.0.power.busy=1 W", ["servers.power"]),
        ("mobile", "twin", "workload.classes=[{name: a, weight: 2}]", []),
        ("factory", "twin", "servers.0.range=9 m", ["servers.range"]),
        ("factory", "twin", "servers.0.cores=2", []),
        ("iiot", "paper", "workload.result_size=1 kB", ["workload.result_size"]),
        ("factory", "twin", "cells.energy_coefficient=1e-26", ["cells.energy_coefficient"]),
        ("factory", "twin", "reward.price_cost=1", ["reward.price_cost"]),
        ("factory", "twin", "workload.classes=[{name: a, priority: 2}]", ["workload.classes.priority"]),
        ("factory", "twin", "workload.classes=[{name: a, rate: 1/s, cycles_per_bit: 1 cycle/bit}]", []),
        ("factory", "twin", "workload={rate: 3/s, classes: [{name: a, rate: 1/s}]}", ["workload.rate"]),
        ("factory", "twin", "faults=[{at: 1 s, kill: edge-1}, {at: 1 h, cheat: edge-1}]", ["faults.1.cheat"]),
        ("factory", "local", "faults=[{at: 1 h, kill: edge-1}]", ["faults.0.kill"]),
        ("factory", "local", "links.pairs=[{between: [cell-1, controller], rate: 1 kbit/s}]", ["links.pairs.0.rate"]),
    ],
)
def test_keys_without_effect_are_reported(builtin, engine, override, unused, tmp_path):
    scenario = load_scenario(builtin, [override])
    assert unused_keys(scenario, engine) == unused
    assert unused_keys(load_scenario(save_scenario(scenario, tmp_path)), engine) == unused


def test_faults_are_refused_on_paper():
    with pytest.raises(BadInput, match="faults: the paper engine has no faults; run with --on twin"):
        unused_keys(load_scenario("iiot", ["faults=[{at: 1 s, kill: edge-1}]"]), "paper")


@pytest.mark.parametrize(
    ("builtin", "override", "key"),
    [
        ("factory", "cells.speed=1 GHz", "cells.speed"),
        ("factory", "servers.0.cores=2", "servers.cores"),
        ("factory", "workload.arrivals=continuous", "workload.arrivals"),
        ("mobile", "workload.arrivals=continuous", "workload.arrivals"),
        ("mobile", "workload.rate=2/s", "devices.tasks"),
    ],
)
def test_what_a_papers_equations_lack_is_refused_on_paper(builtin, override, key):
    with pytest.raises(BadInput, match=f"{key}: the paper engine .* run with --on twin"):
        unused_keys(load_scenario(builtin, [override]), "paper")


def test_classes_are_refused_beside_one_task_a_slot():
    assert "devices.tasks: workload" in refusal("mobile", "devices.tasks=one_a_slot", "workload.classes=[{name: a}]")
