"""The package as users get it, run outside the checkout.

Each environment borrows this one's dependencies, since PyTorch takes minutes to install.
"""

import os
import sys
import sysconfig
import venv
import zipfile

import pytest

from edgeledger.deploy.engines.images import FOLDERS
from tests.deploy.support import FINISHED, ROOT, TINY, copy_of_the_tree, needs_docker, settings, shell, summary_of

pytestmark = [pytest.mark.full, pytest.mark.timeout(1200)]

BRIEF = ["--policy=random", "--json", "--no-baselines", *settings(*TINY, "duration=3 s")]
WORK = """
import hashlib, os, sys

def stretch(payload, rounds):
    print("working as", os.getuid(), file=sys.stderr)
    return hashlib.pbkdf2_hmac("sha1", payload, b"", rounds)
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return copy_of_the_tree(tmp_path_factory.mktemp("tree"))


@pytest.fixture(scope="module")
def wheel(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    shell(sys.executable, "-m", "build", "--wheel", f"--outdir={folder}", tree)
    (file,) = folder.iterdir()
    return file


def install(source, folder):
    """Returns a function that runs the installed command in an empty folder."""
    venv.create(folder / "env", symlinks=True)
    python = folder / "env/bin/python"
    clean = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    shell(sys.executable, "-m", "pip", f"--python={python}", "install", "--no-deps", source, env=clean, cwd=folder)
    (packages,) = folder.glob("env/lib/*/site-packages")
    # A path listed here is searched, but its own .pth files, which make the checkout importable, are not read.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = shell(python, "-c", "import edgeledger.node as node; print(node.__file__)", env=clean, cwd=folder).stdout
    assert where.startswith(str(packages))
    return lambda *arguments: shell(folder / "env/bin/edgeledger", *arguments, env=clean, cwd=folder, status=FINISHED)


def test_the_wheel_holds_every_file_of_the_source_folders_and_no_other(tree, wheel):
    files = [file for folder in FOLDERS for file in (tree / folder).rglob("*") if file.is_file()]
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {f"edgeledger/{file.relative_to(tree)}" for file in files}


def test_a_git_url_installs_a_command_that_runs_live(tmp_path):
    command = install(f"git+{ROOT.as_uri()}", tmp_path)
    assert summary_of(command("run", *BRIEF))["engine"] == "local"


@needs_docker
def test_a_wheel_builds_the_images_and_runs_a_users_function_in_them(wheel, tmp_path):
    command = install(wheel, tmp_path)
    (tmp_path / "my work.py").write_text(WORK)

    done = command("run", "--on=docker", "--out=run", *BRIEF, *settings("workload.function=my work.py:stretch"))

    assert summary_of(done)["engine"] == "docker"
    assert "working as 10001" in (tmp_path / "run/logs/edge-1.log").read_text()
