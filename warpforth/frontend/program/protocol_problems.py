"""Places the protocol's problems in the words that they pass through, as those words stand in the file now."""

from itertools import takewhile

from warpforth.frontend.checks.protocol.findings import Place, ProtocolProblem
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.syntax.problems import Label, Problem
from warpforth.frontend.syntax.tokens import Token
from warpforth.text import quoted


def placed(analysis: Analysis) -> list[Problem]:
    """Returns a part's problems, with those of the protocol placed.

    Those are left out while there is any other error, since it may hide a word of the protocol.
    """
    problems = analysis.problems
    if ProtocolProblem not in map(type, problems):
        return problems
    others = [each for each in problems if not isinstance(each, ProtocolProblem)]
    if any(each.is_error for each in (*others, *(analysis.shared.problems if analysis.shared else ()))):
        return others
    # A word that is wrong only for its callers' inputs is found once in each caller.
    unique: dict[object, ProtocolProblem] = {}
    for problem in problems:
        if isinstance(problem, ProtocolProblem):
            _, number, calls = problem.finding.place
            unique.setdefault((problem.message, number, calls[-1].callee.identity if calls else problem.span), problem)
    return others + [_placed(each, analysis) for each in unique.values()]


def _placed(problem: ProtocolProblem, analysis: Analysis) -> Problem:
    """Marks the problem in the innermost word that holds its whole story."""
    finding = problem.finding
    place, tokens = finding.place, _tokens(finding.place, problem, analysis)
    depth = 0 if finding.blames_caller else len(tokens) - 1
    for other in (note.place for note in finding.notes):
        pairs = zip(place.calls, other.calls, strict=False)
        depth = min(depth, len(list(takewhile(lambda pair: pair[0].number == pair[1].number, pairs))))
    message, related = problem.message, []
    if depth < len(place.calls):
        message = f"inside {quoted(tokens[depth].text)}, {message}"
        related = [Label(tokens[-1], f"the {place.name} is here" if len(tokens) > len(place.calls) else "")]
    for note in finding.notes:
        theirs = _tokens(note.place, problem, analysis)
        is_a_call = depth < len(note.place.calls)
        related.append(Label(theirs[min(depth, len(theirs) - 1)], note.text + f" (its {note.place.name})" * is_a_call))
    label = next((each.text for each in related if each.span is tokens[depth] and depth == len(place.calls)), "")
    by_span = {each.span: each for each in reversed(related) if each.text and each.span is not tokens[depth]}
    return Problem(problem.code, tokens[depth], message, label, list(reversed(by_span.values())), finding.help)


def _tokens(place: Place, problem: ProtocolProblem, analysis: Analysis) -> list[Token]:
    """The tokens of the calls that lead to a place, and then its own, as far as they are in the problem's source."""
    bodies = {each.origin: each.bodies for each in analysis.libraries}
    source, tokens = analysis.locate(problem.span)[0], [problem.steps[place.path[0]]]
    for (_, callee), number in zip(place.calls, place.path[1:], strict=True):
        body = bodies.get(callee.origin, analysis.bodies).get(callee.identity)
        if not body or body.word.summary != callee.summary or analysis.locate(body.unit.steps[number])[0] is not source:
            break
        tokens.append(body.unit.steps[number])
    return tokens
