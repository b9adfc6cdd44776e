"""The keys that only live nodes honour, and a user's own trace and links, all reach the nodes."""

import time
from contextlib import closing

import pytest

from edgeledger.ledger.keys import Verifier
from edgeledger.ledger.restart import replay
from edgeledger.ledger.state import State
from edgeledger.ledger.store import SqliteStore
from edgeledger.scenario.plugins import load_object
from tests.live.runs import ended, light, play

pytestmark = pytest.mark.full

PLUGIN = """
def same(payload, rounds):
    sum(range(100 * rounds))
    return b"always the same"

class Second:
    def committee(self, standing):
        return standing.candidates[1:]

    def proposers(self, standing):
        return sorted(standing.validators, key=lambda node: node != "edge-2")
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    (folder / "mine.py").write_text(PLUGIN)
    (folder / "mine.csv").write_text("t;kB\n" + "".join(f"{row // 2},{row % 2 * 5};{row + 1}\n" for row in range(8)))
    pairs = ", ".join(f"{{between: [cell-1, {server}], rate: 1 Mbit/s}}" for server in light().nodes[:6])
    scenario = light(
        *("cells.count=1", "time_scale=1.5", "work_scale=0.001"),
        f"workload.trace={{file: {folder}/mine.csv, time: {{column: t, unit: s}}, size: {{column: kB, unit: kB}}}}",
        f"workload.function={folder}/mine.py:same",
        f"ledger.rule={folder}/mine.py:Second",
        f"links.pairs=[{pairs}, {{between: [cell-1, controller], delay: 50 ms}}]",
    )
    moments_s = []
    started_s = time.monotonic()
    result = play(scenario, "random", folder, watch=lambda _: moments_s.append(time.monotonic() - started_s))
    return result, folder, moments_s


def test_the_tasks_are_the_traces(run):
    tasks = run[0].episode.tasks
    assert tasks["created_s"].tolist() == [row / 2 for row in range(8)]
    assert tasks["bits"].tolist() == [8000 * (row + 1) for row in range(8)]
    assert ended(run[0], "on_time", "late").all()


def test_pairs_set_the_uploads_and_the_wait_for_a_decision(run):
    tasks = run[0].episode.tasks
    assert (tasks["upload_s"] >= tasks["bits"] / 1e6).all()
    assert (tasks["dispatch_s"] >= 0.099).all()


def test_a_users_rule_seats_the_validators_and_picks_the_proposer(run):
    blocks = run[0].episode.blocks
    assert blocks["validators"][-1].tolist() == [False, True, True, True, True, False]
    # Until it misses a turn, or must let another lead after eight blocks in a row.
    undisturbed = blocks["proposer"][blocks["view"].cumsum() == 0]
    assert set(undisturbed[:8]) == {1} and 1 not in undisturbed[8:9]


def test_a_users_function_gives_the_results(run):
    rule = load_object(f"{run[1]}/mine.py:Second")()
    with closing(SqliteStore(run[1] / "ledger" / "cell-1.sqlite")) as store:
        blocks = list(replay(store, State(Verifier(store.genesis), rule)))
    assert len({record.result_digest for block in blocks for record in block.records()}) == 1


def test_the_scales_are_those_set(run):
    result, _, moments_s = run
    assert (result.time_scale, result.work_scale) == (1.5, 0.001)
    assert moments_s[-1] >= 4 * 1.5
