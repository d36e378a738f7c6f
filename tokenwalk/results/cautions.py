"""A result's warnings, each said once with the cases that it applies to."""

import re
from collections import defaultdict

from tokenwalk.results.groups import values_title
from tokenwalk.results.result import CaseResult, Result
from tokenwalk.results.text import listed

# A figure's note is several notes run together, and these are how the later ones open.
_OPENINGS = re.compile(r"(?<=\.) (?=No limit|No forecast|One trial )")
_NUMBERS = re.compile(r"\d[\d,]*(\.\d+)?(e[+-]?\d+)?")
_MOST_ALIKE = 3

Owners = dict[int, list[str]]


def cautions(result: Result) -> list[str]:
    """What spoils an estimate comes first, then how the inputs were changed, then why a figure is missing."""
    grave: dict[str, Owners] = defaultdict(lambda: defaultdict(list))
    mild: dict[str, Owners] = defaultdict(lambda: defaultdict(list))
    for at, case in enumerate(result.cases):
        for note in case.notes:
            grave[note][at] = list(case.timescales)
        for name, figures in case.timescales.items():
            rest = figures.note or ""
            for note in case.notes:
                rest = rest.replace(note, "")
            for note in filter(None, _OPENINGS.split(" ".join(rest.split()))):
                (grave if note.startswith("One trial") else mild)[note][at].append(name)
    return [*_said(grave, result), *result.notices, *_said(mild, result)]


def _said(notes: dict[str, Owners], result: Result) -> list[str]:
    """Many notes that differ only in their numbers are said once, by example."""
    kinds = defaultdict(list)
    for note in notes:
        kinds[_NUMBERS.sub("", note)].append(note)
    said = []
    for alike in kinds.values():
        if len(alike) <= _MOST_ALIKE:
            said += [f"{_who(notes[note], result)}: {note}" for note in alike]
            continue
        others: Owners = defaultdict(list)
        for note in alike[1:]:
            for at, names in notes[note].items():
                others[at] += names
        likewise = f"The like holds, with other numbers, for {_who(others, result)}."
        said.append(f"{_who(notes[alike[0]], result)}: {alike[0]} {likewise}")
    return said


def _who(owners: Owners, result: Result) -> str:
    by_scope: dict[str, list[CaseResult]] = defaultdict(list)
    for at, names in sorted(owners.items()):
        case = result.cases[at]
        by_scope["" if set(names) == set(case.timescales) else f" ({names[0]} only)"].append(case)
    return "; ".join(_cases(cases, result) + scope for scope, cases in by_scope.items())


def _cases(cases: list[CaseResult], result: Result) -> str:
    if len(cases) == len(result.cases) > 1:
        return "every case"
    by_sampler = defaultdict(list)
    for case in cases:
        by_sampler[case.sampler].append(case)
    names = []
    for sampler, own in by_sampler.items():
        everywhere = len(own) == sum(case.sampler == sampler for case in result.cases)
        where = f"[{values_title(own[0].values)}]" if len(own) == 1 else f"{len(own)} points"
        names.append(sampler if everywhere else f"{sampler} at {where}")
    return listed(names)
