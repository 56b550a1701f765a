import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from generator.publish.signed_store import delete_values, open_store


class Touches:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_only_the_last_value_comes_back_and_only_for_its_key(tmp_path):
    store = open_store(tmp_path / "kept")
    store.save("tables", "first", [1])
    assert (store.load("tables", "first"), store.load("tables", "second")) == ([1], None)
    store.save("tables", "second", [2])
    assert [open_store(tmp_path / "kept").load("tables", key) for key in ("first", "second")] == [None, [2]]


def test_long_tables_come_back_whole_however_they_lie_in_memory(tmp_path):
    cells = np.arange(300_000.0).reshape(-1, 3)
    arrays = [cells, np.asfortranarray(cells), cells[::2, 1:]]
    tables = [pd.DataFrame(own, copy=False).assign(id=[f"p{row}" for row in range(len(own))]) for own in arrays]
    store = open_store(tmp_path / "kept")
    store.save("tables", "key", tables)
    for kept, table in zip(store.load("tables", "key"), tables, strict=True):
        pd.testing.assert_frame_equal(kept, table, check_exact=True)


@pytest.mark.parametrize("secret_came_too", [False, True])
def test_a_value_that_someone_else_saved_is_never_unpickled(tmp_path, own_profile, secret_came_too):
    open_store(tmp_path / "kept").save("tables", "key", Touches(tmp_path / "ran"))
    [theirs] = (tmp_path / "kept").glob("tables-*")
    content, secret = theirs.read_bytes(), own_profile / "clinaudit" / "secret"
    secret.rename(tmp_path / "their secret")
    if secret_came_too:
        shutil.copy2(tmp_path / "their secret", secret)
    ours = open_store(tmp_path / "kept")
    ours.save("tables", "key", "anything")
    [path] = (tmp_path / "kept").glob("tables-*")
    path.write_bytes(content)
    assert ours.load("tables", "key") is None
    assert not (tmp_path / "ran").exists()


def test_a_secret_that_others_can_read_is_replaced(tmp_path, own_profile):
    open_store(tmp_path / "kept")
    secret = own_profile / "clinaudit" / "secret"
    exposed = secret.read_bytes()
    secret.chmod(0o644)
    open_store(tmp_path / "kept")
    assert secret.read_bytes() != exposed
    assert not secret.stat().st_mode & 0o077


def test_nothing_is_written_or_removed_through_a_link(tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "notes.kept").write_text("mine")
    (tmp_path / "linked").symlink_to(other)
    assert open_store(tmp_path / "linked") is None
    delete_values(tmp_path / "linked")
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / ".gitignore").symlink_to(other / "notes.kept")
    open_store(tmp_path / "kept").save("tables", "key", 1)
    assert [path.read_text() for path in other.iterdir()] == ["mine"]


def test_without_a_place_for_the_secret_there_is_no_store(tmp_path, own_profile):
    (own_profile / "clinaudit").write_text("a file")
    assert open_store(tmp_path / "kept") is None
