"""Which workers, with no contract id to say so, are later attempts at a lost one's task."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain

from fanout.report import State
from fanout.span import CLOCK_SKEW, NODE, TOOL, tolerance
from fanout.units import Unit
from fanout.words import words

_MOST_TRIED = 50  # of the workers that have only a name or a task in common with a lost one


def task_of(worker: Unit) -> str:
    return next(filter(None, _tasks(worker, shares_dispatch=False)), "")


def _tasks(worker: Unit, shares_dispatch: bool) -> list[str]:
    """Its task as its dispatch, its first call and its own span each hold it. Only like is compared with like."""
    top = worker.tops[0] if worker.tops and worker.tops[0].kind is not TOOL else None
    dispatch = top if top is not None and top.kind is NODE else None if shares_dispatch else worker.dispatch
    spans = [dispatch, worker.turns[0] if worker.turns else None, top]
    return [span.content.task() if span is not None and span.content else "" for span in spans]


def chain_attempts(workers: list[Unit]) -> list[list[Unit]]:
    """Siblings, in order of start, as slices: each lost worker is followed by its replacement."""
    if all(worker.delivered for worker in workers):
        return [[worker] for worker in workers]
    matcher = _Matcher(workers)
    successor: dict[Unit, Unit] = {}
    lost = [worker for worker in workers if not worker.delivered and worker.state is not State.WORKING]
    for find in (matcher.same_task, matcher.reworded_task, matcher.same_name):
        for worker in lost:
            if worker not in successor and (later := find(worker)):
                successor[worker] = later
                matcher.taken.add(later)
    slices = [[worker] for worker in workers if worker not in matcher.taken]
    for attempts in slices:
        while attempts[-1] in successor:
            attempts.append(successor[attempts[-1]])
    return slices


class _Matcher:
    def __init__(self, workers: list[Unit]) -> None:
        self.workers = workers
        self.taken: set[Unit] = set()  # each replaces one lost worker at most
        self.place = {worker: index for index, worker in enumerate(workers)}
        dispatches = Counter(worker.dispatch for worker in workers)
        self.tasks = {w: [tuple(words(task)) for task in _tasks(w, dispatches[w.dispatch] > 1)] for w in workers}
        self.sent = {w: w.dispatch.start if w.dispatch and dispatches[w.dispatch] == 1 else w.start for w in workers}
        clocks = {span.source.clock for w in workers for span in (*w.tops[:1], w.dispatch) if span}
        self.skew = CLOCK_SKEW if len(clocks) > 1 else 0
        self.queues: defaultdict[object, list[Unit]] = defaultdict(list)  # by what they share, in order of dispatch
        self.word_users: defaultdict[tuple[int, str], list[Unit]] = defaultdict(list)
        self.deliverers: defaultdict[tuple[int, tuple[str, ...]], set[str | None]] = defaultdict(set)  # by task
        for worker in sorted(workers, key=self.sent.__getitem__):
            self._index(worker)
        last_named = {_known_name(worker): worker for worker in workers}
        # Among agents that each have a name of their own, going back to the one that failed is trying again.
        self.specialists = set(filter(None, last_named)) if len(last_named) > 1 else set()
        self.specialists -= {_known_name(w) for w in workers if w.delivered and last_named[_known_name(w)] is not w}

    def _index(self, worker: Unit) -> None:
        shares: list[object] = ["any", ("name", _known_name(worker))]
        if worker.dispatch is not None:
            shares.append(("tool", worker.dispatch.label))
        for level, task in enumerate(self.tasks[worker]):
            if task:
                shares += [(level, task), (level, task, worker.name)]
                if worker.delivered:
                    self.deliverers[level, task].add(_known_name(worker))
                for word in set(task):
                    self.word_users[level, word].append(worker)
        for shared in shares:
            self.queues[shared].append(worker)

    def _followers(self, lost: Unit, shared: object) -> Iterator[Unit]:
        """The first few in a queue that could replace `lost`, after the last few that only skew could put there."""
        queue, given_up = self.queues[shared], _given_up(lost)
        doubtful, certain = (bisect_left(queue, given_up - by, key=self.sent.__getitem__) for by in (self.skew, 0))
        index = max(doubtful, certain - _MOST_TRIED)
        for _ in range(certain - index + _MOST_TRIED):
            while index < len(queue) and queue[index] in self.taken:
                del queue[index]
            if index == len(queue):
                return
            if self._follows(queue[index], lost):
                yield queue[index]
            index += 1

    def _follows(self, later: Unit, lost: Unit) -> bool:
        """It was dispatched once the parent could know that `lost` would not deliver."""
        if later in self.taken or self.place[later] <= self.place[lost] or not (later.tops and lost.tops):
            return False
        if lost.tagged and later.tagged and ("contract_id" in lost.tags or "contract_id" in later.tags):
            return False
        given_up = _given_up(lost)
        if lost.dispatch is not None and later.dispatch is not None and lost.dispatch is not later.dispatch:
            started, slack = later.dispatch.start, tolerance(later.dispatch, lost.dispatch)
        else:
            started, slack = later.start, tolerance(later.tops[0], lost.tops[0])
        return started + min(slack, (given_up - lost.start) // 2) >= given_up

    def _shared_level(self, one: Unit, other: Unit) -> int | None:
        pairs = zip(self.tasks[one], self.tasks[other], strict=True)
        return next((level for level, (mine, theirs) in enumerate(pairs) if mine and theirs), None)

    def same_task(self, lost: Unit) -> Unit | None:
        for level, task in enumerate(self.tasks[lost]):
            # Where several agents were each given one input, their names are their tasks.
            shared = (level, task, lost.name) if len(self.deliverers[level, task]) > 1 else (level, task)
            for later in self._followers(lost, shared) if task else ():
                if self._shared_level(lost, later) == level:
                    return later
        return None

    def reworded_task(self, lost: Unit) -> Unit | None:
        if not any(self.tasks[lost]):
            return None
        name = _known_name(lost)
        for later in chain(self._echoes(lost), self._followers(lost, ("name", name) if name else "any")):
            if (level := self._shared_level(lost, later)) is not None:
                first, second = self.tasks[lost][level], self.tasks[later][level]
                if not _is_one_form(first, second) and (
                    name in self.specialists or self._keeps_its_point(level, first, second)
                ):
                    return later
        return None

    def _echoes(self, lost: Unit) -> list[Unit]:
        """Its followers, however much later, whose task has a word that only the two of them use."""
        users = (self.word_users[level, word] for level, task in enumerate(self.tasks[lost]) for word in task)
        others = {worker for pair in users if len(pair) == 2 for worker in pair}
        namesakes = (other for other in others if _known_name(lost) in (None, _known_name(other)))
        return sorted((other for other in namesakes if self._follows(other, lost)), key=self.place.__getitem__)

    def _keeps_its_point(self, level: int, first: tuple[str, ...], second: tuple[str, ...]) -> bool:
        """The second has most of the words that set the first apart from its siblings."""
        kept = set(second)
        own = {word for word in first if len(word) > 3 and len(self.word_users[level, word]) == 1 + (word in kept)}
        alike = first[:2] == second[:2] or first[-3:] == second[-3:]
        needed = 1.0 if alike and len(self.workers) == 2 else 0.5  # with no third, a form looks like the point
        return kept.issuperset(first) or (bool(own) and len(own & kept) >= needed * len(own))

    def same_name(self, lost: Unit) -> Unit | None:
        """Where no span holds the task. A dispatch that never got to a call has none worth comparing."""
        if not lost.turns and lost.tops and lost.tops[0].kind is TOOL:
            return next(self._followers(lost, ("tool", lost.tops[0].label)), None)
        namesakes = self._followers(lost, ("name", name)) if (name := _known_name(lost)) else ()
        return next((later for later in namesakes if self._shared_level(lost, later) is None), None)


def _given_up(lost: Unit) -> int:
    """When it ended, or the tool that awaited it stopped waiting."""
    if lost.dispatch is not None and lost.dispatch is not lost.tops[0]:
        return min(lost.end, lost.dispatch.end)
    return lost.end


def _is_one_form(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Two tasks that are one form filled in with different items, such as another file or number."""
    dropped = set(first) - set(second)
    return bool(dropped) and (len(first) == len(second) or any(not word.isalpha() for word in dropped))


def _known_name(worker: Unit) -> str | None:
    return worker.name or (worker.dispatch.label if worker.dispatch else None)
