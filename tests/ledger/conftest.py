import pytest

from edgeledger.ledger.protocols import PROTOCOLS


@pytest.fixture(params=PROTOCOLS)
def protocol(request):
    """A test that takes this runs against every agreement protocol."""
    return request.param
