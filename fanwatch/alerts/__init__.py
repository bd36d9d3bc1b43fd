"""Tells people about runs: `decide` says what to tell, `Alerter` records it, and a `Courier` delivers it."""
