"""Each `main` regenerates figures in docs/speed.md or benchmarks.md."""
