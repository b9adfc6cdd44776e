import secrets

import pytest

from edgeledger.deploy import testbed
from tests.deploy.support import free_port


@pytest.fixture(scope="module", autouse=True)
def name(tmp_path_factory):
    """A standing testbed's name and home that are this module's alone, so a developer's own is never touched."""
    name = f"test-{secrets.token_hex(3)}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGELEDGER_TESTBED", name)
        patch.setenv("EDGELEDGER_HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("EDGELEDGER_PROMETHEUS_PORT", str(free_port()))
        patch.setenv("EDGELEDGER_GRAFANA_PORT", str(free_port()))
        yield name
        testbed.down(keep_ledgers=False)
