"""A lead that wakes, in a new trace of its session, to read a background worker."""

from collections import defaultdict
from heapq import heappop, heappush

from fanout import tree
from fanout.joins import WAKE_WINDOW, in_order
from fanout.parts import Part
from fanout.span import SECOND, TOOL, Span

_WAKES_WITHIN = SECOND
_SLACK = SECOND // 20  # spans of one process are not closed in perfect order


def session_of(part: Part) -> str | None:
    return next((span.session for span in part.spans if span.session), None)


def runs_in_background(dispatch: Span) -> bool:
    return bool(dispatch.holds & tree.ANY_CALL) and dispatch.last_end > dispatch.end + _SLACK


def background_ends(part: Part) -> list[int]:
    """When each worker that outlived its dispatch ended."""
    return [span.last_end for span in part.spans if span.kind is TOOL and runs_in_background(span)]


def join_wakes(parts: list[Part]) -> list[Part]:
    """`parts`, with each waking turn absorbed by the run that dispatched the worker."""
    sessions: defaultdict[str | None, list[Part]] = defaultdict(list)
    for part in parts:
        sessions[session_of(part)].append(part)
    runs = sessions.pop(None, [])
    for turns in sessions.values():
        runs += _join_session(sorted(turns, key=in_order))
    return runs


def _join_session(turns: list[Part]) -> list[Part]:
    runs: list[Part] = []
    waiting: list[tuple[int, int]] = []  # a heap: when a background worker ended, and the index of its run
    busy_since = free_at = 0
    for turn in turns:
        start, ends = turn.start_ns, background_ends(turn)
        if start - free_at > _WAKES_WITHIN:
            busy_since = start
        # A worker wakes the lead once: as it ends or, where the lead was busy then, as the lead comes free.
        earliest = max(busy_since - _WAKES_WITHIN, start - WAKE_WINDOW)
        while waiting and waiting[0][0] < earliest:
            heappop(waiting)
        if waiting and waiting[0][0] <= start + _SLACK:
            index = heappop(waiting)[1]
            _wake(runs[index], turn)
        else:
            index = len(runs)
            runs.append(turn)
        for end in ends:
            heappush(waiting, (end, index))
        free_at = max(free_at, turn.end_ns)
    return runs


def _wake(run: Part, turn: Part) -> None:
    """The newest turn speaks for the lead."""
    run.spans += turn.spans
    run.loose += turn.loose
    run.frames += [*([run.lead] if run.lead else []), *turn.frames]
    run.lead = turn.lead
