"""Chooses metapaths and fits a `SolvedGraphMSE` to them, without gradient descent."""
