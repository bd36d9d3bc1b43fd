"""Which workers, with no contract id to say so, are later attempts at a lost one's task."""

from collections import Counter, defaultdict

from fanout.report import State
from fanout.span import NODE, TOOL, tolerance
from fanout.units import Unit
from fanout.words import words

_REWORDINGS_TRIED = 50  # a reworded retry follows its failure closely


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
    taken: set[Unit] = set()
    for find in (matcher.same_task, matcher.reworded_task, matcher.same_name):
        for worker in lost:
            if worker not in successor and (later := find(worker, taken)):
                successor[worker] = later
                taken.add(later)
    slices = [[worker] for worker in workers if worker not in taken]
    for attempts in slices:
        while attempts[-1] in successor:
            attempts.append(successor[attempts[-1]])
    return slices


class _Matcher:
    def __init__(self, workers: list[Unit]) -> None:
        self.workers = workers
        self.place = {worker: index for index, worker in enumerate(workers)}
        dispatches = Counter(worker.dispatch for worker in workers)
        self.tasks = {w: [tuple(words(task)) for task in _tasks(w, dispatches[w.dispatch] > 1)] for w in workers}
        self.by_task: defaultdict[tuple[int, tuple[str, ...]], list[Unit]] = defaultdict(list)
        self.by_name: defaultdict[str | None, list[Unit]] = defaultdict(list)
        self.word_users: Counter[tuple[int, str]] = Counter()
        for worker in workers:
            self.by_name[_known_name(worker)].append(worker)
            for level, task in enumerate(self.tasks[worker]):
                self.by_task[level, task].append(worker)
                self.word_users.update((level, word) for word in set(task))

    def _follows(self, later: Unit, lost: Unit, taken: set[Unit]) -> bool:
        """It was dispatched once the parent could know that `lost` would not deliver."""
        if later in taken or self.place[later] <= self.place[lost] or not (later.tops and lost.tops):
            return False
        given_up = lost.end
        if lost.dispatch is not None and lost.dispatch is not lost.tops[0]:
            given_up = min(given_up, lost.dispatch.end)
        if lost.dispatch is not None and later.dispatch is not None and lost.dispatch is not later.dispatch:
            started, slack = later.dispatch.start, tolerance(later.dispatch, lost.dispatch)
        else:
            started, slack = later.start, tolerance(later.tops[0], lost.tops[0])
        return started + min(slack, (given_up - lost.start) // 2) >= given_up

    def _shared_level(self, one: Unit, other: Unit) -> int | None:
        pairs = zip(self.tasks[one], self.tasks[other], strict=True)
        return next((level for level, (mine, theirs) in enumerate(pairs) if mine and theirs), None)

    def same_task(self, lost: Unit, taken: set[Unit]) -> Unit | None:
        for level, task in enumerate(self.tasks[lost]):
            same = self.by_task[level, task] if task else []
            # Where several agents were each given one input, their names are their tasks.
            by_name = len({_known_name(worker) for worker in same if worker.delivered}) > 1
            for later in same:
                is_like = self._shared_level(lost, later) == level and (not by_name or later.name == lost.name)
                if is_like and self._follows(later, lost, taken):
                    return later
        return None

    def reworded_task(self, lost: Unit, taken: set[Unit]) -> Unit | None:
        name = _known_name(lost)
        namesakes = self.by_name[name] if name else self.workers
        followers = [other for other in namesakes if self._follows(other, lost, taken)]
        # Among agents that each have a name of their own, going back to the one that failed is trying again.
        is_specialist = bool(name) and len(self.by_name) > 1 and not any(w.delivered for w in namesakes[:-1])
        for later in followers[:_REWORDINGS_TRIED]:
            if (level := self._shared_level(lost, later)) is not None:
                first, second = self.tasks[lost][level], self.tasks[later][level]
                if not _is_one_form(first, second) and (is_specialist or self._keeps_its_point(level, first, second)):
                    return later
        return None

    def _keeps_its_point(self, level: int, first: tuple[str, ...], second: tuple[str, ...]) -> bool:
        """The second has most of the words that set the first apart from its siblings."""
        kept = set(second)
        own = {word for word in first if self.word_users[level, word] == 1 + (word in kept) and len(word) > 3}
        alike = first[:2] == second[:2] or first[-3:] == second[-3:]
        needed = 1.0 if alike and len(self.workers) == 2 else 0.5  # with no third, a form looks like the point
        return kept.issuperset(first) or (bool(own) and len(own & kept) >= needed * len(own))

    def same_name(self, lost: Unit, taken: set[Unit]) -> Unit | None:
        """Where no span holds the task. A dispatch that never got to a call has none worth comparing."""
        never_began = not lost.turns and bool(lost.tops) and lost.tops[0].kind is TOOL
        name = _known_name(lost)
        for later in self.workers if never_began else self.by_name[name] if name else ():
            if never_began:
                is_like = later.dispatch is not None and later.dispatch.label == lost.tops[0].label
            else:
                is_like = self._shared_level(lost, later) is None
            if is_like and self._follows(later, lost, taken):
                return later
        return None


def _is_one_form(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    """Two tasks that are one form filled in with different items, such as another file or number."""
    dropped = set(first) - set(second)
    return bool(dropped) and (len(first) == len(second) or any(not word.isalpha() for word in dropped))


def _known_name(worker: Unit) -> str | None:
    return worker.name or (worker.dispatch.label if worker.dispatch else None)
