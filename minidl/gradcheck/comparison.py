"""The check itself: the contract, then each tensor's slopes, then the ties."""

from collections.abc import Callable

import numpy as np

from minidl.gradcheck import contract
from minidl.gradcheck.diagnosis import diagnose
from minidl.gradcheck.differences import Probe, Slope
from minidl.gradcheck.report import Compared, Problem, Report
from minidl.gradcheck.subject import Point, Subject
from minidl.layer import Array
from minidl.support.arguments import positive

BUDGET, MOST, ENOUGH_TO_DIAGNOSE = 256, 64, 12  # entries: in all, for one tensor, for a wrong one


@np.errstate(all="ignore")
def compare(title: str, subject: Subject, entries: int | None, seed: int) -> Report:
    """Measure `entries` slopes of each tensor; by default, as many as BUDGET allows."""
    if entries is None:
        entries = min(max(BUDGET // len(subject.given), 1), MOST)
    positive("entries", entries)
    rng = np.random.default_rng([seed, 1])  # not the stream that a test may have drawn x from
    point = subject.nearby(rng)
    shape = subject.output({name: value.copy() for name, value in point.items()}).shape
    dy = np.asarray(rng.standard_normal(shape))
    if problems := contract.broken_rules(subject, point, dy):
        return Report(title, problems)

    first, second = _probes(subject, point, dy), _probes(subject, subject.nearby(rng), dy)
    compared = []
    for name, value in point.items():
        probe = first(name)
        slopes = probe.sample(entries, rng)
        if _doubtful(slopes):  # a real fault shows at a second point too, and bad luck does not
            probe = second(name)
            slopes = probe.sample(max(entries, ENOUGH_TO_DIAGNOSE), rng)
        clear = {entry: slope for entry, slope in slopes.items() if slope.verdict != "unclear"}
        error = max((slope.error for slope in clear.values()), default=np.nan)
        compared.append(Compared(name, len(clear), value.size, error))
        if any(slope.verdict == "wrong" for slope in clear.values()):
            problems.append(diagnose(probe, clear))
        elif _doubtful(slopes):
            message = (
                "the output is too rough for its slopes to be measured. Does forward round, or "
                "compute something in float32?"
            )
            problems.append(Problem(name, "unmeasurable", message))
    problems += contract.overwritten(subject, point, dy, subject.gradients(point, dy))
    return Report(title, problems or _at_given_inputs(subject, point, dy, rng), compared)


def _probes(subject: Subject, point: Point, dy: Array) -> Callable[[str], Probe]:
    y, gradients = subject.output(point), subject.gradients(point, dy)
    return lambda name: Probe(subject, point, y, dy, name, gradients[name])


def _doubtful(slopes: dict[int, Slope]) -> bool:
    verdicts = [slope.verdict for slope in slopes.values()]
    return "wrong" in verdicts or verdicts.count("unclear") > len(verdicts) / 2


def _at_given_inputs(
    subject: Subject, point: Point, dy: Array, rng: np.random.Generator
) -> list[Problem]:
    """Faults that show only on a kink or a tie, which the nearby point has stepped off.

    Equal entries may share a gradient in any way. But move them all together and they stay equal,
    so the slope in that direction exists, and their shares must add up to it.
    """
    probes = _probes(subject, point | {name: subject.given[name] for name in subject.inputs}, dy)
    problems = []
    for probe in map(probes, subject.inputs):
        x = probe.point[probe.name]
        values, group = np.unique(x, return_inverse=True)
        if np.isnan(probe.gradient).any() and np.isfinite(probe.y).all():
            value = x[np.isnan(probe.gradient)][0]
            message = f"its gradient is nan where {probe.name} is exactly {value:g}."
            problems.append(Problem(probe.name, "not finite", message))
        elif len(values) < x.size and values.any():
            amounts = rng.standard_normal((3, len(values))) * (values != 0)  # zeros stay on a kink
            directions = (probe.direction(np.arange(x.size), one[group.ravel()]) for one in amounts)
            if all(probe.along(direction).verdict == "wrong" for direction in directions):
                message = (
                    "its gradient is right until entries are equal. Entries that tie for a "
                    "maximum must share one gradient: give it to the first, or divide it up."
                )
                problems.append(Problem(probe.name, "tie", message))
    return problems
