from pyg_metapath import MetaPath
from pyg_metapath.ranking import PathScore, Ranking
from tests.graphs import AB, BA


def test_the_table_accounts_for_an_important_path_without_weight():
    short = PathScore(MetaPath([AB]), 1.0, 0.1, True, 1.0, 0.0, 1.0)
    long = PathScore(MetaPath([AB, BA]), 0.0, 0.0, False, 1.0, 1.0, 1.0)
    note = f"In place of 1, the model has its extension: {long.metapath}"
    assert Ranking([short, long]).table().endswith(note)
    assert note not in Ranking([short._replace(attention=0.5), long]).table()
