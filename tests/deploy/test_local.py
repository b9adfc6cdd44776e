import asyncio
import os
import signal
import subprocess
import sys
from urllib.request import urlopen

import psutil
import pytest

from edgeledger.deploy.errors import DeployError
from edgeledger.deploy.testbed import start
from edgeledger.scenario.loading.load import load_scenario
from tests.deploy.support import TINY, command_line, eventually

HOLD_A_TESTBED = f"""
import select, sys
from edgeledger.deploy.testbed import start
from edgeledger.scenario.loading.load import load_scenario

with start(load_scenario("factory", {TINY})) as testbed:
    try:
        print("up", flush=True)
        # One long read would sleep through a signal that came just before it, or went to another thread.
        while not select.select([sys.stdin], [], [], 0.1)[0]:
            pass
    except KeyboardInterrupt:
        print("silent:", testbed.silent(testbed.endpoints, 30), flush=True)
        sys.stdin.read()
"""


def processes_with(word):
    return [process for process in psutil.Process().children(recursive=True) if word in process.cmdline()]


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("platform", [sys.platform, pytest.param("darwin", marks=pytest.mark.full)])
def test_nodes_listen_on_loopback_alone_and_come_back_on_the_same_ports(platform, tmp_path, monkeypatch):
    as_on_platform = f"import sys\nif 'edgeledger.node.launcher' in sys.orig_argv: sys.platform = {platform!r}"
    (tmp_path / "sitecustomize.py").write_text(as_on_platform)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    async def inside_a_running_loop():
        with start(load_scenario("factory", TINY)) as testbed:
            processes = processes_with("--listen")
            listening = {
                f"{link.laddr.ip.removeprefix('::ffff:')}:{link.laddr.port}"
                for process in processes
                for link in process.net_connections("tcp")
                if link.status == psutil.CONN_LISTEN
            }
            assert listening == {address for addresses in testbed.endpoints.values() for address in addresses}
            assert all(address.startswith("127.0.0.1:") for address in listening)
            assert b"edgeledger_run_active" in urlopen(testbed.metrics_url("cell-1")).read()

            (node,) = (each for each in processes_with(testbed.address("edge-1")) if not each.children())
            assert node.cmdline()[1:3] == ["-m", "edgeledger.node"]
            assert node.parent().num_threads() == 1  # It could not fork safely otherwise.
            node.kill()
            eventually(lambda: testbed.logs("edge-1").count("listens") == 2)
            assert testbed.silent(["edge-1"], 30) == []
        return processes

    assert all(map(gone, asyncio.run(inside_a_running_loop())))


def test_ctrl_c_spares_the_nodes_and_sigkill_leaves_none(tmp_path):
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    script = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + HOLD_A_TESTBED
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True, text=True, **options) as command:
        assert command.stdout.readline() == "up\n"
        nodes = psutil.Process(command.pid).children(recursive=True)
        assert len(nodes) == 8  # Three nodes, their supervisors, the launcher, and the shell that cleans up.

        os.killpg(command.pid, signal.SIGINT)
        assert command.stdout.readline() == "silent: []\n"

        command.kill()
    eventually(lambda: all(map(gone, nodes)))


def test_a_node_that_fails_to_start_gives_its_last_log_lines(tmp_path, monkeypatch):
    (tmp_path / "uvloop.py").write_text("raise ImportError('this install is broken')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)

    with (
        pytest.raises(DeployError, match=r"(?s)failed to start: its process ended.*this install is broken"),
        start(load_scenario("factory", TINY)),
    ):
        pass
    assert processes_with("--listen") == []


@pytest.mark.full
def test_an_interrupt_while_nodes_are_launched_leaves_none(tmp_path):
    home = os.environ | {"EDGELEDGER_HOME": str(tmp_path)}
    with subprocess.Popen(command_line("up", "city"), env=home) as command:
        while len(psutil.Process(command.pid).children(recursive=True)) < 20:
            assert command.poll() is None
        command.send_signal(signal.SIGINT)

    def left():
        commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
        return [words for words in commands if str(tmp_path) in words]

    assert command.returncode == 130
    eventually(lambda: not left(), patience_s=10)
