"""The `fanout.*` tags, and how their values are read: as people write them, and never guessed."""

import ast
from collections.abc import Callable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, TypedDict, TypeVar

import msgspec

from fanout.money import dollars
from fanout.report import Answer, Outcome

T = TypeVar("T")

PREFIX = "fanout."
LARGEST_NUMBER = 10**15  # keeps sums inside 64 bits


class Tags(TypedDict, total=False):
    run_id: str
    role: str
    marker: str
    task: str
    outcome: Outcome
    plan: list[str]
    workers_count: int
    disclosed: list[str]
    fit_independent: bool
    fit_discovered: bool
    fit_exceeds_window: bool
    fit_provable: bool
    on_error: str
    cap_id: str
    cap_usd: Decimal
    cap_tokens: int
    cap_turns: int
    cap_tool_calls: int
    cap_workers: int
    cap_retries: int
    limit_concurrency: int
    limit_width: int
    limit_depth: int
    limit_result_bytes: int
    review_minutes: Decimal
    worker_id: str
    worker_parent_id: str
    depth: int
    phase: str
    contract_id: str
    contract_objective: str
    contract_returns: list[str]
    contract_tools: list[str]
    contract_boundary: list[str]
    contract_optional: bool
    returned: list[str]
    covered: list[str]
    result_bytes: int
    gate_answer: Answer
    gate_reason: str
    gate_confidence: float
    gate_voter: str
    gate_subject: str
    merged: bool
    merge_workers: list[str]
    cost_usd: Decimal
    unreadable: list[tuple[str, str]]  # (attribute, what it should have been)


def text(value: object) -> str | None:
    """Blank text is no value, and no fault."""
    if type(value) is str:
        return value.strip() or None
    if type(value) in (int, float):
        return str(value)
    raise ValueError("text")


def number(value: object) -> Decimal:
    try:
        if type(value) in (int, float, str) and 0 <= (exact := Decimal(str(value))) <= LARGEST_NUMBER:
            return dollars(exact)
    except InvalidOperation:
        pass
    raise ValueError("a number, zero or more")


def count(value: object) -> int:
    if type(value) is int and 0 <= value <= LARGEST_NUMBER:
        return value
    if (exact := number(value)) != int(exact):
        raise ValueError("a whole number")
    return int(exact)


def _share(value: object) -> float:
    if (exact := number(value)) > 1:
        raise ValueError("a number from 0 to 1")
    return float(exact)


def _items(value: object) -> list[str]:
    if type(value) is str:
        value = _structure(value) if value.lstrip().startswith(("[", "{")) else value.split(",")
    if type(value) is int:
        value = [value]
    if type(value) is not list:
        raise ValueError("a list")
    try:
        return list(filter(None, map(text, value)))
    except ValueError:
        raise ValueError("a list of names") from None


def _structure(written: str) -> object:
    """JSON, or the `str()` of a Python list or dict. None where it is neither."""
    try:
        return msgspec.json.decode(written)
    except (msgspec.DecodeError, RecursionError):
        try:
            return ast.literal_eval(written.strip())
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return None


def _one_of(meanings: Mapping[T, str]) -> Callable[[object], T]:
    """Each meaning comes with its spellings, the usual one first."""
    by_word = {word: meaning for meaning, words in meanings.items() for word in words.split()}
    expected = " or ".join(words.split()[0] for words in meanings.values())

    def read(value: object) -> T:
        try:
            return by_word[str(value).strip().lower()]
        except KeyError:
            raise ValueError(expected) from None

    return read


def _word(*words: str) -> Callable[[object], str]:
    return _one_of({word: word for word in words})


_flag = _one_of({True: "true 1 1.0 yes", False: "false 0 0.0 no"})

READERS: dict[str, Callable[[object], object]] = {
    "run.id": text,
    "role": _word("lead", "worker", "gate", "merge"),
    "marker": _word("start"),
    "task": text,
    "outcome": _one_of(
        {
            Outcome.SUCCESS: "success succeeded ok",
            Outcome.PARTIAL: "partial",
            Outcome.FAILURE: "failure failed fail error",
            Outcome.PAUSED: "paused",
        }
    ),
    "plan": _items,
    "workers.count": count,
    "disclosed": _items,
    **{f"fit.{name}": _flag for name in ("independent", "discovered", "exceeds_window", "provable")},
    "on_error": _word("fail", "continue", "collect"),
    "cap.id": text,
    "cap.usd": number,
    **{f"cap.{name}": count for name in ("tokens", "turns", "tool_calls", "workers", "retries")},
    **{f"limit.{name}": count for name in ("concurrency", "width", "depth", "result_bytes")},
    "review.minutes": number,
    "worker.id": text,
    "worker.parent_id": text,
    "depth": count,
    "phase": text,
    "contract.id": text,
    "contract.objective": text,
    "contract.returns": _items,
    "contract.tools": _items,
    "contract.boundary": _items,
    "contract.optional": _flag,
    "returned": _items,
    "covered": _items,
    "result.bytes": count,
    "gate.answer": _one_of(
        {
            Answer.PASS: "pass passed accept accepted approve approved",
            Answer.REFUSE: "refuse refused reject rejected fail failed",
            Answer.RETRY: "retry",
        }
    ),
    "gate.reason": text,
    "gate.confidence": _share,
    "gate.voter": text,
    "gate.subject": text,
    "merged": _flag,
    "merge.workers": _items,
    "cost.usd": number,
}
WHOLE_CONTRACT = "fanout.contract"
_FIELDS = {PREFIX + name: (name.replace(".", "_"), read) for name, read in READERS.items()}
TAG_NAMES = frozenset([*_FIELDS, WHOLE_CONTRACT])


def read_tags(attributes: Mapping[str, Any], names: list[str]) -> Tags:
    """The tags `names` of `attributes`. A value that makes no sense is absent, and listed under `unreadable`."""
    tags: Any = {}
    for name in names:
        value = attributes[name]
        try:
            if name == WHOLE_CONTRACT:
                whole = _contract_tags(value)
                tags = {**whole, **tags}
            elif value is not None:
                field, read = _FIELDS[name]
                if (meaning := read(value)) is not None:
                    tags[field] = meaning
        except ValueError as expected:
            tags.setdefault("unreadable", []).append((name, str(expected)))
    return tags  # type: ignore[no-any-return]


def _contract_tags(value: object) -> Tags:
    if type(value) is str:
        value = _structure(value) if value.lstrip().startswith("{") else {"objective": value}
    if type(value) is not dict:
        raise ValueError("a JSON object or plain text")
    fields = {f"{WHOLE_CONTRACT}.{str(key).strip().lower()}": item for key, item in value.items()}
    return read_tags(fields, [name for name in fields if name in _FIELDS])


def names_lead(tags: Tags) -> bool:
    return tags["role"] == "lead" if "role" in tags else tags.get("depth") == 0


def names_gate(tags: Tags) -> bool:
    return tags["role"] == "gate" if "role" in tags else "gate_voter" in tags or "gate_subject" in tags


def names_worker(tags: Tags) -> bool:
    if "role" in tags:
        return tags["role"] == "worker"
    if tags.get("depth") == 0 or names_gate(tags):
        return False
    return "worker_id" in tags or "depth" in tags or "contract_id" in tags or "worker_parent_id" in tags
