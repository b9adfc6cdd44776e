import tomllib

import pytest
from packaging.specifiers import SpecifierSet

from edgeledger.deploy.supported import obstacle
from tests.deploy.support import ROOT


@pytest.mark.parametrize("python", ["3.10.13", "3.11.0", "3.14.0", "3.14.1", "3.14.2", "3.15.0"])
def test_make_and_pip_accept_the_same_pythons(python):
    allowed = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    refusal = obstacle("Linux", "x86_64", tuple(map(int, python.split("."))))
    assert (python in allowed) == (refusal == "")


def test_intel_macs_and_windows_are_told_what_to_use_instead():
    assert obstacle("Darwin", "arm64", (3, 13, 0)) == obstacle("Linux", "aarch64", (3, 13, 0)) == ""
    assert "Use Docker" in obstacle("Darwin", "x86_64", (3, 13, 0))
    assert "WSL 2" in obstacle("Windows", "AMD64", (3, 13, 0))
