"""What the parts find, and the lines that show it.

A remote shell may return only the last 12,000 characters of a run, so the lines are terse.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

Status = Literal["passed", "FAILED", "UNFINISHED", "absent", "met", "MISSED", "measured", "ran"]
TROUBLES: list[Status] = ["FAILED", "UNFINISHED", "MISSED"]


@dataclass
class Result:
    name: str
    status: Status
    summary: str = ""
    data: dict[str, Any] = field(default_factory=dict)


def from_figures(row: dict[str, Any], on_hardware: bool) -> Result:
    """Judges a line of benches/gpu. The test driver's times mean nothing, so none is kept."""
    name = row["name"] + (f" / {row['against']}" if "against" in row else "")
    result = _compared(name, row) if "theirs" in row else _alone(name, row)
    return result if on_hardware else Result(name, "ran", "no hardware figure")


def _alone(name: str, row: dict[str, Any]) -> Result:
    value, unit = (row["ours"]["median"], "us") if "ours" in row else (row["value"], row["unit"])
    return Result(name, "measured", f"{value:.2f} {unit}", row)


def _compared(name: str, row: dict[str, Any]) -> Result:
    ours, theirs, goal = row["ours"]["median"], row["theirs"]["median"], row.get("goal") or {}
    status: Status
    if "at_most" in goal:
        ratio = ours / theirs
        status = "met" if ratio <= goal["at_most"] else "MISSED"
        verdict = f"{ratio:.3f}x time (<={goal['at_most']})"
    else:
        ratio = theirs / ours
        status, verdict = "measured", f"{ratio:.3f}x speed"
        if goal:
            status = "met" if ratio >= goal["at_least"] else "MISSED"
            verdict += f" (>={goal['at_least']})"
    if rate := row.get("rate"):
        ours, theirs = (rate["amount"] * 1e6 / time for time in (ours, theirs))
    figures = f"{_short(ours)}/{_short(theirs)} {rate['unit'] if rate else 'us'}"
    return Result(name, status, f"{figures}, {verdict}", {**row, "ratio": ratio})


def _short(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.2f}"


def rows(results: list[Result]) -> list[str]:
    """A line for each. One that only has another peer than the last names just that peer."""
    lines, last_subject = [], None
    for result in results:
        subject, slash, peer = result.name.partition(" / ")
        name = f"/ {peer}" if slash and subject == last_subject else result.name
        lines.append(f" {result.status:<8} {name}: {result.summary}".rstrip(": "))
        last_subject = subject
    return lines


def totals(parts: dict[str, list[Result]]) -> list[str]:
    """Counts each status, and names the parts in trouble, whose rows may have scrolled away."""
    counts = Counter(result.status for results in parts.values() for result in results)
    lines = [", ".join(f"{count} {status}" for status, count in counts.items())]
    for status in TROUBLES:
        names = [name for name, found in parts.items() if any(it.status == status for it in found)]
        if names:
            lines.append(f"{status} in: {' '.join(names)}")
    return lines


def exit_status(results: list[Result]) -> int:
    statuses = {result.status for result in results}
    return 1 if statuses & {"FAILED", "UNFINISHED"} else 3 if "MISSED" in statuses else 0
