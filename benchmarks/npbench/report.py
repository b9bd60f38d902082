"""A line for each program, and geometric means of the peers' times over ours."""

import statistics
from collections.abc import Iterator

from benchmarks.cli import format_seconds
from benchmarks.npbench.sides import OURS, PEERS
from benchmarks.scheduling import Outcome

Results = dict[str, dict[str, Outcome]]  # By program, then by side.


def format_line(name: str, cells: list[str]) -> str:
    return f"{name:<25}" + "".join(f"{cell:>13}" for cell in cells)


def describe(name: str, outcomes: dict[str, Outcome], sides: list[str]) -> str:
    """Return the program's line, with a note under it for each side that went amiss."""
    lines = [format_line(name, [_cell(outcomes[side]) for side in sides])]
    for side, outcome in outcomes.items():
        why = outcome.get("error") or outcome.get("wrong") or outcome.get("refused")
        if why and ("limit" not in outcome or side not in sides):
            lines.append(f"    {side}: {' '.join(why.split())[:160]}")
    return "\n".join(lines)


def summarise(results: Results, sides: list[str]) -> Iterator[str]:
    """Yield a geometric mean for each pair of sides, over the programs that the peer finishes."""
    for peer in (side for side in sides if side in PEERS):
        for ours in (side for side in sides if side in OURS):
            ratios, late, failed = [], [], []
            for name, outcomes in results.items():
                if not (theirs := _seconds(outcomes[peer])):
                    continue
                outcome = outcomes[ours]
                if "refused" in outcome:
                    outcome = outcomes["clarray"]
                if "limit" in outcome:
                    late.append(name)
                if seconds := _seconds(outcome) or outcome.get("limit"):
                    ratios.append(theirs / seconds)
                else:
                    failed.append(name)
            if ratios:
                mean = f"{'at most ' if late else ''}{statistics.geometric_mean(ratios):.3g}"
                yield f"{peer} over {ours}: {mean} on {len(ratios)} programs"
            if late:
                yield f"    counted at the time limit: {', '.join(late)}"
            if failed:
                yield f"    left out, as {ours} has no right answer: {', '.join(failed)}"


def _seconds(outcome: Outcome) -> float | None:
    return None if "wrong" in outcome else outcome.get("seconds")


def _cell(outcome: Outcome) -> str:
    if "limit" in outcome:
        return outcome["error"]
    for key, word in (("error", "FAILED"), ("wrong", "WRONG"), ("refused", "eager")):
        if key in outcome:
            return word
    text = format_seconds(outcome["seconds"]) if "seconds" in outcome else "ran"
    return text + ("?" if outcome.get("unchecked") else "")
