"""A person's word on a gap: confirmed or a false alarm, and the time that it took."""

from decimal import Decimal, InvalidOperation

from dash import dcc, html
from dash.development.base_component import Component

from dashboard import text
from dashboard.actions import Action, Refused
from dashboard.address import Address
from dashboard.components.basics import badge, card
from dashboard.components.controls import field
from dashboard.context import Context
from dashboard.run_view import RunView
from fanout.report import Verdict
from store.reviews import BadReview, Review, ReviewStatus

_REMOVE = "remove"


def _save(context: Context, at: Address, choice: str, note: str | None, minutes: str | None) -> str:
    run_id = at.run_id or ""
    if choice == _REMOVE:
        context.store.reviews.remove(run_id)
        return "Review removed."
    try:
        context.store.reviews.save(run_id, ReviewStatus(choice), note or "", Decimal((minutes or "").strip() or 0))
    except InvalidOperation:
        raise Refused("Write the minutes as a number, such as 15.") from None
    except BadReview as error:
        raise Refused(str(error)) from None
    return "Review saved."


SAVE = Action("save-review", _save, [("review-note", "value"), ("review-minutes", "value")])


def form(view: RunView, saved: Review | None, hourly_rate: Decimal) -> Component | None:
    if saved is None and view.run.verdict is not Verdict.HIDDEN_GAP:
        return None
    note = dcc.Input(saved.note if saved else "", id="review-note", placeholder="What you found", autoComplete="off")
    minutes = dcc.Input(f"{saved.minutes.normalize():f}" if saved else "", id="review-minutes", inputMode="numeric")
    controls = [
        field("Note", note),
        field("Minutes spent", minutes, "short"),
        SAVE.button("Confirm gap", ReviewStatus.CONFIRMED, "primary"),
        SAVE.button("False alarm", ReviewStatus.FALSE_ALARM),
        SAVE.button("Remove review", _REMOVE) if saved else None,
    ]
    rate = (
        f"Minutes enter the cost at {text.dollars(hourly_rate)} an hour."
        if hourly_rate
        else "Set review_hourly_rate to count the minutes as cost."
    )
    return card(
        "Review",
        html.Div(controls, className="toolbar form"),
        about=f"A false alarm resolves the run's alert. {rate}",
        aside=html.Div([badge(saved.status), html.Small(text.moment(saved.saved_ns))], className="line")
        if saved
        else None,
    )
