"""Writing to a terminal. Text from spans and files must reach it only through `plain`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console

Progress = Callable[[str, int, int | None], None]
"""Takes a step's name, how much of it is done, and its total where that is known."""

# Control characters, line and paragraph separators, the marks that reorder text, and lone surrogates.
_INTERPRETED = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelt out."""
    return _INTERPRETED.sub(lambda match: ascii(match[0])[1:-1], text)


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup or emoji codes in strings, in tables too. Style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number_of_bytes: int) -> str:
    return f"{number_of_bytes / 1e6:,.1f} MB"


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar for each step, on standard error if that is a terminal."""
    from rich import progress

    stderr = console(stderr=True)
    bars = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
    )
    steps: dict[str, progress.TaskID] = {}

    def show(step: str, done: int, total: int | None) -> None:
        if step not in steps:
            steps[step] = bars.add_task(plain(step), total=total)
        bars.update(steps[step], completed=done, total=total)

    with bars:
        yield show
