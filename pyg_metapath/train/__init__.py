"""Fits a model: in closed form, or by gradient descent."""
