import signal
import sys

import pytest

from edgeledger.experiment import load_scenario, run
from edgeledger.experiment.cli import main
from tests.experiment.commands import Ended


@pytest.fixture
def edgeledger(tmp_path, monkeypatch, capsys):
    """Call the command in this process, in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}

    def call(*words):
        monkeypatch.setattr(sys, "argv", ["edgeledger", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code, *capsys.readouterr())

    yield call
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def play(tmp_path, monkeypatch):
    """A short run through the Python API."""
    monkeypatch.chdir(tmp_path)

    def call(name="factory", *overrides, on="twin", report=False, **options):
        return run(load_scenario(name, ["duration=6 s", *overrides]), on=on, report=report, **options)

    return call
