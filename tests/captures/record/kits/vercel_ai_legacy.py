from kits import vercel_ai
from kits.vercel_ai import NODE_PACKAGES, PACKAGES, instrument, scenarios

__all__ = ["NODE_PACKAGES", "PACKAGES", "instrument", "scenarios"]
CANNOT_PLAY = [*vercel_ai.CANNOT_PLAY, "paused"]  # version 5 has no approvals
