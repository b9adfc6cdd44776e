import pytest

from tests.experiment.test_report import FORMULA, NAMES, TEX, check_page

TRUST_CHARTS = ["reputation", "detection", "forgeries"]


def page_of(play, *overrides):
    run = play("factory", *overrides, policy="round-robin", report=True)
    return run, check_page((run.folder / "report.html").read_text(), run.folder)


@pytest.mark.filterwarnings("error")
def test_adversaries_are_charted_under_their_own_names(play):
    faults = f"faults=[{{at: 1 s, cheat: '{FORMULA}'}}, {{at: 0 s, lie: '{TEX}'}}, {{at: 1 h, flaky: <b>}}]"
    run, page = page_of(play, *NAMES, faults, "duration=8 s", "ledger.audit_share=0.5")
    assert [name for name in page.figures if name in TRUST_CHARTS] == TRUST_CHARTS
    detected_s = run.summary["faults"][0]["detected_after_s"]
    assert {FORMULA, TEX, f"cheat {FORMULA}", f"{detected_s:.1f} s", "convicted", "never doubted"} <= set(page.text)
    assert "flaky" not in page.text  # It would have begun after the end.


def test_checks_alone_leave_nothing_to_detect(play):
    _, page = page_of(play, "ledger.audit_share=0.2")
    assert [name for name in page.figures if name in TRUST_CHARTS] == ["reputation", "forgeries"]
