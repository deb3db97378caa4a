import pytest
import torch
from sklearn.metrics import f1_score

from pyg_metapath.task import Task, decide


@pytest.mark.parametrize("average", ["macro", "micro"])
@pytest.mark.parametrize("multi_label", [False, True])
def test_f1_is_that_of_scikit_learn(multi_label, average):
    task, logits = Task(multi_label, 6), torch.randn(50, 6)
    logits[:, 4:] = -9  # One class is never predicted, and one never occurs at all.
    y = (
        torch.randint(2, (50, 6)) * (torch.arange(6) < 5)
        if multi_label
        else torch.tensor([0, 1, 2, 4, 17] * 10)
    )
    expected = f1_score(
        y,
        decide(task.probabilities(logits), task.multi_label),
        average=average,
        zero_division=0,
    )
    assert task.f1(logits, y, average) == pytest.approx(expected)
