"""Input past a stated limit is refused by a process that has little memory and little time."""

import gzip
import json
import os
import re
import resource
import subprocess
import sys
import zipfile
from pathlib import Path

import polars as pl
import pytest

from edgeledger.controller.cells import spaces
from edgeledger.controller.cells.dqn import actions
from edgeledger.controller.devices import learners
from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
from edgeledger.scenario.world import draw_world
from tests.scenario.networks import SAMPLES

MEMORY_BYTES, CPU_S = 1 << 30, 20
TRACE = "workload: {trace: {file: data.csv, time: {column: t, unit: s}}}"
MAP = "network: {file: FILE}"
WORKFLOW = "workload: {classes: [{name: a, graph: {file: FILE, reference_speed: 1 GHz}}]}"
LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 20))
DEEP_BY_ALIAS = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
PLACED_SERVERS = "servers: [{name: a, speed: 1 GHz, count: 200, position: [0 m, 0 m]}]"
CAPPED = """
import sys
from edgeledger.controller.cells.spaces import validator_sets
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario
for file in sys.argv[1:]:
    try:
        print("accepted", len(validator_sets(load_scenario(file))))
    except BadInput as error:
        print(repr(str(error)))
"""

PAST_A_LIMIT = {
    "levels of nesting": "learner: " + "[" * 500,
    "nesting": "learner: " + "[" * 1_000_000,
    "32 levels": DEEP_BY_ALIAS,
    "with aliases written out": LAUGHS,
    "200,000 values": "learner: [" + "0," * 1_000_000 + "]",
    "for a scenario file": "#" * (limits.SCENARIO_BYTES + 1),
    "count: the limit is 256": "servers: [{name: a, speed: 1 GHz, count: 999999999}]",
    "256 servers": "servers: [" + "".join(f"{{name: s{n}, speed: 1 GHz, count: 200}}," for n in range(5000)) + "]",
    "cells.count: the limit is 1,000": "cells: {count: 100000000}",
    "devices.count: the limit is 10,000": "devices: {count: 100000000}",
    "1,000,000 slots": "duration: 1e12 s",
    "tasks, and the limit is 10,000,000": "workload: {rate: 1e9/s}",
    "slots times cells": "duration: 1 d\ncells: {count: 1000}\nworkload: {rate: 0/s, burst: null}",
    "slots times servers squared": "duration: 1 h\nservers: [{name: a, speed: 1 GHz, count: 256}]",
    "tasks times (servers + 1)": "problem: devices\ndevices: {count: 10000}\n" + PLACED_SERVERS,
    "the limit is 64 MB": "workload: {size: 1 TB}",
    "limit of 1e+15 cycle": "workload: {cycles: 1e16 cycle}",
    "the limit is 8 Gbit": "ledger: {block_sizes: [1 TB]}",
    "the limit is 64 items": "ledger: {intervals: [" + "1 s," * 10_000 + "]}",
    "the limit is 10,000 items": "faults: [" + "{at: 1 s, kill: cloud}," * 10_001 + "]",
    "validator sets": "servers: [{name: a, speed: 1 GHz, count: 200}]\nledger: {validators: 100}",
}


def refusals(*files):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    threads = {"POLARS_MAX_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
    ended = subprocess.run(
        [sys.executable, "-c", CAPPED, *files], preexec_fn=cap, capture_output=True, text=True, env=os.environ | threads
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.splitlines()


def scenario_file(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "mine.yaml").write_text(f"extends: factory\n{text}")
    return folder / "mine.yaml"


def test_a_scenario_past_a_limit_is_refused(tmp_path):
    files = [scenario_file(tmp_path / str(index), text) for index, text in enumerate(PAST_A_LIMIT.values())]
    for link in range(40):
        (tmp_path / f"{link}.yaml").write_text(f"extends: {link + 1}.yaml")
    expected = [*PAST_A_LIMIT, "one extending the next", "for a scenario file"]
    for fragment, message in zip(expected, refusals(*files, tmp_path / "0.yaml", "/dev/zero"), strict=True):
        assert fragment in message
        assert len(message) < 1000


def test_a_data_file_past_a_limit_is_refused(tmp_path):
    huge, wide = (scenario_file(tmp_path / name, TRACE) for name in ("huge", "wide"))
    with huge.with_name("data.csv").open("wb") as sparse:
        sparse.truncate(limits.DATA_BYTES + 1)
    wide.with_name("data.csv").write_text("t\n" + "1," * 10_000_000)
    too_large, too_wide = refusals(huge, wide)
    assert "1,000,000,000 bytes" in too_large
    assert "100,000 characters" in too_wide


def test_a_compressed_file_that_expands_past_a_limit_is_refused(tmp_path):
    names = ("data.csv.gz", "data.xlsx", "rows.parquet", "texts.parquet")
    files = [scenario_file(tmp_path / name, TRACE.replace("data.csv", name)) for name in names]
    packed, workbook, rows, texts = (tmp_path / name / name for name in names)
    packed.write_bytes(gzip.compress(b"1\n" * 5_000_000) * 1000)  # Ten gigabytes, as gzip files may be joined.
    with zipfile.ZipFile(workbook, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(limits.WORKBOOK_BYTES + 1))
    pl.select(t=pl.repeat(1, limits.DATA_ROWS + 1)).write_parquet(rows)
    pl.select(t=pl.repeat("1" * 100_000, 20_000, dtype=pl.Categorical)).write_parquet(texts)
    stated = ("1,000,000,000 bytes", "200,000,000 bytes", "4,000,000 rows", "1,000,000,000 bytes")
    for limit, message in zip(stated, refusals(*files), strict=True):
        assert "it expands too far" in message
        assert limit in message


def test_a_parquet_page_past_the_limit_is_not_unpacked(tmp_path):
    """The sample's one page holds a thousand texts of a mebibyte each."""
    file = scenario_file(tmp_path, TRACE.replace("data.csv", str(SAMPLES / "one_huge_page.parquet")))
    assert "it expands too far" in refusals(file)[0]


def test_a_map_or_a_workflow_that_would_fill_the_memory_is_refused(tmp_path):
    entities = "".join(f'<!ENTITY a{n} "{f"&a{n - 1};" * 10}">' for n in range(1, 12))
    laughs = f'<!DOCTYPE a [<!ENTITY a0 "ha">{entities}]><adag name="&a11;"/>'.encode()
    bomb = gzip.compress(b" " * 10_000_000) * 1000
    chain = [{"name": n, "runtime": 1, "parents": [n - 1]} for n in range(limits.STEPS + 1)]
    routers = "".join(f"node [ id {n} ]\n" for n in range(limits.ROUTERS + 1))
    cases = [
        (MAP, "a.graphml", laughs, "declares XML entities"),
        (MAP, "a.gml.gz", bomb, "it expands too far, as the limit for such a file is 10,000,000 bytes"),
        (MAP, "b.graphml", b"<a>" * 3_000_000, "2,000,000 values"),
        (MAP, "b.gml", f"graph [ {routers} ]".encode(), "2,000 routers"),
        (WORKFLOW, "a.xml", laughs, "declares XML entities"),
        (WORKFLOW, "a.json.gz", bomb, "it expands too far, as the limit for such a file is 50,000,000 bytes"),
        (WORKFLOW, "b.json", b"[" + b"{}," * 15_000_000, "2,000,000 values"),
        (WORKFLOW, "c.json", json.dumps({"workflow": {"tasks": chain}}).encode(), "20,000 steps"),
    ]
    files = []
    for keys, name, content, _ in cases:
        files.append(scenario_file(tmp_path / name, keys.replace("FILE", name)))
        files[-1].with_name(name).write_bytes(content)
    for (*_, cause), message in zip(cases, refusals(*files), strict=True):
        assert cause in message


@pytest.mark.full
def test_a_data_file_with_too_many_rows_is_refused(tmp_path):
    (tmp_path / "data.csv").write_text("t\n" + "1\n" * 10 * limits.DATA_ROWS)
    assert "4,000,000 rows" in refusals(scenario_file(tmp_path, TRACE))[0]


def test_the_largest_network_is_accepted():
    overrides = ["servers=[{name: a, speed: 1 GHz, count: 256}]", "cells.count=1000", "duration=2 s", "drain=0 s"]
    world = draw_world(load_scenario("factory", [*overrides, "workload.size=64 MB"]), 0)
    assert (world.link_bps.shape, world.cell.max()) == ((2, 256, 256), 999)
    with pytest.raises(BadInput):
        load_scenario("factory", [*overrides, "workload.size=64.001 MB"])


def test_the_manual_states_each_limit():
    text = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    stated = {float(number.replace(",", "")) for number in re.findall(r"\d[\d,]*(?:e\d+)?", text)}
    ours = {name: value for name, value in vars(limits).items() if name.isupper()}
    ours |= {"flat": spaces.MAX_VALIDATOR_SETS, "dqn": actions.MAX_VALIDATOR_SETS, "agents": learners.MAX_AGENTS}
    in_bytes = {name: value / 8 if name.endswith("_BITS") else value for name, value in ours.items()}
    assert {name for name, value in in_bytes.items() if not {value, value / 1e6} & stated} == set()
