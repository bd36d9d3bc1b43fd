"""Model and tool calls that the user's code makes, as spans in the GenAI conventions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self, cast

from opentelemetry import context, trace
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind

from fanwatch_sdk.cap import Amounts, Dollars, dollars, whole
from fanwatch_sdk.errors import FanoutError, describe
from fanwatch_sdk.spans import SCOPE, TURN, ActiveSpan, Tags, tags_of
from fanwatch_sdk.turn import Turn
from fanwatch_sdk.usage import TOKEN_ATTRIBUTES, Usage

if TYPE_CHECKING:
    from fanwatch_sdk.scope import Scope


class ModelCall:
    """Made by `model_call`. A plain `with` serves asyncio too: entering never waits."""

    def __init__(self, scope: Scope, model: str, provider: str | None, reserve: Amounts) -> None:
        self._scope = scope
        self._model = model
        self._provider = provider
        self._reserve = reserve
        self._usage: Usage | None = None
        self._is_open = False

    def report(
        self,
        input_tokens: int,
        output_tokens: int,
        *,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        usd: Dollars | None = None,
    ) -> None:
        """State the call's whole usage. Input includes the cache, and output includes reasoning."""
        if not self._is_open:
            raise FanoutError("Call `report` inside the `with` block of its model call.")
        counts = (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens)
        tokens = {name: whole(count, name) for name, count in zip(TOKEN_ATTRIBUTES, counts, strict=True)}
        self._usage = Usage(self._model, self._provider, tokens, None if usd is None else dollars(usd, "usd"))

    def __enter__(self) -> Self:
        around = self._scope.inner_context()
        self._turn = Turn(self._scope, enclosing_turn(self._scope, around), self._reserve)
        self._turn.admit()
        tags = {"operation.name": "chat", "request.model": self._model, "provider.name": self._provider}
        self._active = _start(
            self._scope,
            f"chat {self._model}",
            SpanKind.CLIENT,
            tags_of("gen_ai.", tags),
            context.set_value(TURN, self._turn, around),
            self._turn.started_ns,
        )
        self._is_open = True
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._is_open = False
        tags = {}
        if usage := self._usage:
            tags = tags_of("fanout.", {"cost.usd": usage.stated_usd})
            tags |= {TOKEN_ATTRIBUTES[name][0]: count for name, count in usage.tokens.items()}
        ended_ns = self._turn.end(usage, describe(error) if error else None, owes_usage=error is None)
        self._active.end(tags, error, ended_ns)


class ToolCall:
    """Made by `tool_call`."""

    def __init__(self, scope: Scope, name: str, usd: Dollars | None) -> None:
        self._scope = scope
        self._name = name
        self._usd = None if usd is None else dollars(usd, "usd")

    def __enter__(self) -> None:
        around = self._scope.inner_context()
        at_ns = admit_tool(self._scope, self._name, {"usd": self._usd} if self._usd else {}, around)
        tags = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": self._name, "fanout.cost.usd": self._usd}
        name = f"execute_tool {self._name}"
        self._active = _start(self._scope, name, SpanKind.INTERNAL, tags_of("", tags), around, at_ns)

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self._active.end({}, error)


def admit_tool(scope: Scope, name: str, price: Amounts, under: Context | None) -> int:
    """Raise unless the tool may run. Directly inside a span of the same tool, it is that call again."""
    scope.check_tool(name)
    is_repeat = getattr(trace.get_current_span(under), "attributes", {}).get("gen_ai.tool.name") == name
    return scope.draw({"tool_calls": 0 if is_repeat else 1, **price}, {}, needs=price.keys())


def enclosing_turn(scope: Scope, under: Context | None) -> Turn | None:
    span_id = trace.get_current_span(under).get_span_context().span_id
    return scope.framework_turns.get(span_id) or cast("Turn | None", context.get_value(TURN, under))


def _start(scope: Scope, name: str, kind: SpanKind, tags: Tags, around: Context, at_ns: int) -> ActiveSpan:
    # Started outside the scope, so that the counting of framework spans does not take it for another call.
    outside = context.set_value(SCOPE, None, around)
    return ActiveSpan(scope.shared.tracer.start_span(name, outside, kind, tags, start_time=at_ns), around)
