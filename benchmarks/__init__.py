"""fanwatch's speed, beside other trace stores. `python -m benchmarks --help` says how to run it."""
