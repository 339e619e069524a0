"""Code, verdicts and outlines as HTML. Styles are inline: notebook viewers strip style sheets."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from markupsafe import Markup
from pygments.lexers.c_cpp import CLexer
from pygments.token import Comment, Keyword, Number, String

from .data import DiffLine, Frame, Positions, Row, Section, Selection
from .folding import Hidden
from .markup import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, TEAL, VERDICTS, Content, element, joined, tint

_TOKENS = {Comment.Preproc: ORANGE, Comment: GREY, Keyword: PURPLE, Number: TEAL, String: GREEN}
_SIGNS = {"+": GREEN, "-": RED}
_LONGEST_COLOURED = 2000  # characters in a line


def preformatted(*content: Content) -> Markup:
    style = "margin:0;padding:0;line-height:1.45;white-space:pre;overflow-x:auto;background-color:transparent"
    return element("pre", *content, style=style)


def coloured(colour: str, *content: Content) -> Markup:
    return element("span", *content, style=f"color:{colour}")


def faint(*content: Content) -> Markup:
    return coloured(GREY, *content)


def columns(*parts: Content) -> Markup:
    """Side by side where there is room."""
    style = "display:inline-block;vertical-align:top;max-width:100%;margin:10px 32px 2px 0"
    return element("div", [element("div", part, style=style) for part in parts])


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


@lru_cache(maxsize=64)
def highlighted(lines: tuple[str, ...]) -> list[Markup]:
    """Lines of C that follow each other, so that a comment can span them."""
    if any(len(line) > _LONGEST_COLOURED for line in lines):
        return [joined(line) for line in lines]
    found: list[list[Content]] = [[]]
    for _, token, text in CLexer().get_tokens_unprocessed("".join(f"{line}\n" for line in lines)):
        colour = next((colour for kind, colour in _TOKENS.items() if token in kind), None)
        for number, part in enumerate(text.split("\n")):
            found += [[]] * bool(number)
            found[-1].append(coloured(colour, part) if colour and part else part)
    return [joined(parts) for parts in found[: len(lines)]]


@lru_cache(maxsize=8192)
def highlighted_line(line: str) -> Markup:
    return joined(highlighted.__wrapped__((line,)))


def code_html(lines: Sequence[str], most: int = 80) -> Markup:
    rest = faint(f"… {len(lines) - most} more lines") if len(lines) > most else None
    return preformatted([(highlighted_line(line), "\n") for line in lines[:most]], rest)


def diff_html(lines: Iterable[DiffLine], is_code: bool = True) -> Markup:
    def line(sign: str, text: str) -> Markup:
        background = f";background-color:{tint(_SIGNS[sign])}" if sign in _SIGNS else ""
        content = highlighted_line(text) if is_code else text
        return element(
            "span",
            f"{sign} ",
            content,
            "\n",
            style=f"display:block{background}",
            data_sign=sign.strip() or None,
        )

    return preformatted(
        element("span", [line(*each) for each in lines], style="display:inline-block;min-width:100%")
    )


def near_changes(lines: Sequence[DiffLine], context: int = 12, most: int = 400) -> list[DiffLine]:
    """The changed lines with their surroundings. A line says how many are left out."""
    changed = [number for number, line in enumerate(lines) if line.sign != " "][:most] or [0]
    near = {n for at in changed for n in range(max(at - context, 0), min(at + context + 1, len(lines)))}
    found, last = [], -1
    for number in [*sorted(near)[:most], len(lines)]:
        found += [DiffLine(" ", f"// … {number - last - 1} more lines")] * (number > last + 1)
        found += lines[number : number + 1]
        last = number
    return found


def outline_html(frame: Frame, nodes: Sequence[Row | Hidden], marked: Positions | None = None) -> Markup:
    """A line for each node, with its path."""
    lines: list[Content] = []
    for node in nodes:
        if isinstance(node, Hidden):
            lines += [faint(frame.row(Selection(node.positions)).stem, f"… {node.count} more"), "\n"]
            continue
        label, wrong = node.label, node.positions in frame.wrong
        title = element("b", coloured(BLUE, label.title) if node.loops else label.title)
        facts = "".join(f" · {fact}" for fact in label.facts)
        text = [
            coloured(RED, "✗ ") if wrong else None,
            f"{label.kind} ",
            title,
            faint(facts if len(facts) < 48 else f"{facts[:47]}…"),
            [coloured(RED, f" · ! {warning}") for warning in label.warnings],
        ]
        if node.positions == marked:
            text = [element("span", text, " ◀", style=f"background-color:{tint(BLUE, 0.2)}")]
        lines += [faint(node.stem), element("span", text, title=Selection(node.positions).path), "\n"]
    return preformatted(lines)


def sections_html(sections: Iterable[Section]) -> Markup:
    style = (
        "margin:0 0 8px 10px;padding:0;white-space:pre-wrap;word-break:normal;background-color:transparent"
    )
    return joined(
        (
            element("div", element("b", section.heading), class_="tex2jax_ignore mathjax_ignore"),
            element("pre", "\n".join(section.lines), style=style),
        )
        for section in sections
    )
