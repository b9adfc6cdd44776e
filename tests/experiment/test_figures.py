"""Properties of the figures as they are drawn: where the marks are, and that every label is whole and on the page."""

import re
import shutil
import subprocess
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from edgeledger.experiment.report.chart import by_name
from edgeledger.experiment.report.comparison import comparison_charts, measure_chart, trade_off_chart
from edgeledger.experiment.report.lettering import text_width, wrap
from edgeledger.experiment.report.plots import thin
from edgeledger.experiment.report.style import line_style
from edgeledger.experiment.report.sweeps import measure_charts
from edgeledger.experiment.report.swept_keys import swept_key
from edgeledger.experiment.results.statistics import PolicyEpisodes, Statistics
from edgeledger.model.overview import OfferedLoad
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.world import STAGES

LATENCY = "latency_mean_s"
ODD_NAMES = ["keep/lyapunov_with_a_long_file_name.py:LyapunovFair", "_hidden", "$x$ <b> & y", "W" * 120]


def results(policies, sweep=None, mean=lambda place: 1.0 + place):
    """Each policy at each point has a mean of its own, with some spread over three seeds."""
    points = [dict(zip(sweep or {}, map(str, values), strict=True)) for values in product(*(sweep or {}).values())]
    entries = []
    for place, (point, policy) in enumerate(product(points, policies)):
        names = (LATENCY, "latency_p50_s", "latency_p95_s", "latency_p99_s", *(f"{stage}_s" for stage in STAGES))
        rows = [
            {**dict.fromkeys(names, mean(place) * spread), "own.backlog": spread / mean(place), "notes": []}
            for spread in (0.9, 1.0, 1.1)
        ]
        entries.append(PolicyEpisodes(point, policy, rows, [], OfferedLoad(10.0 + place // len(policies), 0.1)))
    return Statistics(entries)


def lines(panel, kind="means"):
    return [line for line in panel.lines if line.get_gid() == kind]


def drawn_texts(figure):
    """Every text that a drawing sets, with its box in pixels."""
    figure.set_dpi(216)  # At a low resolution, letters are rounded to whole pixels.
    canvas, texts = FigureCanvasAgg(figure), {}
    renderer = canvas.get_renderer()
    original = matplotlib.text.Text.draw

    def draw(text, renderer):
        if text.get_visible() and text.get_text():
            texts[text] = text.get_window_extent(renderer)
        original(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matplotlib.text.Text, "draw", draw)
        figure.draw(renderer)
    return [(text.get_text(), box) for text, box in texts.items()]


def check_page(chart, *names):
    """A paper's width; texts on the page and apart; every mark inside its panel; each of `names` whole."""
    figure, texts = chart.figure, drawn_texts(chart.figure)
    assert figure.get_figwidth() in (3.5, 7)
    for text, box in texts:
        assert figure.bbox.padded(1).count_contains(box.corners()) == 4, (chart.name, text)
    for (one, box), (other, other_box) in combinations(texts, 2):
        assert not box.padded(-2).overlaps(other_box.padded(-2)), (chart.name, one, other)
    for panel in figure.panels:
        assert panel.bbox.width > figure.dpi
        for line in lines(panel) + lines(panel, "intervals"):
            marks = line.get_xydata()[np.isfinite(line.get_xydata()).all(axis=1)]
            assert panel.bbox.padded(1).count_contains(panel.transData.transform(marks)) == len(marks)
    joined = ["".join(text.split()) for text, _ in texts]
    for name in names:
        assert any("".join(name.split()) in text for text in joined), (chart.name, name)


@pytest.mark.parametrize(
    ("values", "numbers", "spacing", "label"),
    [
        ([f"{n}/s" for n in (2, 4, 8, 12, 16, 24)], [2, 4, 8, 12, 16, 24], np.asarray, "V (1/s)"),
        ([100, 1, 10, 1000], [1, 10, 100, 1000], np.log, "V"),
        (["[2 s]", "[400 ms]", "[1 s]"], [0.4, 1, 2], np.asarray, "V (s)"),
        (["1e-6", "1e-5", "3e-3"], [1e-6, 1e-5, 3e-3], np.log, "V"),
        (range(-5, 40), range(-5, 40), np.asarray, "V"),
    ],
)
def test_swept_numbers_stand_at_their_values(values, numbers, spacing, label):
    chart = measure_chart(results(["a"], {"policy.V": values}), LATENCY)
    check_page(chart, label, "Mean latency (s)")
    [panel] = chart.figure.panels
    pixels, wanted = panel.transData.transform(lines(panel)[0].get_xydata())[:, 0], spacing(numbers)
    assert (pixels - pixels[0]) / np.ptp(pixels) == pytest.approx((wanted - wanted[0]) / np.ptp(wanted))


def test_a_zero_has_a_place_among_powers_of_ten_and_so_have_means_of_any_size():
    chart = measure_chart(results(["a"], {"policy.V": [0, 1, 10, 100]}, lambda place: 1e3**place), LATENCY)
    check_page(chart)
    [panel] = chart.figure.panels
    steps = np.diff(panel.transData.transform(lines(panel)[0].get_xydata()), axis=0)
    assert (steps > chart.figure.dpi / 3).all()


@pytest.mark.parametrize(
    ("values", "numbers", "unit"),
    [
        (["1 MB", "500 kB", "8 kB"], [8, 500, 1000], "kB"),
        (["20 dBm", "1 W"], [0.1, 1], "W"),
        (["auto", "1", "2"], [], ""),
        (["1 s", "1000 ms"], [], ""),
        (["1 s", "2 m"], [], ""),
        (["[1 s]", "[1 s, 2 s]"], [], ""),
    ],
)
def test_values_are_numbers_only_if_they_are_distinct_in_one_unit(values, numbers, unit):
    key = swept_key("key", values)
    assert (key.numbers, key.unit, sorted(key.texts)) == (pytest.approx(numbers), unit, sorted(values))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("policies", "sweep"),
    [
        (ODD_NAMES, {}),
        (ODD_NAMES, {"workload.rate": ["1/s", "2/s"]}),
        (["a", "b"], {"a.long." * 20: ODD_NAMES}),
        (["a", "b"], {"x": [1, 2], "key": ODD_NAMES[:3]}),
        (["a"], {"x": [1, 2], "key": ODD_NAMES}),
        (["a"], {"x": [5]}),
        ([f"policy-{number}" for number in range(34)], {}),
        ([f"policy-{number}" for number in range(20)], {"x": [1, 2]}),
        pytest.param(["a", "b"], {"x": [1, 2, 3], "y": [1, 2], "z": list("pqrs")}, marks=pytest.mark.full),
        pytest.param(["a", "b", "c"], {"x": [f"v{number}" for number in range(40)]}, marks=pytest.mark.full),
    ],
)
def test_every_mean_and_interval_is_drawn_once_under_whole_names(policies, sweep):
    statistics = results(policies, sweep)
    charts = by_name(measure_charts("m", statistics.entries, LATENCY, "Latency (s)")).values()
    means, ends, written = [], [], ""
    for chart in charts:
        check_page(chart, "Latency (s)")
        written += "".join("".join(text.split()) for text, _ in drawn_texts(chart.figure))
        for panel in chart.figure.panels:
            along = int(panel.get_ylabel() == "Latency (s)")
            means += [value for line in lines(panel) for value in line.get_xydata()[:, along]]
            ends += [value for line in lines(panel, "intervals") for value in line.get_xydata()[:, along] if value > 0]
    estimates = [entry.estimate(LATENCY) for entry in statistics.entries]
    assert sorted(means) == sorted(each.mean for each in estimates)
    assert sorted(ends) == sorted(end for each in estimates for end in each[1:])
    words = [value for values in sweep.values() for value in values if value in ODD_NAMES]
    assert all("".join(name.split()) in written for name in [*(policies if len(policies) > 1 else []), *words])


@pytest.mark.parametrize("values", [[2, 4, 8, 12, 16, 24], [0, 1, 10, 100], [1, 2, 4, 8, 16, 32]])
def test_the_upper_axis_reads_the_offered_load_below_it(values):
    statistics = results(["a"], {"x": values})
    statistics = Statistics([replace(e, load=OfferedLoad(5.0 * int(e.point["x"]), 0.1)) for e in statistics.entries])
    chart = measure_chart(statistics, LATENCY)
    check_page(chart, "Offered load (tasks/s)")
    ticks = chart.figure.panels[0].xaxis.get_minor_ticks()
    assert len(ticks) > 2
    assert [float(tick.label2.get_text()) for tick in ticks] == pytest.approx([5 * tick.get_loc() for tick in ticks])


def test_lines_differ_without_their_colour():
    def look(style):
        return style["marker"], style["markerfacecolor"] == "none"

    styles = [line_style(index) for index in range(154)]
    assert len({style["marker"] for style in styles[:11]}) == 11
    assert len({style["linestyle"] for style in styles[:7]}) == 7
    assert len(set(map(look, styles[:22]))) == 22
    assert len({(look(style), style["linestyle"]) for style in styles}) == 154


def test_a_policy_looks_the_same_in_each_panel_and_the_panels_share_a_scale():
    figure = measure_chart(results(["a", "b"], {"x": [1, 2, 3], "y": [1, 2]}), LATENCY, x="y").figure
    assert [panel.get_title() for panel in figure.panels] == ["x = 1", "x = 2", "x = 3"]
    assert len({panel.get_ylim() for panel in figure.panels}) == 1
    for panel in figure.panels:
        assert [line.get_marker() for line in lines(panel)] == [figure.key[name].get_marker() for name in "ab"]


def test_a_missing_value_is_a_gap_that_the_caption_names():
    statistics = results(["a", "b"], {"x": [1, 2, 4]}, lambda place: np.nan if place in (1, 2, 3, 5) else 1.0)
    chart = measure_chart(statistics, LATENCY)
    check_page(chart)
    assert np.isnan(lines(chart.figure.panels[0])[0].get_ydata()).tolist() == [False, True, False]
    assert list(chart.figure.key) == ["a"] and "no value: b, a" in chart.caption
    check_page(measure_chart(results(["a"], {"x": [1, 10, 100]}, lambda _: np.nan), LATENCY))


def test_a_low_chart_of_zeros_has_a_whole_name_and_no_negative_tick():
    statistics = results(["a"], {"ledger.consensus": ["none", "pbft"]})
    for entry in statistics.entries:
        for row in entry.rows:
            row["lost_share"] = 0.0
    texts = {text for text, _ in drawn_texts(measure_chart(statistics, "lost_share").figure)}
    assert {"Consensus", "0", "100"} <= texts and not any("\N{MINUS SIGN}" in text for text in texts)


def test_a_trade_off_joins_and_names_the_points_in_the_order_of_the_parameter():
    statistics = results(["tuned", "fixed"], {"policy.V": [10, 1, 100]}, lambda place: 9 if place % 2 else 1.0 + place)
    chart = trade_off_chart(statistics, LATENCY, "own.backlog")
    check_page(chart, "V = 1", "V = 10", "V = 100", "backlog", "fixed")
    [panel] = chart.figure.panels
    assert lines(panel)[0].get_xydata() == pytest.approx(np.array([(3, 1 / 3), (1, 1), (5, 1 / 5)]))
    named = {text.get_text(): text.xy[0] for text in panel.texts}
    assert named == pytest.approx({"V = 1": 3, "V = 10": 1, "V = 100": 5})


@pytest.mark.full
def test_a_comparisons_report_leaves_out_no_point():
    statistics = results(["a", "b", "c"], {"policy.V": range(1, 13)})
    charts = comparison_charts(statistics)
    assert {"own-backlog", "trade-off-own-backlog"} <= set(charts)
    for name in ("latency", "stages"):
        rows = [text for part in (name, f"{name}-2") for text, _ in drawn_texts(charts[part].figure) if "," in text]
        assert {f"{entry.policy}, {entry.point['policy.V']}" for entry in statistics.entries} <= set(rows)
    for chart in charts.values():
        check_page(chart)


@pytest.mark.full
@pytest.mark.parametrize("scenario", ["factory", "mobile", "continuum", "trust"])
def test_a_runs_charts_fit_their_pages(play, scenario):
    renamed = [f"servers.{place}.name='{name}'" for place, name in enumerate(ODD_NAMES)] * (scenario == "factory")
    run = play(scenario, *renamed, policy="random", baselines=False)
    for name, chart in run.figures.items():
        check_page(chart, *(ODD_NAMES if renamed and name in ("queues", "placement", "validators") else ()))


@pytest.mark.full
def test_what_a_policy_logs_is_drawn_slot_by_slot(play):
    def policy(observation):
        return {"log": {"debt": 2.0 * observation.slot, "each": [1, 2], "many": np.arange(20)}}

    run = play("factory", policy=policy, baselines=False)
    charts = run.figures
    debt, each, many = (charts[f"policy-{name}"].figure for name in ("debt", "each", "many"))
    assert debt.panels[0].lines[0].get_ydata().tolist() == run.decisions["policy.debt"].to_list()
    assert (list(each.key), list(many.key)) == (["each.0", "each.1"], ["range of all 20", "their mean"])
    assert set(many.panels[0].lines[0].get_ydata()) == {9.5}


@pytest.mark.skipif(not shutil.which("pdffonts"), reason="needs Poppler")
def test_a_pdf_embeds_its_letters_whatever_the_users_settings(tmp_path):
    with matplotlib.rc_context({"pdf.fonttype": 3, "savefig.bbox": "tight", "font.family": "serif"}):
        figure = measure_chart(results(["$a_b$", "Ωμέγα"], {"x": [1, 2]}), LATENCY).figure
        figure.savefig(tmp_path / "a.pdf")
        assert matplotlib.rcParams["pdf.fonttype"] == 3
    fonts, text, about = (
        subprocess.check_output(command, cwd=tmp_path, text=True)
        for command in (["pdffonts", "a.pdf"], ["pdftotext", "a.pdf", "-"], ["pdfinfo", "a.pdf"])
    )
    assert [bool(re.search(r"CID TrueType +\S+ +yes yes", line)) for line in fonts.splitlines()[2:]] == [True] * 2
    assert "$a_b$" in text and "Ωμέγα" in text and re.search(r"Page size: +252 x", about)


def test_a_chart_can_be_relabelled_narrowed_and_saved(tmp_path):
    chart = measure_chart(results(["a", "b"], {"x": [1, 2]}), LATENCY)
    chart.figure.panels[0].set_xlabel(label := "A name for the axis that is much too long for a line of one column")
    chart.figure.fit()
    check_page(chart, label)
    chart.figure.set_figwidth(3)
    chart.figure.fit()
    assert all(box.x1 <= chart.figure.bbox.x1 for _, box in drawn_texts(chart.figure))
    for ending, start in {"pdf": b"%PDF", "svg": b"<?xml", "PNG": b"\x89PNG"}.items():
        chart.save(tmp_path / f"a.{ending}")
        assert (tmp_path / f"a.{ending}").read_bytes().startswith(start)
    with pytest.raises(BadInput, match="must end in"):
        chart.save(tmp_path / "a.docx")


@pytest.mark.full
def test_the_manuals_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (Path(__file__).parents[2] / "docs/figures.md").read_text("utf-8")
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert {file.name for file in tmp_path.glob("*.*")} == {"on-time.png", "trade-off.pdf", "tail.pdf"}


def test_an_unknown_measure_or_key_is_refused_with_advice():
    statistics = results(["a"], {"policy.V": [1, 2]})
    with pytest.raises(BadInput, match="did you mean latency_mean_s"):
        trade_off_chart(statistics, "latency_mean", LATENCY)
    with pytest.raises(BadInput, match=r"did you mean policy\.V"):
        measure_chart(statistics, LATENCY, x="policy.v")


def test_broken_lines_fit_and_keep_every_letter():
    rng = np.random.default_rng(0)
    for _ in range(200):
        text, width = "".join(rng.choice(list("WWiia4 ,/:_-$.\n"), rng.integers(80))), rng.uniform(10, 200)
        broken = wrap(text, width)
        assert text_width(broken) <= width and "".join(broken.split()) == "".join(text.split())


def test_thinning_keeps_a_rare_value():
    values = np.full(3000, np.nan)
    values[1234] = 7
    assert thin(values)[np.isfinite(thin(values))].tolist() == [7]
