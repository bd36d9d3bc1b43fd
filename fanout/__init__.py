"""The model and the audit: spans in, verdicts and spend out. Pure: no I/O, no clock, no framework names."""
