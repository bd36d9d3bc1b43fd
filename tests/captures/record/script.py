"""What the mock model is to say, to whom, and the truth that follows from its ledger."""

from collections.abc import Callable
from dataclasses import dataclass, field

LEAD = "You plan an office move. Hand out the questions, then recommend a building."
RESEARCHER = "You answer one question about a building. Look it up first."
EDITOR = "You shorten a note to a few words."
QUESTION = "Should we lease the Harbour Street building?"
VERDICT = "Every point was checked, and the Harbour Street lease is worth signing."
TASKS = {
    "rent": "Work out the yearly rent for the third floor.",
    "transit": "Describe how staff would commute to the site.",
    "safety": "Review the latest fire inspection of the premises.",
    "alarms": "Confirm when the smoke detectors were last tested.",
    "exits": "Count the escape routes from each storey.",
}
RESULTS = {
    "rent": "The floor costs 182,000 a year, with heating and cleaning included in that sum.",
    "transit": "Two tram lines stop outside, and the main station is a nine minute walk away.",
    "safety": "The inspection in March found nothing to correct, and the sprinklers are new.",
    "alarms": "All forty detectors were tested in October by an outside contractor.",
    "exits": "Each storey has three stairwells, one of them on the outside wall.",
}
TOPICS = ("rent", "transit", "safety")


@dataclass
class Reply:
    text: str | None = None
    tools: list = field(default_factory=list)  # (words that the tool's name may hold, its arguments or its one text)
    fault: str | None = None  # "error", "hang", "refusal" or "filter"
    delay: float = 0.05


ERROR, HANG, REFUSAL, FILTER = (Reply(fault=fault) for fault in ("error", "hang", "refusal", "filter"))


def say(text, delay=0.05):
    return Reply(text, delay=delay)


def use(tool, arguments):
    return Reply(tools=[((tool,), arguments)])


def ask(*topics, tasks=TASKS):
    return Reply(tools=[((topic, "research"), tasks[topic]) for topic in topics])


@dataclass
class Actor:
    """One invocation of an agent. It gets the requests whose prompt holds all its cues, until its replies run out."""

    name: str
    cues: tuple
    replies: list
    depth: int = 0  # 0: no worker
    bills: list = field(default_factory=list)
    served: int = 0

    def spent(self, key):
        return sum(bill[key] for bill in self.bills)


def lead(*replies):
    return Actor("lead", (LEAD,), list(replies))


def worker(topic, *ending, depth=1, task=None):
    replies = [use("lookup", topic), *(ending or [say(RESULTS[topic])])]
    return Actor(topic, (RESEARCHER, task or TASKS[topic]), replies, depth)


def workers(**endings):
    """The three usual workers. Those named end as given; the rest answer."""
    return [worker(topic, *endings.get(topic, ())) for topic in TOPICS]


def fan_out(**endings):
    return [lead(ask(*TOPICS), say(VERDICT)), *workers(**endings)]


def editor(topic, depth=0):
    return Actor("editor", (EDITOR, RESULTS[topic]), [say(f"Fine on {topic}.")], depth)


@dataclass
class Scenario:
    story: str
    app: Callable
    actors: list
    missing: int = 0
    facts: dict = field(default_factory=dict)  # further keys of the truth

    def truth(self):
        sizes = ("input_tokens", "output_tokens")
        return {
            "story": self.story,
            "missing_workers": self.missing,
            "total": {key: sum(actor.spent(key) for actor in self.actors) for key in (*sizes, "cache_read_tokens")},
            "workers": [
                {"name": actor.name, "depth": actor.depth, "failed": actor.replies[-1].fault is not None}
                | {key: actor.spent(key) for key in sizes}
                for actor in self.actors
                if actor.depth
            ],
        } | self.facts


SINGLE = {"verdict": "single"}
PAUSED = {"paused": True}
