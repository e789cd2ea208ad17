"""What two windows made of one edit, joined."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from culens.library import merging
from culens.library.records import EditRecord


def merged(*sides):
    return merging.merged(*map(EditRecord, sides)).steps


def steps(text):
    """`a12` is the filter a with x=1 and y=2. A capital is switched off."""
    return [
        {
            "filter": word[0].lower(),
            "parameters": dict(zip("xy", word[1:], strict=False)),
            "enabled": word[0].islower(),
        }
        for word in text.split()
    ]


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("", "a", "b", "b a"),
        ("a", "a b", "a b c", "a b c"),
        ("a11 b", "a21 b", "a12", "a22"),
        ("a1 b", "a2 b", "a3 b", "a2 A3 b"),
        ("a1 b", "b", "a2 b", "a2 b"),
        ("a1 b c", "c a1 b", "a2 b c d", "c a2 b d"),
        ("a1 a2", "a2", "a1 a3", "a3"),
        ("a b", "a b c", "", "c"),
        ("a b", "c a b", "a b d", "c a b d"),
    ],
)
def test_both_changes_count(base, ours, theirs, expected):
    result = merged(steps(base), steps(ours), steps(theirs))
    assert result == steps(expected)


STACKS = (
    st.lists(st.sampled_from(["a1", "a2", "a3", "b1", "b2", "C1"]), max_size=4)
    .map(" ".join)
    .map(steps)
)


@given(STACKS, STACKS, STACKS)
def test_no_setting_that_a_window_made_is_lost(base, ours, theirs):
    kept = [(step["filter"], step["parameters"]) for step in merged(base, ours, theirs)]
    assert all(
        (step["filter"], step["parameters"]) in kept for step in ours + theirs if step not in base
    )
    assert merged(base, ours, base) == ours == merged(base, base, ours) == merged(base, ours, ours)
