import pytest

FOLDERS_OF_LIVE_TESTS = {"deploy", "live", "work"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        folder = item.path.parent.name
        if folder in FOLDERS_OF_LIVE_TESTS:
            item.add_marker(pytest.mark.live)
        # A group's tests take turns. Those of a file share its fixtures, and those of `deploy` one Docker engine.
        item.add_marker(pytest.mark.xdist_group(folder if folder == "deploy" else f"{folder}.{item.path.stem}"))
