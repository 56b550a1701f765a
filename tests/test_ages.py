import pytest

from generator.ages import tells_over_89


@pytest.mark.parametrize("label", ["90", "90.0", "95 years", "90 and over", "[90-100)", "85–94", "Under 92"])
def test_a_label_that_reaches_past_89_tells_such_an_age(label):
    assert tells_over_89(label)


@pytest.mark.parametrize("label", ["89", "45.95", "[80-90)", "Under 90", "Missing"])
def test_a_label_that_stops_at_90_does_not(label):
    assert not tells_over_89(label)
