import pytest

FOLDERS_OF_LIVE_TESTS = {"deploy", "live", "work"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name in FOLDERS_OF_LIVE_TESTS:
            item.add_marker(pytest.mark.alone)
