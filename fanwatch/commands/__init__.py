"""One module per command. Each imports what is slow to load inside its function, so that `--help` is quick."""
