import pytest

from tests.fuzzing import KINDS, check

# Each of these once got past a reader, or was refused without naming the file.
FOUND = [39, 96, 211, 264, 312, 383, 394]


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_refused_by_name_or_works(kind, tmp_path):
    refused = [check(kind, seed, tmp_path) for seed in [*range(30), *FOUND]]
    assert 0.5 < sum(refused) / len(refused) < 1
