"""What the examples share: a command line, somewhere to send spans, and a scripted model."""
