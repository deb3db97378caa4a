"""The training loop."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.optim import Optimizer
from tqdm.auto import tqdm

from pyg_metapath.checks import draw_seed
from pyg_metapath.train.feed import Feed
from pyg_metapath.train.recipe import Model, Recipe
from pyg_metapath.train.splits import Split
from pyg_metapath.train.task import Task

# An epoch is one pass, but few labels still get enough steps, and many labels still
# get validated often enough to stop early.
_MIN_STEPS, _MAX_STEPS = 5, 500


@dataclass
class Trainer:
    """Trains `model` in place. It reads `y` only at training and validation nodes."""

    model: Model
    feed: Feed
    task: Task
    y: Tensor
    split: Split
    settings: Recipe
    sample_seed: int
    progress: bool
    history: list[dict[str, Any]] = field(default_factory=list)
    _start: float = field(default_factory=time.perf_counter)

    def run(self) -> None:
        """Pre-trains, then selects. Each phase ends at its best validation epoch."""
        settings = self.settings
        optimizer = torch.optim.Adam(
            self.model.parameters(),
            settings.lr,
            weight_decay=settings.weight_decay,
            fused=True,
        )
        total = settings.pretrain_epochs + settings.epochs
        with tqdm(total=total, unit="epoch", disable=not self.progress) as bar:
            for pretraining, epochs in [
                (True, settings.pretrain_epochs),
                (False, settings.epochs),
            ]:
                self.model.pretraining = pretraining
                self._run_phase(epochs, optimizer, bar)

    def _run_phase(self, epochs: int, optimizer: Optimizer, bar: tqdm) -> None:
        phase = "pre-training" if self.model.pretraining else "selection"
        bar.set_description(phase, refresh=False)
        batches = self._batches()
        parts: list[Module | Optimizer] = [self.model, optimizer]
        # With many labels, the loss is least long before the rare ones are learnt.
        usual = "macro_f1" if self.task.multi_label else "loss"
        by_loss = (self.settings.monitor or usual) == "loss"
        best_score, best_epoch = -math.inf, 0
        best_states: list[dict[str, Any]] = []
        for epoch in range(epochs):
            record = {"train_loss": self._train_epoch(optimizer, batches)}
            record |= self._validate()
            seconds = time.perf_counter() - self._start
            self.history.append({"phase": phase, "seconds": seconds, **record})
            bar.set_postfix(record, refresh=False)
            bar.update()
            score = -record["val_loss"] if by_loss else record["val_macro_f1"]
            if score >= best_score:
                best_score, best_epoch = score, epoch
                best_states.clear()  # First, as the states may be large.
                best_states += (copy.deepcopy(part.state_dict()) for part in parts)
            elif epoch - best_epoch == self.settings.patience:
                bar.total = (bar.total or 0) - (epochs - epoch - 1)
                break
        for part, state in zip(parts, best_states, strict=False):
            part.load_state_dict(state)

    def _batches(self) -> Iterator[Tensor]:
        """Yields pass after shuffled pass over the training nodes, in even batches."""
        nodes = self.split.train
        while True:
            yield from nodes[torch.randperm(len(nodes))].tensor_split(self._pass_length)

    @property
    def _pass_length(self) -> int:
        return math.ceil(len(self.split.train) / self.settings.batch_size)

    def _train_epoch(self, optimizer: Optimizer, batches: Iterator[Tensor]) -> float:
        self.model.train()
        steps = min(max(self._pass_length, _MIN_STEPS), _MAX_STEPS)
        losses = []
        for roots in islice(batches, self.settings.batches_per_epoch or steps):
            seed = draw_seed() if self.settings.resample else self.sample_seed
            y = self.y[roots].to(self.feed.device)
            loss = self.model.loss(*self.feed.load(roots, seed), y, self.task.weight)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.detach())
        return float(torch.stack(losses).mean())

    def _validate(self) -> dict[str, float]:
        logits = self.feed.evaluate(self.model, self.split.val, [self.sample_seed])
        if not logits.isfinite().all():
            raise ValueError(
                "Training diverged; lower 'lr' or set 'scale_features=True'"
            )
        y = self.y[self.split.val]
        return {
            "val_loss": float(self.task.loss(logits, y)),
            "val_macro_f1": self.task.f1(logits, y, "macro"),
        }
