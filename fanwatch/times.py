"""Durations and moments as people type them."""

import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])")
_LATEST_NS = 2**63 - 1


def parse_duration(text: str) -> float | None:
    """The seconds in `90s`, `15m`, `2h`, `30d` or `1w`; None for any other text."""
    match = _DURATION.fullmatch(text.strip())
    return float(match[1]) * _UNIT_SECONDS[match[2]] if match else None


def parse_moment(text: str) -> int:
    """Nanoseconds since 1970 of an ISO 8601 date or time (UTC unless it says otherwise), or of a duration ago."""
    try:
        if (seconds := parse_duration(text)) is not None:
            return to_ns(datetime.now(UTC) - timedelta(seconds=seconds))
        # In a URL that was not escaped, the plus of an offset arrives as a space.
        return to_ns(datetime.fromisoformat(re.sub(r"(?<=:\d\d)(\.\d+)? (?=\d\d:?\d\d$)", r"\1+", text.strip())))
    except (ValueError, OverflowError):
        raise ValueError(
            f"{text[:50]!r} is no time: write 2027-01-31, 2027-01-31T09:00:00Z, or an age such as 24h or 7d"
        ) from None


def to_ns(moment: datetime) -> int:
    """Clamped to the times that a span can have."""
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return min(max(since_epoch // timedelta(microseconds=1) * 1000, 0), _LATEST_NS)


def from_ns(at_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=at_ns // 1000)
