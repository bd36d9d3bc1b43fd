import time

import pytest

from fanwatch.times import parse_moment

NOON = 1_801_396_800 * 10**9  # 2027-01-31T12:00:00Z


@pytest.mark.parametrize(
    "text", ["2027-01-31T12:00:00Z", "2027-01-31 12:00", "2027-01-31T14:00:00+02:00", "2027-01-31T14:00:00.0 02:00"]
)
def test_one_moment_however_it_is_written(text):
    assert parse_moment(text) == NOON


def test_an_age_counts_back_from_now():
    before = time.time_ns()
    assert before - 1000 <= parse_moment("1.5d") + 36 * 3600 * 10**9 <= time.time_ns()


def test_far_dates_fit_the_stores_integers():
    assert (parse_moment("0001-01-01"), parse_moment("9999-12-31")) == (0, 2**63 - 1)


@pytest.mark.parametrize("text", ["yesterday", "01/02/2027", "7", "999999999w", "2027-13-01", "\x00"])
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(ValueError, match="24h or 7d"):
        parse_moment(text)
