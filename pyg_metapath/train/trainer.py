"""The training loop."""

import copy
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parallel import DistributedDataParallel
from torch.optim import Optimizer
from tqdm.auto import tqdm

from pyg_metapath.checks import draw_seed
from pyg_metapath.nn import LossOf
from pyg_metapath.train.checkpoint import Checkpoint
from pyg_metapath.train.feed import Feed, Step
from pyg_metapath.train.problem import Problem
from pyg_metapath.train.recipe import Network, Recipe
from pyg_metapath.train.runtime import random_state, set_random_state

# An epoch is one pass, but few labels still get enough steps, and many labels still
# get validated often enough to stop early.
_MIN_STEPS, _MAX_STEPS = 5, 500
_PHASES = "pre-training", "selection"


@dataclass
class _Position:
    """How far training has come."""

    phase: int = 0
    epoch: int = 0
    batches: list[Tensor] = field(default_factory=list)  # The rest of this pass.
    best_epoch: int = 0
    best_score: float = -math.inf
    best_states: list[dict[str, Any]] = field(default_factory=list)


@dataclass
class Trainer:
    """Trains `model` in place. The ranks of `feed` divide each batch, so they take the
    steps of one process."""

    model: Network
    feed: Feed
    problem: Problem
    recipe: Recipe
    checkpoint: Checkpoint | None
    history: list[dict[str, Any]] = field(default_factory=list, init=False)
    _start: float = field(default_factory=time.perf_counter, init=False)

    def __post_init__(self) -> None:
        problem = self.problem
        self.task, self.y, self.split = problem.task, problem.y, problem.split
        self.sample_seed, self.progress = problem.seeds[0], problem.progress
        weight = self.task.weight
        self._class_weight = None if weight is None else weight.to(self.feed.device)
        self.rewind()

    def rewind(self) -> None:
        """Goes back to the first phase, with the weights as they are."""
        self._at = _Position()
        self._optimizer = torch.optim.Adam(
            self.model.parameters(),
            self.recipe.lr,
            weight_decay=self.recipe.weight_decay,
            fused=True,
        )

    def run(self) -> None:
        """Pre-trains, then selects. Each phase ends at its best validation epoch."""
        loss: Module = LossOf(self.model)
        if self.feed.ranks.size > 1:
            loss = DistributedDataParallel(loss)
        epochs = self.recipe.pretrain_epochs, self.recipe.epochs
        total = sum(epochs[self._at.phase :])
        with tqdm(
            total=total, initial=self._at.epoch, unit="epoch", disable=not self.progress
        ) as bar:
            while self._at.phase < len(_PHASES):
                self._run_phase(epochs[self._at.phase], loss, bar)
                self._at = _Position(self._at.phase + 1)
        self._save(now=True)

    def state_dict(self) -> dict[str, Any]:
        return {
            "paths": [path.edge_types for path in self.model.metapaths],
            "parts": [part.state_dict() for part in self._parts],
            "position": vars(self._at),
            "history": self.history,
            "random": self.feed.ranks.gather(random_state(self.feed.device)),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """The model must have been pruned to the state's `paths`."""
        for part, saved in zip(self._parts, state["parts"], strict=True):
            part.load_state_dict(saved)
        self._at, self.history = _Position(**state["position"]), state["history"]
        self._start -= self.history[-1]["seconds"] if self.history else 0
        set_random_state(state["random"][self.feed.ranks.rank], self.feed.device)

    @property
    def _parts(self) -> tuple[Module | Optimizer, ...]:
        return self.model, self._optimizer

    def _save(self, now: bool) -> None:
        if self.checkpoint is not None:
            self.checkpoint.save(self.state_dict, now)

    def _run_phase(self, epochs: int, loss: Module, bar: tqdm) -> None:
        at, phase = self._at, _PHASES[self._at.phase]
        self.model.pretraining = at.phase == 0
        bar.set_description(phase, refresh=False)
        # With many labels, the loss is least long before the rare ones are learnt.
        usual = "macro_f1" if self.task.multi_label else "loss"
        by_loss = (self.recipe.monitor or usual) == "loss"
        patience = self.recipe.patience or epochs
        while at.epoch < epochs and at.epoch - at.best_epoch <= patience:
            record = {"train_loss": self._train_epoch(loss)} | self._validate()
            seconds = time.perf_counter() - self._start
            self.history.append({"phase": phase, "seconds": seconds, **record})
            bar.set_postfix(record, refresh=False)
            bar.update()
            score = -record["val_loss"] if by_loss else record["val_macro_f1"]
            if score >= at.best_score:
                at.best_score, at.best_epoch = score, at.epoch
                at.best_states.clear()  # First, as the states may be large.
                at.best_states += (copy.deepcopy(p.state_dict()) for p in self._parts)
            at.epoch += 1
            self._save(now=False)
        bar.total = (bar.total or 0) - (epochs - at.epoch)
        for part, state in zip(self._parts, at.best_states, strict=False):
            part.load_state_dict(state)
        torch.clear_autocast_cache()

    def _train_epoch(self, loss_of: Module) -> float:
        self.model.train()
        ranks, losses = self.feed.ranks, []
        for x_dict, instances, y, share in self.feed.batches(self._steps(), self.y):
            loss = loss_of(x_dict, instances, y, self._class_weight) * share
            (loss * ranks.size).backward()  # DDP averages the ranks' gradients.
            for parameter in self.model.idle_parameters():
                parameter.grad = None  # DDP's zeros would let weight decay act.
            self._optimizer.step()
            self._optimizer.zero_grad()
            torch.clear_autocast_cache()  # A caller's autocast would keep old weights.
            losses.append(loss.detach())
        return sum(ranks.gather(float(torch.stack(losses).mean())))

    def _steps(self) -> Iterator[Step]:
        ranks, nodes = self.feed.ranks, self.split.train
        pass_length = math.ceil(len(nodes) / self.recipe.batch_size)
        steps = min(max(pass_length, _MIN_STEPS), _MAX_STEPS)
        for _ in range(self.recipe.batches_per_epoch or steps):
            if not self._at.batches:
                order = ranks.agree(nodes[torch.randperm(len(nodes))])
                self._at.batches += order.tensor_split(pass_length)[::-1]
            batch = self._at.batches.pop()
            seed = draw_seed() if self.recipe.resample else self.sample_seed
            roots = ranks.share(batch)
            yield Step(roots, seed, len(roots) / len(batch))

    def _validate(self) -> dict[str, float]:
        logits = self.feed.evaluate(self.model, self.split.val, [self.sample_seed])
        if not logits.isfinite().all():
            raise ValueError(
                "Training diverged; lower 'lr' or set 'scale_features=True'"
            )
        return self.task.validate(logits, self.y[self.split.val])
