"""The SDK's use of the OpenTelemetry API."""

from collections.abc import Mapping
from decimal import Decimal

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.util.types import AttributeValue

from fanwatch_sdk.errors import describe

TRACER_NAME = "fanwatch_sdk"

# These travel in the OpenTelemetry context, so whatever carries a span to a thread or task carries them too.
SCOPE = context.create_key("fanwatch-scope")
TURN = context.create_key("fanwatch-turn")

Tags = Mapping[str, AttributeValue]


def tags_of(prefix: str, values: Mapping[str, AttributeValue | Decimal | None]) -> dict[str, AttributeValue]:
    return {
        prefix + name: float(value) if isinstance(value, Decimal) else value
        for name, value in values.items()
        if value is not None
    }


class ActiveSpan:
    """A span that is current from now until its end."""

    def __init__(self, span: trace.Span, around: Context) -> None:
        self.span = span
        self.has_ended = False
        self._token = context.attach(trace.set_span_in_context(span, around))

    def end(self, tags: Tags, error: BaseException | None, at_ns: int | None = None) -> None:
        self.has_ended = True
        context.detach(self._token)
        if tags:
            self.span.set_attributes(tags)
        if error:
            self.span.record_exception(error)
            self.span.set_status(trace.StatusCode.ERROR, describe(error))
        self.span.end(at_ns)
