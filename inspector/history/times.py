"""The times that checkpoints hold."""

import re
from datetime import UTC, datetime, timedelta


def parse_time(time: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(time or "")
    except ValueError:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def time_in(id: str) -> str:
    """Return the time at which a checkpoint's id was made.

    A checkpoint's id is a version 6 UUID: tenths of microseconds since 1582, then chance.
    """
    if not re.match(r"[0-9a-f]{8}-[0-9a-f]{4}-6[0-9a-f]{3}-", id):
        return ""
    ticks = int(id[:8] + id[9:13] + id[15:18], 16)
    return (datetime(1582, 10, 15, tzinfo=UTC) + timedelta(microseconds=ticks // 10)).isoformat()


def is_before(time: str | None, moment: datetime) -> bool:
    """Whether a time is before a moment. False for one that cannot be read."""
    parsed = parse_time(time)
    return parsed is not None and parsed < moment


def seconds_between(earlier: str | None, later: str | None) -> float | None:
    start, end = parse_time(earlier), parse_time(later)
    return (end - start).total_seconds() if start and end else None
