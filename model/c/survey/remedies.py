"""What would put a loop into a tree, for the reader's reasons that name only the cause."""

from dataclasses import replace

from .results import SurveyedLoop

# By the last words of the reason.
_REMEDIES = {
    "it has no single counter": "a `for` that steps one integer would do",
    "its test comes last": "write it as a `for`",
    "its condition is not affine": "`#pragma scop` around the loop alone gives it a region",
    "is not affine": "compute its bounds and step into local integers before the loop",
    "a break in it depends on data": "set a flag, and let the loop run to its end",
    "a macro holds several statements": "write the loop out",
    "a macro hides a part of its header": "write the header out",
    "a declaration in it cannot be moved": "declare that variable before the loops",
    "leaves it out under these flags": "-D or -U can change that",
    "which no function of this file expands": "survey a file that uses it",
}


def with_remedy(loop: SurveyedLoop) -> SurveyedLoop:
    remedy = next((remedy for cause, remedy in _REMEDIES.items() if loop.reason.endswith(cause)), None)
    return replace(loop, reason=f"{loop.reason}; {remedy}") if remedy and not loop.in_tree else loop
