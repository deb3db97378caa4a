"""Chooses metapaths and fits a `SolvedGraphMSE` to them, without gradient descent.

Its words, from the bottom up:

- A *pool* says at which nodes the instances of a path lie, for each root.
- A *reading* takes one view of those nodes, such as their features or their ids.
- An *expert* is a ridge regression of the labels on one reading.
- The *stack* blends the experts by their leave-one-out predictions.
- A *probe* is a set of training roots with a way to sample; it fits the experts.
- A *tail* is the rest of a path behind some position, summed exactly.
- An *heir* extends a leading path; a *cause* is a tail that explains its ids.
- The *judges* are validation nodes. They are scored, and never fitted to.
"""
