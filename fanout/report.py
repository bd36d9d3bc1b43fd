"""What an audit says. These records are stored as JSON, so a new field needs a default.

Fields marked "content" may hold prompt, completion or tool text, and never leave in an alert. A span is referred
to as `TRACE_HEX:SPAN_HEX`.
"""

from decimal import Decimal
from enum import StrEnum

from msgspec import Struct

from fanout.money import ZERO

AUDIT_VERSION = 2


class Verdict(StrEnum):
    INCOMPLETE = "incomplete"
    RUNNING = "running"
    FAILED = "failed"
    HIDDEN_GAP = "hidden_gap"
    PARTIAL = "partial"
    SINGLE = "single"
    VERIFIED = "verified"
    UNVERIFIED = "unverified"
    AUDIT_ERROR = "audit_error"  # the audit itself raised; the spans are kept


class Outcome(StrEnum):
    """What the lead reported."""

    SUCCESS = "success"
    PARTIAL = "partial"
    FAILURE = "failure"
    PAUSED = "paused"  # it waits for a human, and has claimed nothing


class State(StrEnum):
    REFUSED = "refused"
    MERGED = "merged"
    DROPPED = "dropped"
    FAILED = "failed"
    UNREAD = "unread"
    RETURNED = "returned"
    WORKING = "working"
    PAUSED = "paused"


LOST_STATES = (State.REFUSED, State.UNREAD, State.DROPPED, State.FAILED)


class Answer(StrEnum):
    PASS = "pass"
    REFUSE = "refuse"
    RETRY = "retry"


class Severity(StrEnum):
    CRITICAL = "critical"
    ERROR = "error"
    WARNING = "warning"


class Rule(StrEnum):
    HIDDEN_REFUSAL = "hidden_refusal"
    HIDDEN_FAILURE = "hidden_failure"
    UNREAD_WORKER = "unread_worker"
    DROPPED_RESULT = "dropped_result"
    NEVER_RAN = "never_ran"
    COVERAGE_GAP = "coverage_gap"
    REFUSED_MERGED = "refused_merged"
    CAP_EXCEEDED = "cap_exceeded"
    WORK_AFTER_CAP = "work_after_cap"
    FRESH_COUNTER = "fresh_counter"
    TOOL_OUTSIDE_CONTRACT = "tool_outside_contract"
    CONTRACT_WIDENED = "contract_widened"
    POLICY_IGNORED = "policy_ignored"
    UNVERIFIED_MERGE = "unverified_merge"
    RETURN_INCOMPLETE = "return_incomplete"
    CONTRACT_INCOMPLETE = "contract_incomplete"
    EVIDENCE_INCOMPLETE = "evidence_incomplete"
    SLICES_OVERLAP = "slices_overlap"
    LIMIT_EXCEEDED = "limit_exceeded"
    UNFIT_FANOUT = "unfit_fanout"
    BAD_TAG = "bad_tag"

    @property
    def severity(self) -> Severity:
        return _SEVERITY.get(self, Severity.WARNING)


_SEVERITY = dict.fromkeys(
    [
        Rule.HIDDEN_REFUSAL,
        Rule.HIDDEN_FAILURE,
        Rule.UNREAD_WORKER,
        Rule.DROPPED_RESULT,
        Rule.NEVER_RAN,
        Rule.COVERAGE_GAP,
        Rule.REFUSED_MERGED,
    ],
    Severity.CRITICAL,
) | dict.fromkeys(
    [
        Rule.CAP_EXCEEDED,
        Rule.WORK_AFTER_CAP,
        Rule.FRESH_COUNTER,
        Rule.TOOL_OUTSIDE_CONTRACT,
        Rule.CONTRACT_WIDENED,
        Rule.POLICY_IGNORED,
    ],
    Severity.ERROR,
)


class CapKind(StrEnum):
    USD = "usd"
    TOKENS = "tokens"
    TURNS = "turns"
    TOOL_CALLS = "tool_calls"
    WORKERS = "workers"
    RETRIES = "retries"


class Record(Struct, omit_defaults=True, gc=False):
    """Records form trees, never cycles, so the garbage collector need not track them."""


class Spend(Record):
    input_tokens: int = 0  # includes cache reads and writes
    output_tokens: int = 0  # includes reasoning
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    usd: Decimal = ZERO  # "at least", where any call is unpriced
    turns: int = 0  # model calls
    tool_calls: int = 0
    unpriced_calls: int = 0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add(self, other: "Spend") -> None:
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.usd += other.usd
        self.turns += other.turns
        self.tool_calls += other.tool_calls
        self.unpriced_calls += other.unpriced_calls


class Contract(Record):
    id: str | None = None
    objective: str | None = None  # content
    returns: list[str] | None = None
    tools: list[str] | None = None
    boundary: list[str] | None = None
    optional: bool = False


class Vote(Record):
    answer: Answer
    span: str
    at_ns: int
    voter: str | None = None
    reason: str | None = None  # content
    confidence: float | None = None
    subject: str | None = None  # a vote on one item neither passes nor refuses the worker


class Worker(Record, kw_only=True):
    id: str
    name: str  # the agent's name, which siblings may share
    label: str  # what to call it in a sentence: its contract id, else its name, numbered where siblings share it
    state: State
    basis: str  # what the state rests on, as a sentence
    depth: int
    start_ns: int
    end_ns: int
    spans: list[str]  # its top spans: all its work lies under them. A top span may not have arrived
    spend: Spend  # its own, without its subtree
    models: dict[str, Spend] = {}  # its own, by model
    parent_id: str | None = None  # None under the lead
    phase: str | None = None
    attempt: int = 1  # at its slice
    inferred: bool = False  # found from a framework's spans, not from tags
    task: str | None = None  # content: the start of what it was asked, where captured
    error: str | None = None  # content
    contract: Contract | None = None
    gate_answer: Answer | None = None
    votes: list[Vote] = []
    merged: bool | None = None  # None where the run records no merges
    returned: list[str] | None = None
    covered: list[str] | None = None  # None: its whole boundary
    result_bytes: int | None = None
    cap_id: str | None = None
    waste: State | None = None  # why its spend reached no answer: its own lost state, or an ancestor's
    after_cap: bool = False  # it, or one of its calls, started after a cap broke


class Slice(Record):
    label: str
    workers: list[str]  # its attempts in order; none where it was planned and never ran
    parent_id: str | None = None
    counts: bool = True  # it is on the way to the answer
    missing: bool = False
    disclosed: bool = False
    verified: bool = False  # passed by the gate and merged


class Coverage(StrEnum):
    COVERED = "covered"
    TWICE = "twice"
    DISCLOSED = "disclosed"
    MISSED = "missed"
    PENDING = "pending"  # its worker is still at work


class Finding(Record):
    rule: Rule
    message: str
    workers: list[str] = []
    spans: list[str] = []

    @property
    def severity(self) -> Severity:
        return self.rule.severity


class Cap(Record):
    """One cap that is set, and who used it."""

    kind: CapKind
    limit: Decimal
    lead: Decimal = ZERO
    gates: Decimal = ZERO
    workers: Decimal = ZERO
    broke_at_ns: int | None = None
    is_default: bool = False  # from the settings, not from a span

    @property
    def used(self) -> Decimal:
        return self.lead + self.gates + self.workers


class Limit(Record):
    name: str  # concurrency, width, depth or result_bytes
    limit: int
    reached: int


class Run(Record, kw_only=True):
    run_id: str
    verdict: Verdict
    summary: str  # the verdict as one plain sentence
    name: str
    task: str
    service: str
    environment: str
    start_ns: int
    end_ns: int
    trace_ids: list[str]
    span_count: int
    spend: Spend  # lead + gates + workers, exactly
    lead_spend: Spend
    gate_spend: Spend
    audit_version: int
    prices_version: str
    outcome: Outcome | None = None  # None until the lead has reported
    awaits_approval: bool = False  # also while the lead's span is still open
    lead_span: str | None = None
    answer: str | None = None  # content: the start of the lead's answer, where captured
    missing_slices: int = 0
    findings: list[Finding] = []  # gravest first
    workers: list[Worker] = []  # parents before children, siblings in order of start
    slices: list[Slice] = []
    models: dict[str, Spend] = {}
    unpriced_models: list[str] = []
    waste: dict[State, Spend] = {}  # spend on results never merged, by cause
    after_cap: Spend | None = None  # calls that started after a cap broke; they may be waste too
    caps: list[Cap] = []
    cap_id: str | None = None
    limits: list[Limit] = []
    fit: dict[str, bool] = {}
    on_error: str | None = None
    plan: list[str] = []
    disclosed: list[str] = []
    records_merges: bool = False
    review_minutes: Decimal = ZERO  # from tags alone
    curve: list[tuple[int, int, Decimal]] = []  # (ms since the start, tokens so far, dollars so far), thinned
    dialects: list[str] = []

    @property
    def claimed_success(self) -> bool:
        return self.outcome is Outcome.SUCCESS and self.verdict is not Verdict.RUNNING


class Link(Struct, frozen=True, gc=False):
    """A key under which a trace may join others in one run: a run id or a session. See `fanout.joins`."""

    key: str
    trace_id: str
    start_ns: int
    end_ns: int
    leads: bool


class Trace(Record):
    """What a trace held, whether or not it is part of a run."""

    trace_id: str
    span_count: int
    start_ns: int
    end_ns: int
    service: str
    dialects: list[str]


class Audit(Record):
    """The audit of some whole traces."""

    runs: list[Run]
    traces: list[Trace]
    links: list[Link]
