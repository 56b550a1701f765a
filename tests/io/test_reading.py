"""A file as people really save it gives the same cohort as a clean one, or a message that names the cause."""

import gzip
import lzma
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import generator
from generator.cohort.assembly import assemble_cohort
from generator.dtypes import infer_text
from generator.io import files, limits
from generator.study.data_settings import Data
from generator.study.loading import load_study
from tests.cohorts import FEATURES, patients, reference_data, study

TABLE = patients(40).round(3).assign(id=[f"{number:03}" for number in range(40)], note="")
TABLE["ward"] = TABLE["ward"].replace({"Cardiac": "Cardiología", "Medical": "Medical, acute"})
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, *LINES = CLEAN.splitlines()
MODEL = {"scores": "score", "features": FEATURES}
USED = ["id", *FEATURES, "score", "event"]


def read(folder, content, **data):
    path = folder / "export"
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return assemble_cohort(load_study(study(MODEL, data={"path": path, **data})))


def assert_is_the_table(cohort):
    assert sorted(cohort.table) == sorted(USED)
    pd.testing.assert_frame_equal(cohort.table[USED], infer_text(TABLE[USED]), check_exact=True)
    assert cohort.rows_excluded == 0


def lines(*rows):
    return "\n".join(rows) + "\n"


SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "utf-8 with control codes": lines(HEADER, LINES[0] + "\x1b[32mx\x1b[0m", *LINES[1:]),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons and decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "tabs": TABLE.to_csv(index=False, sep="\t"),
    "spaces": TABLE[USED].to_csv(index=False, sep=" ").replace('" ', '"   '),
    "space after the comma": TABLE.to_csv(index=False, quoting=1).replace('","', '", "'),
    "title": "Ward export, March\n\n" + CLEAN,
    "padded title": "Ward export,,,,,,,,,,\n,,,,,,,,,,\n" + CLEAN,
    "empty rows": lines(HEADER, "", *LINES[:9], ",,,,,,,,,,", *LINES[9:], "", ""),
    "query output": lines(HEADER, ",".join(["-----"] * 11), *LINES, "", "(40 rows affected)"),
    "query output with spaces": TABLE[USED].to_csv(index=False, sep=" ").replace("\n", "\n-- ----\n", 1)
    + "\n(40 rows affected)\n\nCompletion time: 2024-03-01T10:00:00\n",
    "two queries": lines(HEADER, *LINES[:20], "(20 rows affected)", "", HEADER, *LINES[20:], "(20 rows affected)"),
    "row names from R": TABLE[USED].to_csv(sep=" ", quoting=2, index_label=False),
    "bare row numbers from R": TABLE[USED].to_csv(sep="\t", index_label=False),
    "total": lines(HEADER, *LINES, "Total,,,,61,,,,,12,"),
    "two exports joined": lines(HEADER, *LINES[:9], HEADER, *LINES[9:]),
    "shouted header": lines(HEADER.upper().replace(",", " ,"), *LINES),
    "trailing delimiter": lines(HEADER, *(line + "," for line in LINES)),
    "line break in a note": lines(HEADER, LINES[0] + '"seen\ntwice"', *LINES[1:]),
    "shuffled": lines(HEADER, *reversed(LINES)),
    "repeated unused header": CLEAN.replace("true_risk", "note"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(tmp_path, form):
    assert_is_the_table(read(tmp_path, SAVED_AS[form]))


def test_parquet_gives_the_same_table(tmp_path):
    TABLE.astype({"race": "category", "age": "Int64", "event": bool}).set_index("id").to_parquet(tmp_path / "export")
    assert_is_the_table(read(tmp_path, None))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


def test_a_workbook_is_read_from_the_sheet_that_has_the_columns(tmp_path):
    rows = [list(TABLE), *TABLE.to_numpy().tolist()]
    workbook(tmp_path / "export", Cover=[["Read me"]], Stays=[["Ward export"], [], *rows])
    cohort = read(tmp_path, None)
    assert_is_the_table(cohort)
    assert "`Stays`" in cohort.notes[0]
    workbook(tmp_path / "export", March=rows[:9], April=rows)
    with pytest.raises(generator.InputError, match=r"data\.sheet.*`March`, `April`"):
        read(tmp_path, None)
    assert_is_the_table(read(tmp_path, None, sheet="April"))


def test_a_stray_cell_far_out_is_refused_before_the_sheet_is_loaded(tmp_path):
    workbook(tmp_path / "a.xlsx", Stays=[list(TABLE), *TABLE.to_numpy().tolist()], Scrap=[["x"]])
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book["Stays"]["CL70000"].number_format = "0.0"
    book["Scrap"]["CL70000"] = "x"
    book.save(tmp_path / "export")
    with pytest.raises(generator.InputError, match="`Scrap` reaches column CL and row 70,000, but has only 2 filled"):
        read(tmp_path, None)
    assert_is_the_table(read(tmp_path, None, sheet="Stays"))


def test_a_cell_merged_down_rows_counts_for_each(tmp_path):
    workbook(tmp_path / "a.xlsx", Stays=[list(TABLE), *TABLE.to_numpy().tolist()])
    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    book["Stays"].merge_cells("G2:G5")
    book.save(tmp_path / "export")
    assert read(tmp_path, None).table["ward"][:4].tolist() == [TABLE["ward"][0]] * 4


def test_another_encoding_can_be_named(tmp_path):
    content = CLEAN.replace("Cardiología", "Łódź").encode("cp1250")
    assert "Łódź" in set(read(tmp_path, content, encoding="cp1250").table["ward"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(HEADER, *LINES[:4], "004,White", *LINES[5:]), "row 6 has 2 cells"),
        (lines(HEADER, *LINES[:4], LINES[4].replace(",", ",x,", 1), *LINES[5:]), "row 6 has 12 cells"),
        (lines(HEADER, *LINES[:-1], LINES[-1][:12]), "row 41 has"),
        (lines(HEADER, *LINES[:4], LINES[4] + '"5 tall', *LINES[5:]), "quotation mark in row 6"),
        (CLEAN.replace("true_risk", "race"), "columns 2 and 8 are each called `race`"),
        (HEADER, "no rows"),
        (b"", "is empty"),
        (gzip.compress(CLEAN.encode())[:200], "cannot read"),
        (b"PK\x03\x04 broken", "cannot read"),
        (b"PAR1 broken", "cannot read"),
        (bytes(range(256)) * 4, r"data\.path"),
        (None, "there is no file"),
    ],
    ids=range(12),
)
def test_a_broken_file_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(generator.InputError, match=message):
        read(tmp_path, content)


def test_a_last_row_that_begins_like_others_is_no_footer(tmp_path):
    content = TABLE.assign(kind="Total").set_index("kind").to_csv()
    assert_is_the_table(read(tmp_path, content))


def test_a_row_is_kept_though_every_used_cell_is_empty(tmp_path):
    cohort = read(tmp_path, lines(HEADER, *LINES[:5], ",,,,,,,0.5,,,seen", *LINES[5:]), id=None)
    assert len(cohort) == 41
    assert np.isnan(cohort.outcomes["event"].values[5])


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_BYTES"])
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 10)
    with pytest.raises(generator.InputError, match="limit"):
        read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "limit", "message"),
    [
        ("1,2\r" * 10**5, "MAX_ROWS", "more than 1,000 rows"),
        ("1,2\n" * 10**5, "MAX_ROWS", "more than 1,000 rows"),
        (("1," * 200 + "\n") * 10**4, "SMALL_FILE_BYTES", "over 100 times its size"),
        ("1," * 10**5, "MAX_COLUMNS", "has a row of over"),
    ],
    ids=["cr", "lf", "bomb", "one row"],
)
def test_a_vast_text_is_refused_before_its_end_is_reached(tmp_path, monkeypatch, text, limit, message):
    monkeypatch.setattr(limits, limit, 1000)
    monkeypatch.setattr(files, "LONGEST_ROW", 2**14)
    # Reading to the end would meet the missing checksum, and give another message.
    with pytest.raises(generator.InputError, match=message):
        read(tmp_path, gzip.compress(text.encode())[:-8])


def test_a_workbook_or_zip_that_unpacks_to_a_vast_size_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SMALL_FILE_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "export", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("stays.csv", "1,2\n" * 10**6)
    with pytest.raises(generator.InputError, match="over 100 times"):
        files.open_file(zipfile.Path(tmp_path / "export", "stays.csv"), Data(), [])
    workbook(tmp_path / "export", Stays=[list(TABLE)])
    with zipfile.ZipFile(tmp_path / "export", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 10**7)
    with pytest.raises(generator.InputError, match="over 100 times"):
        read(tmp_path, None)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "an R data file"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "an R data file"),
        (b"id,race,score,event\n1,\0,0.25,1\n2,White,0.5,0\n", "line 2 holds a null byte"),
        (b"SQLite format 3\0\x10\0", "an SQLite database"),
        (TABLE.to_json(orient="records", lines=True), "NDJSON"),
        (TABLE.to_json(orient="records", indent=2), "JSON"),
        (TABLE.to_html(), "HTML"),
        (pickle.dumps(TABLE), "pickle"),
        (lzma.compress(CLEAN.encode()), "xz"),
        (gzip.compress(b"<stata_dta><header>"), "Unpack it"),
    ],
    ids=range(10),
)
def test_another_format_is_refused_by_name(tmp_path, content, name):
    with pytest.raises(generator.InputError, match=name):
        read(tmp_path, content)


def test_the_callers_frame_is_untouched_and_its_order_changes_nothing():
    table = patients(300)
    shuffled = table.sample(frac=1, random_state=0).set_axis([7] * 300).assign(race=lambda rows: rows.race + " ")
    before = shuffled.copy(deep=True)
    settings = study({"train": "xgboost", "features": FEATURES, "params": {"n_estimators": 5}})
    first, second = (generator.audit(settings, data=data, jobs=1).tables["metrics"] for data in (table, shuffled))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    pd.testing.assert_frame_equal(shuffled, before)


def test_a_model_that_names_its_own_features_is_offered_every_column():
    table = TABLE.assign(nested=[[1, 2]] * 40, wait=pd.Timedelta(1, "h"), when=pd.Timestamp("2024"), vague="1,234")
    cohort = assemble_cohort(load_study(study({}), has_data=True, fitted=["m"]), table)
    assert set(cohort.table) == set(table)


WORDS = st.text("abcéü ,;|\t\"'#", min_size=1, max_size=6).map(lambda text: " ".join(f"w{text}w".split()))
NUMBERS = st.floats(-1e9, 1e9) | st.integers(-(10**6), 10**6).map(float) | st.just(np.nan)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    cells=st.lists(st.tuples(WORDS, NUMBERS), min_size=4, max_size=40),
    marks=st.sampled_from([",.", ";,", ";.", "\t.", "\t,", "|."]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from(["", "Export\n", "Stays, by ward; all\n\n"]),
)
def test_any_table_survives_any_dialect(tmp_path_factory, cells, marks, encoding, ending, title):
    wards, labs = zip(*cells, strict=True)
    table = TABLE[: len(cells)].assign(ward=wards, lab=labs, race="White", event=np.arange(len(cells)) % 2.0)
    text = table[::-1].to_csv(index=False, sep=marks[0], decimal=marks[1], lineterminator=ending)
    cohort = read(tmp_path_factory.getbasetemp(), (title + text).encode(encoding))
    pd.testing.assert_frame_equal(cohort.table[USED], infer_text(table[USED]), check_exact=True)


def test_diabetes_130_has_its_published_counts():
    data = {"path": reference_data("diabetes130/diabetic_data.csv.gz"), "missing": ["?"], "patient": "patient_nbr"}
    model = {"outcome": "readmitted", "train": "xgboost", "features": ["A1Cresult", "diag_1"]}
    sections = {"groups": {"race": {}}, "outcomes": {"readmitted": {"positive": ["<30"]}}, "models": {"m": model}}
    cohort = assemble_cohort(load_study({"data": data, **sections}))
    assert (len(cohort), cohort.people.max() + 1, cohort.outcomes["readmitted"].values.sum()) == (
        101_766,
        71_518,
        11_357,
    )
    assert (cohort.attributes["race"].row_groups == "Missing").sum() == 2273
    assert cohort.table["A1Cresult"].notna().all()
