"""The settings of `fit`, and their presets."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from pyg_metapath.checks import check_choice, check_int


@dataclass(frozen=True)
class Settings:
    """Each is a keyword of `fit`; docs/fit.md explains them."""

    # The model.
    hidden_channels: int | Sequence[int] = ()
    act: Any = "relu"
    aggr: str = "mean"
    count_weight: bool = True
    intermediate: bool = True
    align: bool = True
    channels_per_type: int = 40
    embedding_channels: int = 64
    dropout: float = 0.5
    scale_features: bool = True

    # The samples.
    revisit: bool = False
    max_instances: int | None = None
    resample: bool = True
    prediction_samples: int = 4
    train_subset: int | float = 1.0

    # The training.
    lr: float = 0.002
    weight_decay: float = 5e-4
    balance_classes: bool = True
    batch_size: int = 128
    batches_per_epoch: int | None = None
    pretrain_epochs: int = 5
    epochs: int = 100
    patience: int | None = 15
    monitor: str = "loss"
    top_k: int | None = None
    rank_by: str = "effect"

    def __post_init__(self) -> None:
        for name in ("prediction_samples", "batch_size", "epochs"):
            check_int(name, getattr(self, name), 1)
        for name in ("batches_per_epoch", "patience", "top_k"):
            if getattr(self, name) is not None:
                check_int(name, getattr(self, name), 1)
        check_int("pretrain_epochs", self.pretrain_epochs, 0)
        check_choice("monitor", self.monitor, ("loss", "macro_f1"))
        check_choice("rank_by", self.rank_by, ("effect", "attention"))
        if not isinstance(self.train_subset, float):
            check_int("train_subset", self.train_subset, 1)
        elif not 0 < self.train_subset <= 1:
            raise ValueError(
                f"'train_subset' must be a share in (0, 1] or a number of nodes (got "
                f"{self.train_subset})"
            )

    def model_options(self) -> dict[str, Any]:
        names = [field.name for field in fields(self)]
        return {name: getattr(self, name) for name in names[: names.index("revisit")]}


PRESETS = {
    "default": Settings(),
    "paper": Settings(
        act="sigmoid",
        aggr="sum",
        count_weight=False,
        dropout=0.0,
        scale_features=False,
        resample=False,
        prediction_samples=1,
        lr=0.01,
        balance_classes=False,
        batch_size=100,
        batches_per_epoch=5,
        pretrain_epochs=50,
        epochs=50,
        patience=None,
        monitor="macro_f1",
        rank_by="attention",
    ),
}


def make_settings(preset: str | None, overrides: dict[str, Any]) -> Settings:
    preset = "default" if preset is None else preset
    check_choice("preset", preset, PRESETS)
    known = [field.name for field in fields(Settings)]
    if unknown := [name for name in overrides if name not in known]:
        raise TypeError(f"'fit' has no setting '{unknown[0]}'; it takes {known}")
    return replace(PRESETS[preset], **overrides)
