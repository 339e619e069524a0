"""Code, verdicts and outlines as HTML. Styles are inline: notebook viewers strip style sheets."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from markupsafe import Markup
from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Number, String

from .data import Consequence, Frame, LoopNotes, Positions, Row, Section, SignedLine
from .folding import Hidden
from .markup import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    TEAL,
    VERDICTS,
    Content,
    element,
    joined,
    shortened,
    tint,
)
from .tree_lines import LinePart, line_parts, tree_lines

_TOKENS = {Comment.Preproc: ORANGE, Comment: GREY, Keyword: PURPLE, Number: TEAL, String: GREEN}
_SIGNS = {"+": GREEN, "-": RED}
_ROLES = {"faint": GREY, "number": TEAL, "accent": BLUE, "estimate": PURPLE}
_ROLES |= {"legal": GREEN, "unknown": ORANGE, "illegal": RED}
_LONGEST_COLOURED = 2000  # characters in a line
_CONSEQUENCES = {"estimate": PURPLE, "gain": GREEN, "loss": ORANGE, "note": GREY}
_NOTES, _LONGEST_FACT = 8, 24
_NARROWEST_WRAPPED = 70
_CHARACTER = 0.6  # its width in em; viewers that clean HTML do not know the unit ch


def preformatted(*content: Content, wrap: bool = False) -> Markup:
    style = (
        "margin:0;padding:0;line-height:1.45;overflow-x:auto;background-color:transparent;word-break:normal"
    )
    font = "font-family:Menlo,Consolas,monospace"
    return element("pre", *content, style=f"{style};{font};white-space:{'pre-wrap' if wrap else 'pre'}")


def hanging(text: str, depth: int = 4) -> str:
    """The style of a line that wraps to `depth` characters right of where its text starts."""
    indent = f"{_CHARACTER * (len(text) - len(text.lstrip()) + depth):.1f}em"
    return f"display:block;padding-left:{indent};text-indent:-{indent}"


def coloured(colour: str, *content: Content) -> Markup:
    return element("span", *content, style=f"color:{colour}")


def faint(*content: Content) -> Markup:
    return coloured(GREY, *content)


def beside(left: Content, right: Content, right_lines: Iterable[str]) -> Markup:
    """Side by side where there is room. Viewers that clean HTML let floats through, but no flex boxes."""
    width = _CHARACTER * min(max(map(len, right_lines), default=0), _NARROWEST_WRAPPED)
    return element(
        "div",
        element("div", left, style="float:left;max-width:100%;margin:0 32px 10px 0"),
        element("div", right, style=f"overflow:hidden;min-width:{width:.0f}em"),
        style="overflow:auto;margin-top:10px",
    )


def badge(word: str, text: str | None = None) -> Markup:
    sign, colour = VERDICTS[word]
    style = f"background-color:{tint(colour, 0.2)};border-radius:9px;padding:1px 8px;white-space:nowrap"
    return element("span", element("b", coloured(colour, sign)), f" {text or word}", style=style)


def verdict_html(word: str, explanation: Sequence[str]) -> Markup:
    """`explanation` is the verdict's summary, then its witness."""
    heading, _, reason = explanation[0].partition(": ")
    details = preformatted("\n".join(explanation[1:])) if explanation[1:] else None
    style = f"margin:6px 0 0;padding-left:10px;border-left:3px solid {VERDICTS[word][1]}"
    # MathJax would typeset text between dollar signs.
    return element(
        "div",
        badge(word, heading),
        " ",
        element("span", reason, class_="tex2jax_ignore mathjax_ignore"),
        details and element("div", details, style=style),
    )


def notes_html(notes: Sequence[str]) -> Markup:
    """What the user should know about how the file was read."""
    shown = [*notes[:_NOTES], *([f"… and {len(notes) - _NOTES} more"] if notes[_NOTES:] else [])]
    return joined(
        element("div", faint(f"note: {note}"), class_="tex2jax_ignore mathjax_ignore") for note in shown
    )


@lru_cache(maxsize=64)
def highlighted(lines: tuple[str, ...]) -> list[Markup]:
    """Lines of C that follow each other, so that a comment can span them."""
    if any(len(line) > _LONGEST_COLOURED for line in lines):
        return [joined(line) for line in lines]
    found: list[list[Content]] = [[]]
    for _, token, text in CLexer().get_tokens_unprocessed("".join(f"{line}\n" for line in lines)):
        colour = next((colour for kind, colour in _TOKENS.items() if token in kind), None)
        for number, part in enumerate(text.split("\n")):
            if number:
                found.append([])
            found[-1].append(coloured(colour, part) if colour and part else part)
    return [joined(parts) for parts in found[: len(lines)]]


@lru_cache(maxsize=8192)
def highlighted_line(line: str) -> Markup:
    return joined(highlighted.__wrapped__((line,)))


def code_html(lines: Sequence[str], most: int = 80) -> Markup:
    rest = faint(f"… {len(lines) - most} more lines") if len(lines) > most else None
    rows = (element("span", highlighted_line(line), "\n", style=hanging(line)) for line in lines[:most])
    return preformatted(rows, rest, wrap=True)


def diff_html(lines: Iterable[SignedLine], is_code: bool = True) -> Markup:
    def line(sign: str, text: str) -> Markup:
        style = hanging(f"  {text}") + (f";background-color:{tint(_SIGNS[sign])}" if sign in _SIGNS else "")
        content = highlighted_line(text) if is_code else text
        return element("span", f"{sign} ", content, "\n", style=style, data_sign=sign.strip() or None)

    return preformatted([line(*each) for each in lines], wrap=True)


def near_changes(lines: Sequence[SignedLine], context: int = 12, most: int = 400) -> list[SignedLine]:
    """The changed lines with their surroundings. A line says how many are left out."""
    changed = [number for number, line in enumerate(lines) if line.sign != " "][:most] or [0]
    near = {n for at in changed for n in range(max(at - context, 0), min(at + context + 1, len(lines)))}
    found, last = [], -1
    for number in [*sorted(near)[:most], len(lines)]:
        if number > last + 1:
            found.append(SignedLine(" ", f"// … {number - last - 1} more lines"))
        found += lines[number : number + 1]
        last = number
    return found


def outline_html(
    frame: Frame,
    nodes: Sequence[Row | Hidden],
    marked: Positions | None = None,
    notes: LoopNotes | None = None,
    compact: bool = False,
) -> Markup:
    """A line for each loop and for each other node, with its path."""
    lines: list[Content] = []
    for line in tree_lines(nodes, compact, {*frame.wrong, marked or ()}):
        here = [row.positions for row in line.rows if not line.member]
        text: list[Content] = [coloured(RED, "✗ ")] if frame.wrong.intersection(here) else []
        text += [part_html(part, _LONGEST_FACT) for part in line_parts(line, notes or {})]
        if marked in here:
            text = [element("span", text, " ◀", style=f"background-color:{tint(BLUE, 0.2)}")]
        path = line.selections[0].path if line.rows else None
        lines += [faint(line.stem), element("span", text, title=path), "\n"]
    return preformatted(lines)


def part_html(part: LinePart, width: int = 200) -> Content:
    """Plain text is cut to `width` characters."""
    if part.target:
        return element("b", part.text if part.target.member is None else coloured(BLUE, part.text))
    return coloured(_ROLES[part.role], part.text) if part.role in _ROLES else shortened(part.text, width)


def consequences_html(consequences: Iterable[Consequence]) -> Markup:
    """In a row that wraps."""
    parts = [coloured(_CONSEQUENCES[kind], text) for text, kind in consequences]
    return element("div", [(faint(" · ") if n else None, part) for n, part in enumerate(parts)])


def sections_html(sections: Iterable[Section]) -> Markup:
    """An indented line is a detail of the one above, and faint."""

    def line(text: str) -> Markup:
        return element("span", faint(text) if text.startswith(" ") else text, "\n", style=hanging(text, 2))

    return joined(
        (
            element("div", element("b", section.heading), class_="tex2jax_ignore mathjax_ignore"),
            element(
                "div",
                preformatted(map(line, filter(None, section.lines)), wrap=True),
                style="margin:0 0 8px 10px",
            ),
        )
        for section in sections
    )


def with_code_spans(text: str) -> Content:
    """Text in which backticks enclose code."""
    return [element("code", part) if n % 2 else part for n, part in enumerate(text.split("`"))]
