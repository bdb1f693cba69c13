"""Records are laid out as NumPy's `align=True` lays them out."""

import pickle
import random

import numpy as np
import pytest

from warpforth import dtypes
from warpforth.dtypes import F32, F64, I32, U8

PLAIN = [each for each in dtypes.ELEMENTS.values() if each not in dtypes.FROM_ML_DTYPES]
BODY = dtypes.record("BODY", [("id", I32, ()), ("pos", F64, (3,)), ("mass", F32, ())])


def random_record(rng, depth=2):
    """A record, and NumPy's dtype for the same fields."""
    ours, numpys = [], []
    for number in range(rng.randint(1, 5)):
        plain = rng.choice(PLAIN)
        dtype, theirs = random_record(rng, depth - 1) if depth and rng.random() < 0.2 else (plain, plain.numpy_name)
        shape = tuple(rng.randint(1, 3) for _ in range(rng.choice([0, 0, 1, 2])))
        ours.append((f"f{number}", dtype, shape))
        numpys.append((f"f{number}", theirs, shape))
    return dtypes.record("R", ours), np.dtype(numpys, align=True)


@pytest.mark.parametrize("seed", range(20))
def test_the_layout_is_numpys(seed):
    record, theirs = random_record(random.Random(seed))
    assert (record.size, record.alignment) == (theirs.itemsize, theirs.alignment)
    assert [field.offset for field in record.fields] == [theirs.fields[name][1] for name in theirs.names]
    owners = {leaf.offset + n: leaf for leaf in record.leaves() for n in range(leaf.dtype.size)}
    assert [record.leaf_at(n) for n in range(record.size)] == [owners.get(n) for n in range(record.size)]


def test_a_byte_is_named_by_its_path():
    pair = dtypes.record("PAIR", [("tag", U8, (2, 3)), ("ends", BODY, (2,))])
    paths = [leaf and leaf.path for leaf in map(pair.leaf_at, (0, 5, 6, 8, 12, 27, 80))]
    assert paths == ["tag[0,0]", "tag[1,2]", None, "ends[0].id", None, "ends[0].pos[1]", "ends[1].mass"]


def test_a_record_is_plain_data():
    assert pickle.loads(pickle.dumps(BODY)) == BODY
