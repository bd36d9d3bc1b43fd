"""Which traces must be audited together: those under one run id, and the turns of a session with background work."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Protocol, TypeVar

from fanout.report import Link
from fanout.span import CLOCK_SKEW, SECOND

RUN_KEY = "run:"
SESSION_KEY = "session:"
WAKE_WINDOW = 3600 * SECOND  # how long a lead may stay busy before it wakes for a background worker
_LEADS_AT_ONCE = 16  # under one id: how far back to look for one that is still at work


class Piece(Protocol):
    @property
    def start_ns(self) -> int: ...
    @property
    def end_ns(self) -> int: ...
    @property
    def trace_id(self) -> str: ...
    @property
    def leads(self) -> bool: ...


P = TypeVar("P", bound=Piece)


def in_order(piece: Piece) -> tuple[int, int, str]:
    return piece.start_ns, -piece.end_ns, piece.trace_id


def episodes(pieces: Iterable[P]) -> list[list[P]]:
    """Split what shares a run id by its leads, oldest first. Each list starts with a lead, if there is any.

    What could be a lead may be a worker of one that it overlaps, so those stay together. Only the first of a list
    draws others in, or an id in constant use would make one endless list.
    """
    found: list[list[P]] = []
    followers, last_end = [], 0
    for piece in sorted(pieces, key=in_order):
        if not piece.leads:
            followers.append(piece)
            continue
        if found and (piece.end_ns <= last_end or piece.start_ns < found[-1][0].end_ns):
            found[-1].append(piece)
        else:
            found.append([piece])
        last_end = max(last_end, piece.end_ns)
    if not found:
        return [followers]
    openers = [episode[0] for episode in found]
    for follower in followers:
        found[nearest(openers, follower)].append(follower)
    return found


def nearest(leads: Sequence[Piece], follower: Piece) -> int:
    """The index of the lead, of several in order of start, that `follower` works for."""
    after = bisect_right(leads, follower.start_ns, key=lambda lead: lead.start_ns)
    if after == 0:
        return 0
    if after < len(leads):
        early_by = leads[after].start_ns - follower.start_ns
        if early_by <= CLOCK_SKEW and early_by < follower.start_ns - leads[after - 1].end_ns:
            return after
    begun = range(after - 1, max(after - 1 - _LEADS_AT_ONCE, -1), -1)
    return next((index for index in begun if follower.start_ns <= leads[index].end_ns), after - 1)


def needed_traces(changed: set[str], loaded: set[str], links: Iterable[Link]) -> set[str]:
    """The traces to load beside `loaded`, given every known link under its keys. Repeat until none is needed."""
    by_key: defaultdict[str, list[Link]] = defaultdict(list)
    for link in set(links):
        by_key[link.key].append(link)
    needed: set[str] = set()
    for key, joined in by_key.items():
        if len(joined) > 1:
            found = _under_run_id(changed, loaded, joined) if key.startswith(RUN_KEY) else _in_session(loaded, joined)
            needed.update(link.trace_id for link in found)
    return needed - loaded


def _under_run_id(changed: set[str], loaded: set[str], links: list[Link]) -> list[Link]:
    """An id may be reused without end, so only the episodes that a change can reach are needed."""
    found = episodes(links)
    wanted: set[int] = set()
    for index, episode in enumerate(found):
        traces = {link.trace_id for link in episode}
        if not traces.isdisjoint(loaded):
            wanted |= {0, index}  # the first keeps the bare id
        if not traces.isdisjoint(changed):
            wanted |= {index - 1, index + 1}  # a new lead may take workers, or the bare id, from these
    return [link for index in wanted if 0 <= index < len(found) for link in found[index]]


def _in_session(loaded: set[str], links: list[Link]) -> list[Link]:
    """A leading link is a turn with background work, which any turn soon after may be waking for."""
    stretches: list[list[Link]] = []
    open_until = -1
    for link in sorted(links, key=in_order):
        if link.start_ns <= open_until:
            stretches[-1].append(link)
        else:
            stretches.append([link])
        if link.leads:
            open_until = max(open_until, link.end_ns + WAKE_WINDOW)
    return [link for stretch in stretches if any(turn.trace_id in loaded for turn in stretch) for link in stretch]
