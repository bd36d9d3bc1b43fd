"""The running server: its ports, who may use it, and how its parts start and stop."""
