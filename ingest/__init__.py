"""OTLP bytes and trace files to spans, and each framework's dialect to the neutral span model."""
