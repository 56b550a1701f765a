import pandas as pd
import pytest

from generator.dtypes import TEXT
from generator.pages.downloads import to_csv


@pytest.mark.parametrize("kind", [TEXT, "category", object])
def test_no_cell_of_a_download_runs_as_a_formula(kind):
    cells = pd.Series(["=1+1", "a=b", None, "@x", "-2", "é"], index=[9, 8, 7, 6, 5, 4], dtype=kind)
    lines = to_csv(pd.DataFrame({"+name": cells, "n": -1})).decode("utf-8-sig").splitlines()
    assert lines == ['"\'+name","n"', '"\'=1+1",-1', '"a=b",-1', ",-1", '"\'@x",-1', '"\'-2",-1', '"é",-1']


def test_a_download_tells_excel_once_that_it_is_utf8(monkeypatch):
    monkeypatch.setattr("generator.pages.downloads.CELLS_A_PIECE", 1)
    content = to_csv(pd.DataFrame({"group": ["45–64", "Māori × F"]}))
    assert content == b"\xef\xbb\xbf" + '"group"\n"45–64"\n"Māori × F"\n'.encode()
