"""Divides each wide sweep between `make test`, which runs a sample of its cases, and `make test-sweeps`."""

from collections import defaultdict

import pytest


def mark_cases_outside_samples(items):
    """Gives the `sweep` marker to all but one in n cases of each test that is marked `sampled(one_in=n)`.

    A case is in the sample if the positions of its values in their parameter lists add up to a multiple of n. The
    sample thus crosses the lists diagonally, and does not keep to their first values.
    """
    positions = defaultdict(dict)
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            total = 0
            for names in _parameter_lists(item):
                seen = positions[item.function, names]
                total += seen.setdefault(tuple(id(item.callspec.params[name]) for name in names), len(seen))
            if total % sampled.kwargs["one_in"]:
                item.add_marker(pytest.mark.sweep)


def _parameter_lists(item):
    """The names that each `parametrize` marker sets together, and the name of each parametrised fixture."""
    given = [marker.args[0] for marker in item.iter_markers("parametrize")]
    lists = [(names,) if isinstance(names, str) else tuple(names) for names in given]
    return lists + [(name,) for name in item.callspec.params if not any(name in names for names in lists)]
