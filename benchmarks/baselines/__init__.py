"""The classifiers that `fit` is compared with."""
