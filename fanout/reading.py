"""Evidence, where no tag records merges, that a worker's result never reached its parent."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from fanout.report import State
from fanout.span import Finish, Span, finish_of, tolerance
from fanout.units import Fanout, Unit
from fanout.words import Haystack, phrase, words

_TRACE_OF_A_RESULT = 0.2  # the share of a result's own words that shows it arrived, summarised or parsed
_OPENING_WORDS = range(3, 13)  # what may be left of a result that was cut short
_PLACE = re.compile(r"\w://|\w/\w+[/.]\w|\w\.(?:md|txt|json|csv|html)\b")
_SLACK = 10**6  # a worker's span may be closed just after the one that awaited it


def find_unread(parent: Unit, run: Fanout) -> None:
    returned = [worker for worker in parent.children if worker.state is State.RETURNED and worker.tops]
    if not returned or parent.state is State.WORKING:
        return
    inbox = _Inbox(parent)
    for worker in returned:
        if basis := _came_too_late(worker, parent, run) or inbox.lost(worker):
            worker.state, worker.basis = State.UNREAD, basis


def _came_too_late(worker: Unit, parent: Unit, run: Fanout) -> str | None:
    if not parent.arrived:
        return None
    whose = "the lead's" if parent is run.lead else "its parent's"
    top = worker.tops[-1]
    if worker.end > parent.end + _SLACK + tolerance(top, parent.tops[-1]):
        # A step that only queues workers ends before them, and it is an ancestor that reads them.
        if parent is run.lead or parent.turns or worker.end > run.lead.end + _SLACK + tolerance(top, run.top):
            return f"It ended after {whose} last answer."
    elif parent.turns and worker.answer is None:
        last = parent.turns[-1]
        slack = tolerance(top, last)
        was_waited_for = worker.start + slack >= last.start or finish_of(last) is Finish.TOOL
        later = any(sibling.start >= worker.end for sibling in parent.children[-1:])
        if worker.end > last.end + slack and not was_waited_for and not later:
            return f"It ended after {whose} last answer."
    return None


def tools_after_last_call(unit: Unit) -> list[Span]:
    return [tool for tool in unit.tools if unit.turns and tool.start >= unit.turns[-1].start]


def results_of(unit: Unit) -> Iterator[str]:
    """What it said itself, before anything passed it on: in its last call, its agent's span, or a closing tool."""
    spans = [*unit.turns[-1:], *reversed(unit.agents), *tools_after_last_call(unit)]
    return (text for span in spans if span.content and (text := span.content.result()))


class _Passed(NamedTuple):
    words: set[str]
    names_a_place: bool


def _passed(reply: str) -> _Passed:
    return _Passed(set(words(reply)), _PLACE.search(reply) is not None)


class _Inbox:
    """The captured text that a parent, and the workers that it started later, took in."""

    def __init__(self, parent: Unit) -> None:
        self.parent = parent
        self.failed_steps: dict[Span, Span | None] = dict.fromkeys(parent.tops)
        self.passed_on: dict[Span, _Passed] = {}

    def lost(self, worker: Unit) -> str | None:
        if worker.answer is not None:
            return None
        failed_step = self._failed_step(worker)
        if not self._is_captured(worker):
            is_own = failed_step is not None and failed_step is worker.dispatch and self.dispatches[failed_step] == 1
            return "The tool call that awaited it failed." if is_own else None
        if self._arrived_whole(worker):
            return None
        if failed_step is not None and not self._left_a_trace(worker):
            return "The step that awaited it failed and passed nothing on."
        if self.siblings_arrived and not self._left_a_trace(worker):
            return "Its siblings' results are in what was read afterwards, and its own is not."
        return None

    def _failed_step(self, worker: Unit) -> Span | None:
        """The nearest of the parent's own steps around it that failed. Siblings share the climb."""
        step, climbed = worker.tops[0].parent, []
        while step is not None and step not in self.failed_steps and step.owner is self.parent and not step.failed:
            climbed.append(step)
            step = step.parent
        found = self.failed_steps.get(step, step) if step is not None and step.owner is self.parent else None
        self.failed_steps.update(dict.fromkeys(climbed, found))
        return found

    @cached_property
    def dispatches(self) -> Counter[Span | None]:
        return Counter(worker.dispatch for worker in self.parent.children)

    @cached_property
    def results(self) -> dict[Unit, str]:
        return {w: next(results_of(w), "") for w in self.parent.children if w.state is not State.FAILED}

    def _is_captured(self, worker: Unit) -> bool:
        """Its result is on record, and so is all that its parent's last call read, after the worker ended."""
        last = self.parent.turns[-1] if self.parent.turns else None
        if last is None or last.content is None or last.end < worker.end or not self.results[worker]:
            return False
        return self.last_is_whole

    @cached_property
    def last_is_whole(self) -> bool:
        last = self.parent.turns[-1]
        return last.content is not None and not last.clipped and bool(last.content.received())

    @cached_property
    def text(self) -> Haystack:
        """Calls inside tools count, since they may be summarising a result; so does the parent's own answer."""
        first_end = min(worker.end for worker in self.parent.children)
        calls = [span for span in self.parent.turns + self.parent.side_calls if span.end >= first_end]
        calls += [w.turns[0] for w in self.parent.children if w.turns and w.start >= first_end]
        taken = [span.content.received() for span in calls if span.content]
        return Haystack("\n".join([*taken, *(top.content.result() for top in self.parent.agents if top.content)]))

    def _arrived_whole(self, worker: Unit) -> bool:
        return self.text.repeats(self.results[worker]) or any(
            map(self.text.repeats, islice(results_of(worker), 1, None))
        )

    @cached_property
    def siblings_arrived(self) -> bool:
        """Results are passed on word for word here, so the absence of one means something."""
        known = [worker for worker, result in self.results.items() if result and worker.delivered]
        return any(len(words(self.results[worker])) > 0 and self._arrived_whole(worker) for worker in known)

    @cached_property
    def word_owners(self) -> Counter[str]:
        return Counter(word for result in self.results.values() for word in set(words(result)))

    @cached_property
    def openings(self) -> Counter[tuple[str, ...]]:
        starts = [words(result)[: _OPENING_WORDS.stop] for result in self.results.values()]
        return Counter(tuple(start[:length]) for start in starts for length in _OPENING_WORDS if length <= len(start))

    def _left_a_trace(self, worker: Unit) -> bool:
        """Part of its result arrived: cut short, parsed or reworded."""
        asked = worker.turns[0].content if worker.turns else None
        task = phrase(asked.task() if asked else "")
        said, given = words(self.results[worker]), set(task.split())
        own = {word for word in said if self.word_owners[word] == 1 and word not in given}
        own = {word for word in own if len(word) > 3 or not word.isalpha() or not word.isascii()}
        if len(own & self.text.vocabulary) > _TRACE_OF_A_RESULT * len(own):
            return True
        openings = (said[:n] for n in _OPENING_WORDS if self.openings[tuple(said[:n])] == 1)
        opening = next((opening for opening in openings if f" {' '.join(opening)} " not in task), None)
        return (opening is not None and self.text.has_in_order(opening)) or self._was_reshaped(worker, own)

    def _was_reshaped(self, worker: Unit, own_words: set[str]) -> bool:
        """The tool that waited for it passed on a field of its result, or the place where it was filed."""
        tool = worker.dispatch
        if tool is None or tool.failed or tool is worker.tops[0]:
            return tool is not None and not tool.failed
        if tool.end < worker.end - _SLACK:
            return False
        if tool not in self.passed_on:
            reply = tool.content.result() if tool.content else ""
            self.passed_on[tool] = _passed(reply) if reply else self.other_replies
        passed = self.passed_on[tool]
        return passed.names_a_place or not own_words.isdisjoint(passed.words)

    @cached_property
    def other_replies(self) -> _Passed:
        """What tools told the parent, besides results passed on whole. It stands in where tool spans hold no text."""
        content, results = self.parent.turns[-1].content, set(map(phrase, self.results.values()))
        replies = content.tool_replies() if content else []
        return _passed("\n".join(reply for reply in replies if phrase(reply) not in results))
