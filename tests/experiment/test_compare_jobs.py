"""Several jobs, or a cluster, give what one job gives."""

import os
import signal
import threading
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path

import polars as pl
import psutil
import pytest
from IPython.core.interactiveshell import InteractiveShell

from edgeledger.controller import fingerprint
from edgeledger.experiment import BadInput, compare, load_scenario
from edgeledger.experiment.comparing.batches import in_batches
from edgeledger.experiment.comparing.pieces import Playing
from edgeledger.experiment.running.policies import BuiltInRule
from tests.experiment.commands import SHORT, finish, start

QUICK = [*SHORT, "--no-report", "--json"]
POLICY = """
import os, time
from pathlib import Path
import numpy as np

class Mine:
    def __init__(self, seed, servers=3):
        self.rng, self.servers = np.random.default_rng(seed), servers
        print("made", seed)
        if Path(f"wait-{seed}").exists():
            Path(f"waiting-{seed}").write_text(str(os.getpid()))
            time.sleep(100)
        if Path("log").exists():
            with open("log", "a") as log:
                print(seed, file=log)

    def decide(self, observation):
        return int(self.rng.integers(self.servers))

def broken(observation):
    return 1 // 0

def dying(observation):
    os._exit(7)

def reward(tasks):
    return (tasks["outcome"] == 0) * 2.0
"""
CELL = """
import numpy as np
from edgeledger.experiment import compare, load_scenario
FAVOURITE = 4

class Walker:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def decide(self, observation):
        return int(self.rng.integers(FAVOURITE))

class Learner:
    def learn(self, seed):
        return lambda observation: seed % 5

def broken(observation):
    return observation.no_such_field

policies = {"class": Walker, "instance": Walker(3), "lambda": lambda observation: FAVOURITE, "learner": Learner}
"""


def same_files(first, second):
    names = ("episodes.csv", "means.csv", "differences.csv", "summary.json", "tables.tex")
    return all(Path(first, name).read_bytes() == Path(second, name).read_bytes() for name in names)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as executor:
        yield executor


@pytest.mark.full
def test_two_jobs_write_what_one_does(edgeledger):
    Path("my.py").write_text("import beside\n" + POLICY)
    Path("beside.py").touch()
    words = ["compare", "--policy", "greedy", "random", "my.py:Mine", "dqn", "--sweep", "policy.servers=2,5", *QUICK]
    words += ["--set", "learner.steps=64", "--seeds", "3,10-13", "--training-seeds", 2, "--tasks"]
    assert edgeledger(*words, "--out", "one").status == 0
    assert edgeledger(*words, "--out", "two", "--jobs", 2).summary["evaluation_seeds"] == [3, 10, 11, 12, 13]
    assert same_files("one", "two")
    assert pl.read_parquet("one/tasks.parquet").equals(pl.read_parquet("two/tasks.parquet"))


@pytest.mark.parametrize("name", ["factory", pytest.param("mobile", marks=pytest.mark.full)])
def test_sharing_out_the_seeds_changes_no_baseline(name, tmp_path, threads):
    options = {"scenario": load_scenario(name, ["duration=3 s"]), "seeds": 3, "report": False}
    compare(**options, out=tmp_path / "one")
    compare(**options, out=tmp_path / "two", cluster=threads, jobs=12)
    assert same_files(tmp_path / "one", tmp_path / "two")


@pytest.mark.full
def test_what_a_notebook_defines_reaches_the_workers(tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    shell.run_cell(CELL, store_history=True).raise_error()
    options = {"scenario": load_scenario("factory", ["duration=6 s"]), "seeds": 4, "report": False}
    errors = []
    for jobs in (1, 2):
        compare(**options, policies=shell.user_ns["policies"], jobs=jobs, out=tmp_path / str(jobs))
        with pytest.raises(BadInput, match=r"return observation\.no_such_field") as raised:
            compare(**options, policies=[shell.user_ns["broken"]], jobs=jobs, out=tmp_path / f"broken-{jobs}")
        errors.append(str(raised.value))
    assert same_files(tmp_path / "1", tmp_path / "2")
    assert errors[0] == errors[1]


@pytest.mark.full
def test_a_worker_that_dies_is_reported(edgeledger):
    Path("my.py").write_text(POLICY)
    ended = edgeledger("compare", "--policy", "my.py:dying", "--seeds", 1, "--jobs", 2, *QUICK)
    assert (ended.status, "a worker ended with status 7" in ended.err) == (1, True)


@pytest.mark.full
@pytest.mark.parametrize(("ending", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_ended_command_leaves_no_worker_and_resumes(edgeledger, tmp_path, ending, status):
    Path("my.py").write_text(POLICY)
    waits, marks = ([Path(f"{name}-{seed}") for seed in (2, 3)] for name in ("wait", "waiting"))
    for file in waits:
        file.touch()
    words = ["compare", "--policy", "my.py:Mine", "--seeds", 4, *QUICK, "--out"]
    process = start(*words, "a", "--jobs", 2, cwd=tmp_path)
    while process.poll() is None and not all(mark.exists() and mark.read_text() for mark in marks):
        time.sleep(0.05)
    workers = [psutil.Process(int(mark.read_text())) for mark in marks]
    os.kill(process.pid, ending)
    ended = finish(process)
    assert (ended.status, ended.out) == (status, "")
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in psutil.wait_procs(workers, 5)[1])

    for file in waits:
        file.unlink()
    Path("log").touch()
    resumed = edgeledger(*words, "a").summary
    assert Path("log").read_text().split() == ["2", "3"]
    assert resumed == edgeledger(*words, "b").summary


class WithoutTheUsersFiles(Executor):
    """The folder is out of sight while a piece is done, as it is on another machine."""

    def __init__(self, executor, folder):
        self.executor, self.folder = executor, folder

    def submit(self, *call):
        hidden = self.folder.rename(self.folder.with_name("hidden"))
        future = self.executor.submit(*call)
        future.exception()
        assert not self.folder.exists()
        hidden.rename(self.folder)
        return future


@pytest.mark.full
def test_a_dask_cluster_needs_none_of_the_users_files(edgeledger, tmp_path, capsys):
    from distributed import Client, LocalCluster

    home = tmp_path / "home"
    home.mkdir()
    (home / "my.py").write_text(POLICY)
    (home / "trace.csv").write_text("time,cell\n" + "".join(f"{n / 4},{n % 5 + 1}\n" for n in range(20)))
    overrides = ["duration=6 s", "learner.steps=64", "reward.function=home/my.py:reward"]
    scenario = load_scenario(
        "factory", [*overrides, "workload.trace={file: home/trace.csv, time: {column: time, unit: s}, cell: cell}"]
    )
    options = {"policies": ["greedy", "home/my.py:Mine", "dqn"], "seeds": 2, "training_seeds": 2, "report": False}
    compare(scenario, **options, out="home/one")
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=1, **settings) as cluster, Client(cluster) as client:
        compare(scenario, **options, out="home/two", cluster=WithoutTheUsersFiles(client.get_executor(), home))
        assert same_files("home/one", "home/two")

        capsys.readouterr()
        words = ["compare", "--policy", "random", "home/my.py:Mine", "--seeds", 3, *QUICK]
        on_cluster = edgeledger(*words, "--cluster", cluster.scheduler_address, "--out", "a").summary
        assert on_cluster == edgeledger(*words, "--out", "b").summary
        with pytest.raises(BadInput, match="ZeroDivisionError"):
            compare(scenario, policies=["home/my.py:broken"], cluster=client)


def test_a_worker_with_other_code_is_refused(tmp_path, monkeypatch, threads):
    class Edited(Executor):
        def submit(self, *call):
            monkeypatch.setattr(fingerprint, "CODE", "edited")
            return threads.submit(*call)

    with pytest.raises(BadInput, match="a worker runs other code"):
        compare(policies=["random"], seeds=1, cluster=Edited(), out=tmp_path / "a")


def test_an_edit_during_a_comparison_changes_none_of_its_results(play, threads):
    class Editing(Executor):
        def submit(self, *call):
            Path("my.py").write_text("def choose(observation): return 5")
            return threads.submit(*call)

    Path("my.py").write_text("def choose(observation): return 0")
    options = {"overrides": ["duration=3 s"], "policies": ["my.py:choose"], "seeds": 3, "report": False}
    compare(**options, out="one")
    compare(**options, out="two", cluster=Editing())
    assert same_files("one", "two")


def test_a_policy_that_cannot_travel_is_named(tmp_path, threads):
    lock = threading.Lock()
    with pytest.raises(BadInput, match="policy <lambda>: it cannot be sent"):
        compare(policies=[lambda observation: lock and 1], seeds=1, cluster=threads, out=tmp_path / "a")


def test_the_tasks_of_each_episode_are_those_of_its_run(edgeledger, play):
    words = ["compare", "--policy", "random", "round-robin", "--sweep", "ledger.consensus=none,pbft", *QUICK]
    assert edgeledger(*words, "--seeds", "7,", "--out", "a").status == 0
    assert edgeledger(*words, "--seeds", "7,", "--out", "a", "--tasks").status == 0
    assert edgeledger(*words, "--seeds", "7,2", "--out", "a").status == 0
    tasks = pl.read_parquet("a/tasks.parquet")
    assert len(tasks) == pl.read_csv("a/episodes.csv")["offered"].sum()
    alone = play("factory", "ledger.consensus=pbft", policy="random", seed=2).tasks
    assert tasks.filter(**{"ledger.consensus": "pbft"}, policy="random", seed=2).select(alone.columns).equals(alone)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["--jobs", 0], "--jobs"),
        (["--jobs", "many"], "--jobs"),
        (["--jobs", 2, "--on", "local"], "one after another"),
        (["--cluster", "anywhere", "--on", "local"], "one after another"),
        (["--cluster", "anywhere"], "address"),
        (["--seeds", "1,1"], "twice"),
        (["--seeds", "5-2"], "such as"),
        (["--seeds", "0-99999999999"], "10,000"),
        (["--seeds", "1,3000000000"], "kept for training"),
    ],
)
def test_bad_options_are_refused_before_any_work(edgeledger, words, named):
    ended = edgeledger("compare", "--policy", "random", *words)
    assert (ended.status, named in ended.err) == (2, True)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("seeds", [30, 100, 200, 1000])
def test_two_workers_take_each_rule_in_turn_and_play_each_of_its_seeds_once(seeds):
    scenario, rules = load_scenario("factory"), ("greedy", "nearest")
    work = [(rule, Playing(scenario, "twin", BuiltInRule(rule), None, range(seeds), None, False)) for rule in rules]
    batches = in_batches(work, workers=2)
    assert [rule for rule, _ in batches] == ["greedy", "greedy", "nearest", "nearest"] * (len(batches) // 4)
    for rule in rules:
        assert [seed for label, batch in batches if label == rule for seed in batch.seeds] == list(range(seeds))
