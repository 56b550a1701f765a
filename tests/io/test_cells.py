"""Each spelling of a number, a date or a word gives the right value."""

from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from generator import InputError
from generator.io.cells import Tidier
from generator.io.columns import Need, Use
from generator.study.data_settings import Data


def tidy(cells, need=Need.INPUT, file_mark=None, category=False, as_share=False, **data):
    tidier = Tidier(Data(**data), file_mark)
    column = tidier.tidy(pd.Series(cells), Use("key", "x", need), category=category, as_share=as_share)
    return [None if pd.isna(value) else value for value in column]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2", "-1,000,000"], [1234.5, 2, -1e6]),
        (["1.234,5", "2,25", "1.000"], [1234.5, 2.25, 1000]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["$1,200.00", "(3.50)", "−2", "4 €", "+1e3", "5-"], [1200, -3.5, -2, 4, 1000, -5]),
        (["7.2%", "8 %"], [7.2, 8]),
        (["1", "NA", "n/a", "NaN", "NULL", " ", "#DIV/0!"], [1, *[None] * 6]),
        (["NA", "None", "Low"], ["NA", "None", "Low"]),
        (["NA", None], [None, None]),
        (["TRUE", "false", "NA"], [1, 0, None]),
        ([True, None, False], [1, None, 0]),
        ([Decimal("1.5"), 2, ""], [1.5, 2, None]),
        (["02139", "10001"], ["02139", "10001"]),
        (["12345678901234567", "12345678901234568"], ["12345678901234567", "12345678901234568"]),
        (["250.1", "V57"], ["250.1", "V57"]),
        (["White", " white ", "WHITE", "White.", "\uff37hite", "White\u200b"], ["White"] * 6),
        (["Me\u0301tis", "Métis", "a\u00a0 b"], ["Métis", "Métis", "a b"]),
    ],
)
def test_cells_are_read_as_meant(cells, expected):
    assert tidy(cells) == expected


def test_listed_values_are_missing_in_text_and_in_numbers():
    assert tidy(["5", "?", "-999.0"], missing=["?", -999]) == [5, None, None]
    assert tidy([5, -999, float("inf")], missing=["-999", "inf"]) == [5, None, None]
    assert tidy(["Unknown", "unknown", "A"], missing=["unknown"]) == [None, None, "A"]


def test_a_percentage_is_exactly_its_probability():
    assert tidy(["7.3%", "0.5"], Need.NUMBER, as_share=True) == [0.073, 0.5]


def test_codes_keep_their_spelling():
    assert tidy(["250.1", "250.10"], category=True) == ["250.1", "250.10"]
    assert tidy([7.0, 12345678901234568.0], Need.IDENTIFIER) == ["7", "12345678901234568"]


def test_a_doubtful_separator_is_settled_by_the_file_or_the_setting_and_never_guessed():
    assert tidy(["1,234", "5"], file_mark=".") == [1234, 5]
    assert tidy(["1.234", "5"], file_mark=",") == [1234, 5]
    assert tidy(["1,234", "5"], decimal=",") == [1.234, 5]
    for cells, mark in ((["1,234"], None), (["1.234"], "")):
        with pytest.raises(InputError, match=r"data\.decimal: `1.234`"):
            tidy(cells, file_mark=mark)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*map(str, range(20)), "<5"], "`<5` .first in row 20"),
        (["1", "2", "?"], r"`\?`.*data\.missing"),
        (["1.5", "inf"], "finite"),
        (["2024-01-05", "2024-02-01"], "holds dates"),
        ([datetime(2024, 1, 5)], "holds dates"),
    ],
)
def test_an_input_never_turns_silently_into_many_categories(cells, message):
    with pytest.raises(InputError, match=message):
        tidy(cells)


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25", "2024/3/25", "25/03/2024", "3/25/24", "25.03.2024", "25-Mar-24", "25MAR2024", "March 25, 2024"),
        *("20240325", 20240325, 45376, "45376", date(2024, 3, 25), pd.Timestamp("2024-03-25", tz="Asia/Tokyo")),
    ],
    ids=str,
)
def test_dates_are_read_in_any_spelling(cell):
    assert tidy([cell, None], Need.DATE) == [pd.Timestamp("2024-03-25"), None]


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-03-25T18:00:00.000-05:00", "2024-03-25 18:00Z", "3/25/2024 6:00 PM", "25MAR2024:18:00:00", 45376.75),
        *("25/03/2024 6:00 p. m.", "25-MAR-24 06.00.00.000000 PM", "25.3.2024 18.00"),
        *("25. 3. 2024. 18:00", "20240325T180000+01:00", "20240325T180000-0500", "2024-03-25T18+01:00"),
    ],
)
def test_the_time_of_day_is_kept_as_written(cell):
    assert tidy([cell], Need.DATE) == [pd.Timestamp("2024-03-25 18:00")]


@pytest.mark.parametrize("form", ["%y-%m-%d", "%y/%m/%d", "%y.%m.%d", "%y%m%d"])
def test_a_short_year_that_comes_first_is_not_taken_for_the_day(form):
    days = pd.date_range("2023-01-01", periods=100, freq="5D")
    with pytest.raises(InputError, match=r"year first|should hold dates"):
        tidy(days.strftime(form).tolist(), Need.DATE)
    assert tidy(days.strftime("%d-%m-%y").tolist(), Need.DATE) == days.tolist()


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match=r"data\.dates.*`01/02/2024`"):
        tidy(["01/02/2024"], Need.DATE)
    assert tidy(["01/02/2024"], Need.DATE, dates="day-first") == [pd.Timestamp("2024-02-01")]
    assert tidy(["01/02/2024", "01/13/2024"], Need.DATE)[0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    ("cell", "hour"),
    [("Thu 01/02/2024", 0), ("01/02/2024 2PM", 14), ("01/02/2024 1400", 14), ("01/02/2024 - 14:00", 14)],
)
def test_the_order_of_day_and_month_holds_whatever_stands_beside_the_date(cell, hour):
    assert tidy([cell], Need.DATE, dates="day-first") == [pd.Timestamp(2024, 2, 1, hour)]
    with pytest.raises(InputError, match=r"data\.dates"):
        tidy([cell], Need.DATE)


def test_lengths_of_time_are_days_and_not_categories():
    assert tidy(pd.to_timedelta([36, None], "h")) == [1.5, None]


@pytest.mark.parametrize(
    "cell", ["soon", "March 5", "2024-02-30", "13/01/2024", "17", "10:30", "2024-01-02 25:70", "10:30 01/02/2024"]
)
def test_what_is_no_date_is_refused(cell):
    with pytest.raises(InputError, match="should hold dates"):
        tidy(["2024-01-01", cell], Need.DATE, dates="month-first")


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_separators(cents, marks):
    cells = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert tidy(cells) == [amount / 100 for amount in cents]


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(
    st.lists(st.datetimes(datetime(1930, 1, 1), datetime(2200, 1, 1)), min_size=1),
    st.sampled_from(["%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:00Z", "%d %b %Y %I:%M %p", "%B %d, %Y, %H:%M"]),
)
def test_any_moment_survives_any_spelling(moments, form):
    cells = [moment.strftime(form) for moment in moments]
    assert tidy(cells, Need.DATE, dates="day-first") == [pd.Timestamp(moment).floor("min") for moment in moments]


@pytest.mark.parametrize("form", ["%d%b%y:%H:%M:%S", "%d%b%Y:%H:%M:%S", "%d%B%y:%H:%M", "%d-%b-%y %H:%M"])
def test_sas_moments_are_read_in_every_month(form):
    moments = [pd.Timestamp(2024, month, 28, 8, 15) for month in range(1, 13)]
    assert tidy([moment.strftime(form).upper() for moment in moments], Need.DATE) == moments


@pytest.mark.parametrize(
    ("count", "epoch"), [(23631, "sas"), (23631 * 86_400, "sas"), (19978, "unix"), (19978 * 86_400, "unix")]
)
def test_a_count_of_days_or_seconds_needs_its_epoch(count, epoch):
    with pytest.raises(InputError, match=rf'data\.dates.*"{epoch}"'):
        tidy([count], Need.DATE)
    assert tidy([count], Need.DATE, dates=epoch) == [pd.Timestamp("2024-09-12")]


def test_a_far_future_placeholder_does_not_make_sas_days_excels():
    with pytest.raises(InputError, match=r'"excel"` if it is 1964-09-11.*"sas"` if it is 2024-09-12'):
        tidy([23631, 51134], Need.DATE)
    assert tidy([23631], Need.DATE, dates="excel") == [pd.Timestamp("1964-09-11")]
