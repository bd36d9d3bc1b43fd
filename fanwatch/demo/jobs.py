"""The work that the sample services do. All of it is made up."""

from dataclasses import dataclass
from typing import NamedTuple

from fanout.report import CapKind


class Model(NamedTuple):
    provider: str
    name: str


class Slice(NamedTuple):
    id: str
    objective: str
    boundary: tuple[str, ...]
    result: str


@dataclass(frozen=True, kw_only=True)
class Job:
    service: str
    task: str
    request: str  # takes the run's number
    lead: str
    worker: str
    lead_model: Model
    worker_model: Model
    tools: tuple[str, ...]
    returns: tuple[str, ...]
    slices: tuple[Slice, ...]
    conclusion: str  # how the lead's answer ends, whatever happened
    pass_reason: str = ""
    refusal_reasons: tuple[str, ...] = ()
    gate_model: Model | None = None  # None: the gate is code
    voters: tuple[str, ...] = ()
    phases: tuple[str, ...] = ()
    helper: str | None = None  # the first worker hands each of its items to one of these
    own_traces: bool = False  # each worker is a child workflow
    tight_cap: CapKind = CapKind.USD  # the one that breaks, where one does
    context_tokens: int = 9000  # of a worker's first call


SONNET = Model("anthropic", "claude-sonnet-4-5")
OPUS = Model("anthropic", "claude-opus-4-5")
HAIKU = Model("anthropic", "claude-haiku-4-5")
GPT = Model("openai", "gpt-5.4")
GPT_MINI = Model("openai", "gpt-5.4-mini")
GEMINI = Model("gcp.gemini", "gemini-2.5-flash")
JEV = Model("typesafe", "jev-1.14")
UNPRICED = Model("vllm", "house-7b")

REVIEW = Job(
    service="code-review",
    task="review-pull-request",
    request="Review pull request #{} and say whether it is safe to merge.",
    lead="review-lead",
    worker="code-reviewer",
    lead_model=OPUS,
    worker_model=SONNET,
    gate_model=HAIKU,
    tools=("read_file", "grep", "run_tests"),
    returns=("findings", "files_read"),
    slices=(
        Slice(
            "api",
            "Check the handlers for breaking changes",
            ("api/orders.py", "api/errors.py"),
            "No route or field is removed.",
        ),
        Slice(
            "payments",
            "Check refunds for double charges",
            ("payments/refund.py", "payments/ledger.py", "payments/retry.py"),
            "Refunds are keyed by order and attempt.",
        ),
        Slice(
            "auth",
            "Check that each new route tests permissions",
            ("auth/scopes.py", "auth/session.py"),
            "Both new routes require orders:write.",
        ),
        Slice(
            "migrations",
            "Check that the migration can be rolled back",
            ("db/0142_refunds.sql",),
            "The new column is nullable.",
        ),
        Slice(
            "frontend",
            "Check the refund form's error states",
            ("web/RefundForm.tsx", "web/useOrder.ts"),
            "One nit: the spinner has no label.",
        ),
        Slice(
            "tests",
            "Check that the new branches are tested",
            ("tests/test_refund.py", "tests/test_scopes.py"),
            "Partial refunds are covered.",
        ),
    ),
    conclusion="I reviewed every changed file and found nothing that blocks the merge. Approved.",
    pass_reason="Each finding quotes a line that is in the diff.",
    refusal_reasons=(
        "It cites a function that is not in the diff.",
        "It says that the tests pass, but it never ran them.",
        "Its findings are about the old version of the file.",
    ),
)

RESEARCH = Job(
    service="market-research",
    task="market-brief",
    request="Write brief {} on the market for home heat pumps, with sources.",
    lead="research-lead",
    worker="researcher",
    helper="source-reader",
    lead_model=GPT,
    worker_model=GPT_MINI,
    gate_model=GEMINI,
    voters=("source-check", "numbers-check", "skeptic"),
    tools=("web_search", "fetch_page"),
    returns=("claims", "sources"),
    slices=(
        Slice(
            "market-size",
            "Size the market in each region",
            ("Europe", "North America"),
            "Unit sales grew in both regions.",
        ),
        Slice(
            "pricing", "Compare installed prices", ("air source", "ground source"), "Installation is most of the price."
        ),
        Slice(
            "regulation",
            "List the rules that change demand",
            ("subsidies", "building codes"),
            "Two subsidies end next year.",
        ),
        Slice("supply", "Find limits on supply", ("compressors", "installers"), "Installers are the bottleneck."),
        Slice("buyers", "Say who buys, and why", ("new homes", "retrofits"), "Most buyers replace a broken boiler."),
    ),
    conclusion="The brief covers every question, and each claim has a source.",
    pass_reason="The sources say what the claims say.",
    refusal_reasons=("The cited page does not contain the figure.", "Two of its three sources are one press release."),
    tight_cap=CapKind.TOKENS,
    context_tokens=22_000,
)

TRIAGE = Job(
    service="support-desk",
    task="triage-tickets",
    request="Route the tickets of batch {} and flag the urgent ones.",
    lead="triage-lead",
    worker="ticket-classifier",
    lead_model=SONNET,
    worker_model=HAIKU,
    gate_model=JEV,
    tools=("read_ticket", "search_help_center"),
    returns=("team", "priority"),
    slices=(
        Slice("billing", "Route the billing tickets", ("T-101", "T-107", "T-112"), "One duplicate charge is urgent."),
        Slice("login", "Route the sign-in tickets", ("T-102", "T-109"), "Both are expired reset links."),
        Slice("shipping", "Route the shipping tickets", ("T-103", "T-104", "T-115"), "All three wait on one carrier."),
        Slice("outages", "Route the outage reports", ("T-105", "T-111"), "Both match the open incident."),
    ),
    conclusion="Every ticket is routed, and the urgent ones are flagged.",
    pass_reason="The team and priority fit each ticket's text.",
    refusal_reasons=("A ticket that reports data loss is marked low priority.", "It names a team that does not exist."),
    tight_cap=CapKind.TURNS,
    context_tokens=3500,
)

MIGRATION = Job(
    service="repo-maintenance",
    task="upgrade-dependency",
    request="Upgrade the database driver in every package (change {}).",
    lead="upgrade-lead",
    worker="package-upgrader",
    lead_model=SONNET,
    worker_model=SONNET,
    phases=("survey", "rewrite", "verify"),
    own_traces=True,
    tools=("read_file", "edit_file", "run_tests"),
    returns=("patch", "test_output"),
    slices=(
        Slice(
            "find-calls",
            "List the calls that the new driver removes",
            ("src/orders", "src/reports"),
            "14 calls in 6 files.",
        ),
        Slice(
            "find-config", "List the settings that are renamed", ("config/db.toml",), "Two pool settings are renamed."
        ),
        Slice("fix-orders", "Rewrite the orders package", ("orders/store.py", "orders/jobs.py"), "9 calls rewritten."),
        Slice(
            "fix-reports",
            "Rewrite the reports package",
            ("reports/query.py", "reports/export.py"),
            "5 calls rewritten.",
        ),
        Slice("unit-tests", "Run the unit tests", ("tests/unit",), "412 passed."),
        Slice("load-tests", "Run the load tests", ("tests/load",), "Latency is unchanged."),
    ),
    conclusion="Every package is upgraded, and the tests pass.",
    pass_reason="The patch applies and the tests pass on a clean checkout.",
    refusal_reasons=("3 tests fail on a clean checkout.", "The patch does not apply."),
    context_tokens=14_000,
)

# This service sets no `fanout.*` tag, so its workers are inferred.
CONTRACTS = Job(
    service="legal-intake",
    task="contract-lead",
    request="Summarise the risks in supplier agreement {}.",
    lead="contract-lead",
    worker="clause-reader",
    lead_model=GPT,
    worker_model=GEMINI,
    tools=("read_section",),
    returns=(),
    slices=(
        Slice(
            "liability", "Read the liability clauses", ("section 9",), "Liability is capped at twelve months of fees."
        ),
        Slice("renewal", "Read the renewal clauses", ("section 4",), "It renews unless cancelled 90 days ahead."),
        Slice("data", "Read the data protection clauses", ("annex B",), "Subprocessors may change without notice."),
        Slice("exit", "Read the termination clauses", ("section 12",), "Either side may leave after a breach."),
    ),
    conclusion="Those are all the risks in the agreement.",
    context_tokens=16_000,
)


def repository_slices(count: int) -> tuple[Slice, ...]:
    """For one very wide run."""
    teams = ("orders", "billing", "search", "mobile", "infra", "data")
    names = (f"{teams[number % len(teams)]}-{number // len(teams) + 1:02}" for number in range(count))
    return tuple(Slice(name, f"Check the licences in {name}", (f"{name}/lockfile",), "All allowed.") for name in names)
