"""Fused operators. Each has a plain definition, a C++ kernel and a Triton kernel."""
