"""Which runs a figure is about."""

from dataclasses import asdict, dataclass

from store.engine import Params

# A lead that planned slices and dispatched none is a fan-out too, and one with a gap.
IS_FANOUT = "(worker_count > 0 OR slices > 0)"


@dataclass(frozen=True)
class Scope:
    """Runs that started from `since_ns` and before `until_ns`. None sets no condition."""

    since_ns: int | None = None
    until_ns: int | None = None
    service: str | None = None
    environment: str | None = None
    task: str | None = None

    @property
    def params(self) -> Params:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def condition(self, start_column: str = "start_ns") -> str:
        """SQL over a table that has the run's service, environment, task and start."""
        conditions = {
            "since_ns": f"{start_column} >= $since_ns",
            "until_ns": f"{start_column} < $until_ns",
            "service": "service = $service",
            "environment": "environment = $environment",
            "task": "task = $task",
        }
        return " AND ".join(conditions[name] for name in self.params) or "1 = 1"
