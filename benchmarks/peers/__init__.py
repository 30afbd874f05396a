"""Whole training steps of snnkit and its peers on a CPU: `python -m benchmarks.peers`."""
