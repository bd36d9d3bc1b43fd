"""The 1.x line of ADK, which writes other spans."""

from kits.google_adk import *  # noqa: F403
