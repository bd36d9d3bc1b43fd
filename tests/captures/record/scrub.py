"""Takes what is not ours out of an export: prompt text that a framework wrote, and the paths of this machine."""

import re
import sys
import sysconfig
from pathlib import Path

from google.protobuf.message import Message

# The first and last words of each passage. Between them any text matches, however often it has been escaped.
PASSAGES = [
    # Agno
    ("Use this function to", "team member."),
    ("The ID of the member", "<team_members>."),
    ("A clear and concise", "looks like."),
    # Google ADK
    ("You have a list of", "function are"),
    ("You have a list of", "function call."),
    ("Transfer the qu", "to transfer to."),
    ("For context: below", "from the user."),
    ("Continue processing", "are needed."),
    ("please approve", "or reject."),
    ("The description about you", "is"),
    ("You are an agent.", "name is"),
    # CrewAI
    ("Your personal", "goal is:"),
    ("This is the expected", "final answer:"),
    ("you MUST return", "a summary."),
    ("Your best answer to", "context shared."),
    ("This is the context", "working with:"),
    ("Delegate a specific task", "explain them."),
    ("Ask a specific question", "explain them."),
    ("The task to", "delegate"),
    ("The question to", "ask"),
    ("The context for the", "task"),
    ("The context for the", "question"),
    ("The role/name of", "delegate to"),
    ("The role/name of", "to ask"),
    # OpenAI Agents
    ("Default input schema", "calls."),
    ("Handoff to the", "the request."),
    # pydantic-ai
    ("The final response", "conversation"),
    # smolagents
    ("Please try again or", "another tool"),
    ("Provides a final", "problem."),
    ("The final answer to", "problem"),
    ("Please try again or", "team member"),
    ("Now let", "different approach."),
    # Strands
    ("The input to send", "agent tool."),
]
PLACES = {
    sysconfig.get_path("stdlib"): "/usr/lib/python",
    sys.prefix: "/app/.venv",
    str(Path(__file__).parent): "/app",
    str(Path.cwd() / "node_modules"): "/app/node_modules",
    str(Path.cwd() / "[eval"): "/app/[eval",
}
HOST_KEYS = ("host.", "process.", "os.")


def _passage(first, last):
    # A short passage stays within its own string; a long one may quote names and span lines.
    return re.compile(rf'{re.escape(first)}(?:[^"{{}}]){{0,1500}}?{re.escape(last)}')


_PATTERNS = [_passage(*ends) for ends in PASSAGES]


def scrub_text(text):
    for pattern in _PATTERNS:
        text = pattern.sub("(cut)", text)
    for place, stand_in in PLACES.items():
        text = text.replace(place, stand_in)
    return text


def scrub(message):
    """Rewrites every string of a protobuf message in place."""
    for field, value in message.ListFields():
        if field.name == "attributes":
            for pair in [pair for pair in value if pair.key.startswith(HOST_KEYS)]:
                value.remove(pair)
        if field.message_type:
            for child in [value] if isinstance(value, Message) else value:
                scrub(child)
        elif isinstance(value, str):
            setattr(message, field.name, scrub_text(value))
