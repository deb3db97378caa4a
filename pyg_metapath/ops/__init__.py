"""The operators of the layers that have kernels of their own."""
