import pytest

from generator.publish.hosts.release import GB, size_notes


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([GB // 2] * 2, []),
        ([GB // 2] * 3, ["1.50 GB, more than the 1 GB that GitHub Pages"]),
        ([2 * GB] * 6, ["GitHub Pages", "12.00 GB, more than the 10 GB that Firebase Hosting stores"]),
        ([1, 3 * GB], ["GitHub Pages", "`patients/1.html` is 3.00 GB, more than the 2 GB"]),
    ],
)
def test_each_limit_that_is_exceeded_gets_a_note_with_the_fix(tmp_path, sizes, expected):
    (tmp_path / "big" / "patients").mkdir(parents=True)
    for number, size in enumerate(sizes):
        with (tmp_path / "big" / "patients" / f"{number}.html").open("wb") as sparse:
            sparse.truncate(size)
    for note, words in zip(size_notes(tmp_path / "big"), expected, strict=True):
        assert words in note
        assert '`site.patients` to "held-out"' in note
    for path in (tmp_path / "big" / "patients").iterdir():
        path.unlink()
