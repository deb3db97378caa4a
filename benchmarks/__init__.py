"""Each module with a `main` regenerates figures in docs/benchmarks.md."""
