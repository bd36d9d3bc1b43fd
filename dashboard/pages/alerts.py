"""What fired, where it went, what failed and why; and the mutes."""

import time

from dash import dcc, html
from dash.development.base_component import Component

from dashboard import text
from dashboard.actions import Action, Refused
from dashboard.address import Address
from dashboard.components.basics import badge, card, empty, heading, link, mark, muted, when
from dashboard.components.controls import dropdown, field, parameter_switch
from dashboard.components.tables import Column, Row, page_number, pager, table
from dashboard.context import Context
from dashboard.page import Page
from store.alerts import AlertState, Backlog, Delivery, DeliveryState, Fired, Mute, Status

ALERTS_A_PAGE = 20
_SHOW = {"all": "All", "failed": "Failed to deliver"}
_LENGTHS = {"1 hour": text.HOUR_NS, "8 hours": 8 * text.HOUR_NS, "1 day": text.DAY_NS, "7 days": 7 * text.DAY_NS}
_MUTE_FIELDS = ("service", "environment", "task", "rule", "length", "note")


def _mute(
    context: Context,
    _at: Address,
    _choice: str,
    service: str | None,
    environment: str | None,
    task: str | None,
    rule: str | None,
    length: str | None,
    note: str | None,
) -> str:
    if length not in _LENGTHS:
        raise Refused("Choose how long the mute lasts.")
    until_ns = time.time_ns() + _LENGTHS[length]
    mute = context.store.alerts.add_mute(
        until_ns, service=service, environment=environment, task=task, rule=rule, note=note or ""
    )
    return f"Muted for {length}: {_covers(mute)}."


def _lift(context: Context, _at: Address, mute_id: str) -> str:
    context.store.alerts.lift_mute(mute_id, time.time_ns())
    return "Mute lifted."


MUTE = Action("add-mute", _mute, [(f"mute-{name}", "value") for name in _MUTE_FIELDS])
LIFT = Action("lift-mute", _lift)


def render(context: Context, at: Address) -> Page:
    regions = [
        heading("Alerts"),
        _destinations(context),
        _mutes(context.store.alerts.mutes(time.time_ns())),
        _fired(context, at),
        _mute_form(context, at),
    ]
    return Page("Alerts", regions)


def _destinations(context: Context) -> Component:
    backlogs = {backlog.destination: backlog for backlog in context.store.alerts.backlog()}
    items = [
        html.Li(html.Div([html.Strong(text.clip(name, 80)), _health(backlogs.get(name))], className="line spread"))
        for name in dict.fromkeys([*context.destinations, *backlogs])
    ]
    advice = "None is set, so alerts reach nobody. Start the server with --webhook URL, or add one to fanwatch.toml."
    return card("Destinations", html.Ul(items, className="rows") if items else muted(advice), width="half")


def _health(backlog: Backlog | None) -> Component:
    if backlog is None:
        return mark("delivered", "Nothing waiting")
    counts = {
        "given up": backlog.failed,
        "being retried": backlog.retrying,
        "queued": backlog.queued - backlog.retrying,
    }
    summary = ", ".join(f"{number:,} {what}" for what, number in counts.items() if number)
    return mark("failed" if backlog.failed else "retry" if backlog.retrying else "pending", summary)


def _covers(mute: Mute) -> str:
    scope = {"service": mute.service, "environment": mute.environment, "task": mute.task, "rule": mute.rule}
    return ", ".join(f"{name} {text.clip(value, 80)}" for name, value in scope.items() if value) or "every alert"


def _mutes(mutes: list[Mute]) -> Component:
    items = []
    for mute in mutes:
        until = " · ".join(filter(None, [f"Until {text.moment(mute.until_ns)}", text.clip(mute.note)]))
        about = html.Div([html.P(f"Muted: {_covers(mute)}"), html.Small(until)])
        items.append(html.Li(html.Div([about, LIFT.button("Lift", mute.id)], className="line spread")))
    return card(
        "Mutes",
        html.Ul(items, className="rows") if items else muted("Nothing is muted."),
        aside=html.A("New mute", href="#new-mute"),
        width="half",
    )


def _mute_form(context: Context, at: Address) -> Component:
    facets = context.store.runs.facets()
    choices = {
        "service": facets.services,
        "environment": facets.environments,
        "task": facets.tasks,
        "rule": context.alert_rules,
    }
    controls = [
        *(dropdown(f"mute-{name}", text.words(name), values, at.get(name), "Any") for name, values in choices.items()),
        dropdown("mute-length", "For", _LENGTHS.keys(), "1 hour", "Choose"),
        field(
            "Note",
            dcc.Input(
                "", id="mute-note", placeholder="Why", maxLength=1000, persistence=True, persistence_type="memory"
            ),
        ),
        MUTE.button("Mute", style="primary"),
    ]
    about = "Alerts that match every choice are recorded here but not sent, until the mute expires."
    return card("New mute", html.Div(controls, className="toolbar form"), about=about)


def _fired(context: Context, at: Address) -> Component:
    show, store = at.choice("show", _SHOW, "all"), context.store.alerts
    total = store.count(only_failed=show == "failed")
    page = page_number(at, "page", total, ALERTS_A_PAGE)
    alerts = store.recent(ALERTS_A_PAGE, (page - 1) * ALERTS_A_PAGE, only_failed=show == "failed")
    columns = [Column("State"), Column("Alert", "prose"), Column("Sent to", "deliveries"), Column("Fired"), Column("")]
    nothing = (
        empty("No failed deliveries", "Every alert that was routed has been sent or is on its way.")
        if show == "failed"
        else empty("No alerts yet", "A hidden gap, a broken cap or a stalled run fires one.")
    )
    return card(
        "Fired",
        table(columns, [_row(fired, at) for fired in alerts]) if alerts else nothing,
        pager(at, "page", page, total, ALERTS_A_PAGE),
        aside=parameter_switch(at, "show", _SHOW, show),
    )


def _row(fired: Fired, at: Address) -> Row:
    alert = fired.alert
    summary = text.clip(alert.summary) if alert.run_id is None else link(alert.summary, at.to_run(alert.run_id))
    about = [text.words(alert.severity), ", ".join(alert.rules), alert.service, alert.environment, alert.resolution]
    like_this = at.having(service=alert.service, environment=alert.environment, task=alert.task)
    state = badge(alert.severity, "Firing") if alert.state is AlertState.FIRING else badge(alert.state)
    return Row(
        [
            state,
            [summary, html.Small(text.clip(" · ".join(filter(None, about)), 500))],
            [_delivery(delivery) for delivery in fired.deliveries] or html.Small("No destination or route"),
            when(alert.fired_ns),
            link("Mute…", f"{like_this}#new-mute", "button"),
        ]
    )


def _delivery(delivery: Delivery) -> Component:
    tries = text.count(delivery.attempts, "attempt")
    status, word = {
        DeliveryState.SENT: ("delivered", "sent"),
        DeliveryState.MUTED: ("muted", "muted"),
        DeliveryState.FAILED: ("failed", f"given up after {tries}"),
        DeliveryState.QUEUED: ("retry", f"retrying after {tries}") if delivery.error else ("pending", "queued"),
    }[delivery.state]
    subject = "resolution " if delivery.status is Status.RESOLVED else ""
    has_cause = delivery.error and delivery.state is not DeliveryState.SENT
    cause = html.Small(text.clip(delivery.error or "")) if has_cause else None
    return html.Div([mark(status, f"{text.clip(delivery.destination, 60)}: {subject}{word}"), cause])
