import json

from typer.testing import CliRunner

from edgeledger.experiment.commands.scenario import app
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.layers import BUILTINS
from edgeledger.scenario.loading.load import load_scenario


def output(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_list_describes_each_builtin():
    lines = [line.split() for line in output("list").splitlines()]
    assert [words[0] for words in lines] == list(BUILTINS)
    assert all(len(words) > 5 for words in lines)


def test_show_prints_a_file_that_loads(tmp_path):
    (tmp_path / "shown.yaml").write_text(output("show", "iiot", "--set", "slot=2 s"))
    assert load_scenario(tmp_path / "shown.yaml") == load_scenario("iiot", ["slot=2 s"])


def test_check_describes_the_load_and_the_unused_keys():
    text = output("check", "--on", "paper")
    assert "60 a second with bursts, of 300 kbit and 1.2 Gcycle" in text
    assert "46.5% of the servers' cycles" in text
    assert "Unused on paper: links.delay" in text
    assert "3 validators, surviving 1 crashed or 0 Byzantine" in output("check", "iiot")


def test_check_prints_what_it_derives_from_a_trace(tmp_path):
    (tmp_path / "a.csv").write_text("t,c\n2024-01-02 10:00:01,n2\n2024-01-02 10:00:00,4.0\n")
    text = output("check", "--set", f"workload.trace={{file: {tmp_path}/a.csv, time: t, cell: c}}")
    assert "a.csv: 'n2' -> cell-1, '4.0' -> cell-4\n" in text
    assert "a.csv: times count from '2024-01-02 10:00:00'\n" in text
    assert "From the files" not in output("check")


def test_check_prints_sites_and_devices_and_cuts_long_lists_short(tmp_path):
    (tmp_path / "a.csv").write_text("id,t,lat,lon\n" + "".join(f"car{n},0,60,{10 + n / 100}\n" for n in range(1, 31)))
    file = f"file: {tmp_path}/a.csv, latitude: lat, longitude: lon"
    servers = f"servers=[{{name: s, speed: 4 GHz, count: 4, sites: {{{file}}}}}]"
    movement = f"devices.movement={{{file}, device: id, time: {{column: t, unit: s}}}}"
    text = output("check", "mobile", "--set", servers, "--set", movement)
    assert "origin: [0 m, 0 m] is at latitude 60.0, longitude 10.01\n" in text
    assert "a.csv: row 2 -> s-1 at [0 m, 0 m], row 3 -> s-2 at [556 m, 0 m], " in text
    assert "'car7' -> device 6, (22 more), 'car30' -> device 29\n" in text


def test_check_looks_inside_plugins(tmp_path):
    (tmp_path / "mine.py").write_text("")
    result = CliRunner().invoke(app, ["check", "--set", f"reward.function={tmp_path}/mine.py:pay"])
    assert isinstance(result.exception, BadInput)


def test_schema_is_json():
    assert "extends" in json.loads(output("schema"))["properties"]
