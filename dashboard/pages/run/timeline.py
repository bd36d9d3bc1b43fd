"""When each slice was worked on, by phase and depth. A large run shows its groups, and opens one on request."""

from bisect import bisect_right
from collections import defaultdict

from dash import html
from dash.development.base_component import Component

from dashboard import text
from dashboard.components import charts
from dashboard.components.basics import attributes, card, link, look, muted
from dashboard.components.tables import paged
from dashboard.run_view import RunView
from fanout.report import Slice, Worker

LANES_A_PAGE = 20
MOST_ATTEMPTS = 12
GROUPS_A_PAGE = 8
MOST_LOST = 4
SAMPLES = 100


def timeline(view: RunView) -> Component | None:
    groups = _groups(view)
    if not groups:
        return None
    opened = view.at.get("group")
    lanes = [
        (name, piece) for name, pieces in groups.items() for piece in pieces if opened not in groups or name == opened
    ]
    is_summary = opened not in groups and len(lanes) > LANES_A_PAGE
    if is_summary:
        summaries, pager = paged(list(groups.items()), view.at, "lanes_page", GROUPS_A_PAGE)
        cells = [cell for name, pieces in summaries for cell in _summary(view, name, pieces)]
    else:
        shown, pager = paged(lanes, view.at, "lanes_page", LANES_A_PAGE)
        cells = []
        for index, (name, piece) in enumerate(shown):
            if index == 0 or shown[index - 1][0] != name:
                cells.append(html.H3(name))
            cells += _lane(view, piece)
    broke = view.broke_at_ns
    style = None if broke is None else {"--broke": charts.position(broke - view.run.start_ns, view.length_ns)}
    return card(
        "Timeline",
        html.Div([charts.time_axis(view.length_ns), *cells], className="lanes", style=style),
        muted("The red line is the moment the cap broke.") if style else None,
        pager,
        about="Workers running at once, and lost slices. Open a group for all its slices." if is_summary else None,
        aside=link("All groups", view.at.having(group=None, lanes_page=None)) if opened in groups else None,
    )


def _groups(view: RunView) -> dict[str, list[Slice]]:
    groups = defaultdict(list)
    started = [(view.workers[piece.workers[0]], piece) for piece in view.run.slices if piece.workers]
    for first, piece in sorted(started, key=lambda pair: pair[0].start_ns):
        name = f"{text.clip(first.phase, 80)} · depth {first.depth}" if first.phase else f"Depth {first.depth}"
        groups[name].append(piece)
    return groups


def _summary(view: RunView, name: str, pieces: list[Slice]) -> list[Component]:
    """How many of a group's workers ran at once, then the first slices that it lost."""
    workers = [worker for piece in pieces for worker in view.attempts(piece)]
    starts, ends = sorted(worker.start_ns for worker in workers), sorted(worker.end_ns for worker in workers)
    moments = sorted({*starts[:: len(starts) // SAMPLES + 1], *ends[:: len(ends) // SAMPLES + 1], ends[-1]})
    at_once = [(ns - view.run.start_ns, bisect_right(starts, ns) - bisect_right(ends, ns)) for ns in moments]
    profile = charts.steps(at_once, view.length_ns, max(1, *(number for _, number in at_once)) * 1.1)
    missing = [piece for piece in pieces if piece.missing and piece.counts]
    size = text.count(len(pieces), "slice") + (f", {len(missing):,} missing" if missing else "")
    opener = html.A([html.Strong(name), html.Small(size)], href=str(view.at.having(group=name, lanes_page=None)))
    lost_lanes = [cell for piece in missing[:MOST_LOST] for cell in _lane(view, piece)]
    return [opener, html.Div(profile, className="track profile"), *lost_lanes]


def _lane(view: RunView, piece: Slice) -> list[Component]:
    attempts = view.attempts(piece)
    blocks = [_block(view, worker) for worker in attempts[-MOST_ATTEMPTS:]]
    return [link(piece.label, view.to_worker(attempts[-1])), html.Div(blocks, className="track")]


def _block(view: RunView, worker: Worker) -> Component:
    took = text.duration(worker.end_ns - worker.start_ns)
    description = f"{text.clip(view.title(worker), 80)}: {worker.state}, {took}"
    return html.A(
        text.words(worker.state),
        href=str(view.to_worker(worker)),
        title=description,
        className=f"block {look(worker.state)}",
        style=charts.extent(worker.start_ns - view.run.start_ns, worker.end_ns - view.run.start_ns, view.length_ns),
        **attributes(aria_label=description),
    )
