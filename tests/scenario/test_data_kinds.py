"""The same rows give the same tasks in every kind of file, and a file that cannot be read says why."""

import bz2
import gzip
import io
import lzma
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import openpyxl
import polars as pl
import pytest

from edgeledger.scenario import limits
from edgeledger.scenario.errors import BadInput
from edgeledger.scenario.loading.load import load_scenario, save_scenario
from edgeledger.scenario.schema.scenario import Scenario
from edgeledger.scenario.world import draw_world

NAMED = "workload.trace={file: FILE, time: {column: t, unit: s}, size: {column: kbit, unit: kbit}}"
PLACED = "workload.trace={file: FILE, time: {column: 2, unit: s}, size: {column: 3, unit: kbit}}"
ROWS = [("id", "t", "kbit"), ("a", 0, 100), ("b", 1.5, 200), ("c", 4, 300)]
CSV = b"id,t,kbit\na,0,100\nb,1.5,200\nc,4,300\n"
TASKS = [(0, 100_000), (1.5, 200_000), (4, 300_000)]


def tasks(scenario):
    world = draw_world(scenario, 0)
    return list(zip(world.created_s.tolist(), world.bits.tolist(), strict=True))


def beside_file(keys):
    return [f"workload.trace={{{keys}}}"] if keys else []


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


def parquet(**columns):
    stream = io.BytesIO()
    pl.DataFrame(columns).write_parquet(stream)
    return stream.getvalue()


def with_entity(book):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    return zipped(members | {sheet: b'<!DOCTYPE a [<!ENTITY b "c">]>' + members[sheet]})


PARQUET = parquet(id=["a", "b", "c"], t=[0.0, 1.5, 4.0], kbit=[100, 200, 300])
UNTIDY_SHEET = [("Week 12",), (), ("id", " T", "KBIT"), ROWS[1], (), ("b", "1.5", "200", None, "checked"), ROWS[3]]
READ = {
    "a.csv.gz": (gzip.compress(CSV), NAMED, ""),
    "utf16.CSV.GZ": (gzip.compress(CSV.decode().replace("\n", "\r\n").encode("utf-16")), NAMED, ""),
    "a.csv.bz2": (bz2.compress(CSV), NAMED, ""),
    "a.csv.xz": (lzma.compress(CSV), NAMED, ""),
    "from-a-mac.zip": (zipped({"d/": "", "d/a.csv": CSV, "__MACOSX/d/._a.csv": "x", "d/.DS_Store": "x"}), NAMED, ""),
    "workbook.zip": (zipped({"a.xlsx": workbook(one=ROWS)}), NAMED, ""),
    "a[1].parquet": (PARQUET, NAMED, ""),
    "placed.parquet": (PARQUET, PLACED, ""),
    "durations.parquet": (parquet(t=[timedelta(seconds=t) for t in (0, 1.5, 4)], kbit=[100, 200, 300]), NAMED, ""),
    "untidy.xlsx": (workbook(one=UNTIDY_SHEET, two=[("x",)]), NAMED, ""),
    "second.xlsx": (workbook(notes=[("x",)], tasks=ROWS), NAMED, "sheet: tasks, decimal: ','"),
    "placed.xlsx": (workbook(one=[*ROWS, ("# end",)]), PLACED, "skip_rows: 1, comment: '#'"),
    "headerless.csv": (b'\xef\xbb\xbf"a,",0,100\r\nb,1.5,200\r\n\r\nc,4,300', PLACED, "encoding: utf-8"),
    "header-skipped.csv": (b"Title; of, it\n" + CSV, PLACED, "skip_rows: 2"),
    "mixed.csv": (CSV, NAMED, "size: {column: 3}"),
    "numbered.csv": (CSV.replace(b"id,t,kbit", b"0,1,2"), NAMED, "time: {column: '1'}, size: {column: '2'}"),
    "aligned.txt": (
        b'; a, b\n id   t kbit\n  a   0  100 \n ; note\n"b b" 1.5 200\n  c   4  300\n',
        NAMED,
        "comment: ;",
    ),
    "tabs-and-spaces": (b"a\t\t0 100\nb \t1,5\t200\nc 4 300\n", PLACED, "separator: space"),
    "cp1252.csv": (CSV.replace(b"kbit", "Größe".encode("cp1252")), NAMED, "size: {column: Größe}, encoding: cp1252"),
}
REFUSED = {
    "cut.csv.gz": (gzip.compress(CSV)[:-12], NAMED, "", "cannot be unpacked as .gz"),
    "plain.csv.xz": (CSV, NAMED, "", "cannot be unpacked as .xz"),
    "two.zip": (zipped({"a.csv": CSV, "b.csv": CSV}), NAMED, "", "it holds 2 files"),
    "gzip.csv": (gzip.compress(CSV), NAMED, "", "this is a .gz file; rename it"),
    "workbook.csv": (workbook(one=ROWS), NAMED, "", "this is a .xlsx file; rename it"),
    "old.xls": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), NAMED, "", "this is a .xls file"),
    "a.csv.zst": (b"\x28\xb5\x2f\xfd" + bytes(range(60)), NAMED, "", "this is a .zst file"),
    "a.json": (b'[{"t": 1}]', NAMED, "", "this is a .json file"),
    "a.tar.gz": (gzip.compress(CSV), NAMED, "", "this is a .tar file"),
    "other.xml": (b"<a><row t='1'/></a>", NAMED, "", "the only XML that is read is SUMO's"),
    "text.xlsx": (CSV, NAMED, "", "not a workbook that can be read"),
    "entity.xlsx": (with_entity(workbook(one=ROWS)), NAMED, "", "not a workbook that can be read (EntitiesForbidden"),
    "sheet.xlsx": (workbook(tasks=ROWS), NAMED, "sheet: task", "no sheet called task; did you mean tasks?"),
    "later.xlsx": (workbook(notes=[("x",)], tasks=ROWS), NAMED, "", "if it is on another sheet, set `sheet`"),
    "comments.txt": (b"; a\n id t kbit\n; b\n", NAMED, "", "set `comment` or `separator`"),
    "gap.xlsx": (workbook(one=[(), *ROWS, ("d", 5)]), NAMED, "", "row 6, column kbit: there is no value"),
    "text.parquet": (CSV, NAMED, "", "cannot be read as Parquet"),
    "lists.parquet": (parquet(t=[[1]], kbit=[1]), NAMED, "", "cannot be read as Parquet with plain columns"),
    "null.parquet": (parquet(t=[1, 2], kbit=[1, None]), NAMED, "", "row 2, column kbit: there is no value"),
    "typo.parquet": (parquet(t=[1], kbits=[1]), NAMED, "", "no column called kbit; did you mean kbits?"),
    "key.parquet": (PARQUET, NAMED, "comment: '#'", "`comment` does not apply to Parquet"),
    "key.csv": (CSV, NAMED, "sheet: one", "`sheet` does not apply to a text file"),
    "header.csv": (CSV, PLACED, "", "if this row is a header or a title, set `skip_rows: 1`"),
    "narrow.csv": (b"1,2\n", PLACED, "", "it has 2 columns, so no column 3"),
    "zero.csv": (CSV, PLACED, "time: {column: 0}", "workload.trace.time.column: must be at least 1"),
    "short.txt": (b"a 0 1 x\n1 2 x\nc 2 3 x\n", PLACED, "", "row 2: it has 3 values for 4 columns"),
    "wrong-encoding.csv": (CSV + b"\xe9,5,1\n", NAMED, "encoding: utf-8", "this is not utf-8 text"),
    "no-encoding.csv": (CSV, NAMED, "encoding: hex", "no encoding has this name"),
}


@pytest.mark.parametrize("name", READ)
def test_every_kind_of_file_gives_the_same_tasks(name, load_with, tmp_path):
    content, trace, keys = READ[name]
    scenario = load_with(content, trace, *beside_file(keys), name=name)
    assert tasks(scenario) == TASKS
    assert tasks(Scenario.model_validate_json(scenario.model_dump_json())) == TASKS
    assert tasks(load_scenario(save_scenario(scenario, tmp_path))) == TASKS


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_cannot_be_read_says_why(name, load_with):
    content, trace, keys, message = REFUSED[name]
    with pytest.raises(BadInput) as caught:
        load_with(content, trace, *beside_file(keys), name=name)
    assert message in str(caught.value)


MOMENTS = [datetime(2031, 5, 6, 9), datetime(2031, 5, 6, 9, 0, 2, 500_000)]
STAMPED = {
    "a.xlsx": (workbook(one=[("t",), *zip(MOMENTS)]), "t"),
    "naive.parquet": (parquet(t=MOMENTS), "t"),
    "zoned.parquet": (parquet(t=[moment.replace(tzinfo=UTC) for moment in MOMENTS]), "t"),
    "headerless.csv": ("\n".join(map(str, MOMENTS)), 1),
    "spaced-heading.csv": ("\n".join(["Sent at", *map(str, MOMENTS)]), "Sent at"),
}


@pytest.mark.parametrize("name", STAMPED)
def test_timestamps_are_read_whole_from_every_kind(name, load_with):
    content, column = STAMPED[name]
    scenario = load_with(content, f"workload.trace={{file: FILE, time: {column}}}", name=name)
    assert draw_world(scenario, 0).created_s.tolist() == [0, 2.5]


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    for name, content in {"mon/a.csv": b"kbit;t\n200;1.5\n", "tue/a.csv": b"t,kbit\n4,300\n0,100\n"}.items():
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("files", ["LOGS/*/a.csv", "LOGS/**/*.csv", "[LOGS/tue/a.csv, LOGS/m*/*]"])
def test_several_files_are_joined_and_saved_with_the_run(files, logs, tmp_path):
    scenario = load_scenario("factory", [NAMED.replace("FILE", files.replace("LOGS", str(logs)))])
    saved = save_scenario(scenario, tmp_path)
    shutil.rmtree(logs)
    for each in scenario, Scenario.model_validate_json(scenario.model_dump_json()), load_scenario(saved, ["name=b"]):
        assert tasks(each) == TASKS


@pytest.mark.parametrize(
    ("files", "limit", "message"),
    [
        ("LOGS/*.tsv", {}, r"there is no file .*\*\.tsv"),
        ("[LOGS/*/a.csv, LOGS/mon/a.csv]", {}, "mon/a.csv twice"),
        ("[]", {}, "needs at least 1 item"),
        ("LOGS/*/a.csv", {"DATA_FILES": 1}, "the limit is 1 files"),
        ("LOGS/*/a.csv", {"DATA_ROWS": 2}, "and 1 more: the limit for a data file is 2 rows"),
        ("LOGS/*/a.csv", {"DATA_VALUES": 5}, "the limit is 5 values"),
        ("LOGS/*/a.csv", {"DATA_BYTES": 25}, "tue/a.csv: the limit .* is 25 bytes"),
    ],
)
def test_several_files_share_the_limits(files, limit, message, logs, monkeypatch):
    for name, value in limit.items():
        monkeypatch.setattr(limits, name, value)
    with pytest.raises(BadInput, match=message):
        load_scenario("factory", [NAMED.replace("FILE", files.replace("LOGS", str(logs)))])


def test_a_bad_row_among_several_files_is_named_with_its_own_file(logs):
    (logs / "tue/a.csv").write_text("t,kbit\n4,x\n")
    with pytest.raises(BadInput, match=r"tue/a\.csv, row 2, column kbit"):
        load_scenario("factory", [NAMED.replace("FILE", f"{logs}/*/a.csv")])


def test_in_format_1_a_number_is_still_a_heading(tmp_path):
    (tmp_path / "a.csv").write_text("3,2\n100,0\n")
    (tmp_path / "old.yaml").write_text(f"format: 1\nextends: factory\nworkload:\n  trace: {PLACED.partition('=')[2]}")
    assert tasks(load_scenario(tmp_path / "old.yaml", [f"workload.trace.file={tmp_path}/a.csv"])) == TASKS[:1]
