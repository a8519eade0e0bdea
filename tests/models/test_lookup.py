import numpy as np
import pytest

from airproof.models.lookup import LookupTable


@pytest.mark.parametrize("size", [0, 1, 7, 5000])
def test_table_lookup_matches_dictionary(size):
    rng = np.random.default_rng(size)
    pool = np.unique(np.append(rng.integers(0, 2**32, 2 * size + 5), [0, 2**32 - 1])).astype(np.uint32)
    keys = np.sort(rng.choice(pool, size, replace=False))
    values = rng.integers(1, 256, size).astype(np.uint8)
    expected = dict(zip(keys.tolist(), values.tolist(), strict=True))
    queries = rng.choice(pool, (3, 4000))
    table = LookupTable.from_arrays(LookupTable(keys, values).to_arrays("t"), "t")
    assert table.get_values(queries).tolist() == [[expected.get(key, 0) for key in row] for row in queries.tolist()]
