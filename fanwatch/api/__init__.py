"""The REST API. `models` needs no web framework, so commands print the same JSON."""
