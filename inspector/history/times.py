"""The times that checkpoints hold."""

from datetime import UTC, datetime


def parse_time(time: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(time or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_between(earlier: str | None, later: str | None) -> float | None:
    start, end = parse_time(earlier), parse_time(later)
    return (end - start).total_seconds() if start and end else None
