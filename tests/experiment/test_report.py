import csv
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from edgeledger.experiment import compare, load_scenario
from tests.experiment.commands import EXAMPLES

MARKUP, FORMULA, TEX = "<script>document.title='x'</script>", "=1+1", r"[$\input{x}_%&$ 日本"
NAMES = [f'name="{MARKUP}"', f"servers.0.name='{FORMULA}'", f"servers.1.name='{TEX}'", "servers.2.name=<b>"]
FAULT = f"faults=[{{at: 2 s, kill: '{FORMULA}', for: 1 s}}]"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.figures, self.links = set(), [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.figures += [dict(attributes)["id"]] if tag == "figure" else []
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text.append(data)


def check_page(html, folder):
    page = Page(html)
    assert not page.tags & {"script", "link", "b"}
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all((folder / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF") for name in page.figures)
    return page


@pytest.mark.filterwarnings("error")
def test_a_runs_report_is_self_contained_and_names_stay_text(play):
    run = play("factory", *NAMES, FAULT, policy="random", report=True)
    page = check_page((run.folder / "report.html").read_text(), run.folder)
    assert page.figures == [
        "latency",
        "stages",
        "throughput",
        "queues",
        "placement",
        "servers",
        "validators",
        "block-settings",
        "chain",
        "traffic",
    ]
    assert {f"random on {MARKUP}", FORMULA, TEX, "<b>", f"kill {FORMULA}"} <= set(page.text)
    assert f"{run.summary['on_time_share']:.1%}" in page.text

    assert FORMULA in run.tasks["server"]
    for name in ("tasks", "decisions", "blocks"):
        cells = {cell for row in csv.reader((run.folder / f"{name}.csv").read_text().splitlines()) for cell in row}
        assert f"'{FORMULA}" in cells
        assert FORMULA not in cells


def test_names_stay_text_in_a_comparisons_tables(tmp_path):
    policies = {TEX: "random", FORMULA: "round-robin"}
    compare(load_scenario("factory", ["duration=3 s"]), policies=policies, seeds=2, out=tmp_path, report=False)
    assert r"{[}\$\textbackslash{}input\{x\}\_\%\&\$ 日本 & " in (tmp_path / "tables.tex").read_text()
    assert f"\n'{FORMULA}," in (tmp_path / "means.csv").read_text()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_a_comparisons_tables_compile_and_can_fit_the_page(tmp_path, packages):
    policies = {r"[$\input{x}_%&#~^<>|": "random", "*é ß": "round-robin"}
    compare(load_scenario("factory", ["duration=3 s"]), policies=policies, seeds=2, out=tmp_path, report=False)
    paper = rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}\input{{tables}}\end{{document}}"
    log = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", paper], cwd=tmp_path, text=True)
    assert ("Overfull" in log) == ("graphicx" not in packages)


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_reports_open_in_a_browser(play, tmp_path):
    run = play("mobile", *NAMES, policy=f"{EXAMPLES}/half_to_nearest.py:HalfToNearest", report=True)
    scenario = load_scenario("iiot", [*NAMES, "duration=6 s", "learner.steps=64"])
    swept = compare(scenario, policies={"<b>": "random", "dqn": "dqn"}, seeds=2, sweep={"reward.omega": [4, 6]})
    for folder, figure in ((run.folder, "map"), (swept.folder, "learning")):
        # No name resolves, so a page that needed the network would not get it.
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
        browser = ["chromium", "--headless", "--no-sandbox", *offline, f"--user-data-dir={tmp_path}/profile"]
        address = (folder / "report.html").absolute().as_uri()
        shown = subprocess.run(
            [*browser, "--enable-logging=stderr", "--dump-dom", address], capture_output=True, text=True, check=True
        )
        page = check_page(shown.stdout, folder)
        assert figure in page.figures
        assert any(MARKUP in text for text in page.text)
        assert "CONSOLE" not in shown.stderr
