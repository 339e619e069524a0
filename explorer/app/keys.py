"""Every key, once: the bindings and the help come from here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from textual.binding import Binding, BindingType

if TYPE_CHECKING:
    from .screen import MainScreen


class Key(NamedTuple):
    """A key for an action of the widget that has the focus, or of the app."""

    keys: str  # as Textual names them
    shown: str
    action: str
    help: str


class Command(NamedTuple):
    """A key that calls one of the main screen's controllers."""

    keys: str
    shown: str
    run: Callable[[MainScreen], object]
    help: str
    needs_file: bool = True

    @property
    def action(self) -> str:
        return f"screen.command({COMMANDS.index(self)})"


def _step(key: str, verb: str) -> Command:
    return Command(key, key, lambda s: s.steps.suggest(verb), f"{verb}, with a preview")


def _pane(name: str) -> Command:
    return Command(
        pane_key(name), pane_key(name), lambda s: s.panes.show(name), f"the {name} pane", needs_file=False
    )


def pane_key(name: str) -> str:
    return str((PANES.index(name) + 1) % 10)


PANES = ("tree", "moves", "history", "code", "source", "details", "deps", "plot", "asm", "trials")

STEPS = (
    Command("colon", ":", lambda s: s.steps.type_step(), "type a step; Tab completes, ↑ recalls"),
    Command("m", "m", lambda s: s.panes.show("moves"), "the moves at this node"),
    Command(
        "b", "b", lambda s: s.panes.order_moves(), "best first: the moves in this loop by estimated speed"
    ),
    _step("t", "tile"),
    _step("i", "interchange"),
    _step("s", "skew"),
    _step("r", "reverse"),
    _step("f", "fuse"),
    _step("d", "distribute"),
    _step("p", "parallel"),
    _step("v", "vectorize"),
    _step("w", "wavefront"),
    Command("a", "a", lambda s: s.steps.repair(0), "apply the repair of a refused step"),
    Command("A", "A", lambda s: s.steps.repair(1), "apply its second repair"),
    Command("exclamation_mark", "!", lambda s: s.steps.force(), "take a refused step anyway"),
    Command("u", "u", lambda s: s.bench.travel("undo"), "undo; step back through a script"),
    Command("U,ctrl+r", "U", lambda s: s.bench.travel("redo"), "redo; step on through a script"),
    Command("y", "y", lambda s: s.subtrees.yank(), "yank the subtree"),
    Command("P", "P", lambda s: s.subtrees.graft(), "graft the yanked subtree here"),
    Command("E", "E", lambda s: s.subtrees.edit(), "edit the subtree as isl YAML"),
)
RUNS = (
    Command("V", "V", lambda s: s.runs.start("verify"), "verify: compile, run and compare with the original"),
    Command("T", "T", lambda s: s.runs.start("time"), "time against the original"),
    Command("F", "F", lambda s: s.runs.start("tune"), "tune: find faster steps, for a minute"),
    Command("B", "B", lambda s: s.runs.time_each_step(), "time each step taken, for its share of the gain"),
    Command(
        "C", "C", lambda s: s.runs.show_assembly(), "compile: the loop's assembly, and was it vectorized"
    ),
    Command("O", "O", lambda s: s.runs.edit_options(), "options: compiler, flags, threads and sizes"),
)
FILES: tuple[Key | Command, ...] = (
    Command("S,ctrl+s", "S", lambda s: s.files.export("script"), "save the steps as a script"),
    Command("x", "x", lambda s: s.files.export(), "export: C, isl, pictures and more"),
    Command("c", "c", lambda s: s.panes.copy(), "copy the pane's text to the clipboard"),
    Command("L", "L", lambda s: s.loops.choose(), "every loop of the file; go to one"),
    Command("R", "R", lambda s: s.steps.choose_region(), "another region of the file"),
    Key("o", "o", "app.pick", "open another file"),
    Command("f5", "F5", lambda s: s.files.reload(), "read the files again and replay"),
    Key("q", "q", "app.quit", "quit; unsaved steps are offered next time"),
)
VIEW: tuple[Key | Command, ...] = (
    Command("tab", "Tab", lambda s: s.panes.cycle(1), "the next pane", needs_file=False),
    Command("shift+tab", "Shift+Tab", lambda s: s.panes.cycle(-1), "the pane before", needs_file=False),
    *map(_pane, PANES),
    Command("I", "I", lambda s: s.panes.switch_tree_view(), "the full isl tree, or the compact one"),
    Command("z", "z", lambda s: s.panes.zoom(), "zoom the pane"),
    Command("slash", "/", lambda s: s.search.start(), "find a loop, statement, array, kind or mark"),
    Command("n", "n", lambda s: s.search.find(1), "the next match"),
    Command("N", "N", lambda s: s.search.find(-1), "the match before"),
    Command("escape", "Esc", lambda s: s.cancel(), "cancel slow work; back to the tree", needs_file=False),
    Key("ctrl+t", "Ctrl+T", "app.switch_theme", "light or dark"),
    Command(
        "ctrl+p", "Ctrl+P", lambda s: s.show_palette(), "every command and step, by name", needs_file=False
    ),
    Command(
        "question_mark,f1", "?", lambda s: s.show_help(), "help, which can be searched", needs_file=False
    ),
)
ANYWHERE = (*STEPS, *RUNS, *FILES, *VIEW)

LIST = (
    Key("down,j", "↓ j", "move(1)", "down"),
    Key("up,k", "↑ k", "move(-1)", "up"),
    Key("pagedown,ctrl+d", "PgDn", "page(1)", "a page down"),
    Key("pageup,ctrl+u", "PgUp", "page(-1)", "a page up"),
    Key("home,g", "Home g", "page(-1000000)", "the first line"),
    Key("end,G", "End G", "page(1000000)", "the last line"),
    Key("left,h", "← h", "pan(-1)", "scroll left"),
    Key("right,l", "→ l", "pan(1)", "scroll right"),
)
TYPING = (
    Key("tab", "Tab", "complete(1)", "complete a verb, a selector or an option"),
    Key("pageup,shift+up", "PgUp", "nudge(1)", "raise the number at the cursor; sizes=16|32|64 times each"),
    Key("pagedown,shift+down", "PgDn", "nudge(-1)", "lower it"),
    Key("up", "↑", "recall(-1)", "an earlier line"),
)
# For a list below a field, which takes the letters.
PICKING = (
    Key("up", "", "move(-1)", ""),
    Key("down", "", "move(1)", ""),
    Key("pageup", "", "move(-10)", ""),
    Key("pagedown", "", "move(10)", ""),
    Key("enter", "", "choose", ""),
)
OWN: dict[str, tuple[Key | Command, ...]] = {
    "tree": (
        Key("left,h", "← h", "outwards", "the loop outside, or the parent"),
        Key("right,l", "→ l", "inwards", "the loop inside, or the first child"),
        Key("right_square_bracket", "]", "loop(1)", "the next loop"),
        Key("left_square_bracket", "[", "loop(-1)", "the loop before"),
        Key("J,shift+down", "J", "sibling(1)", "the next sibling"),
        Key("K,shift+up", "K", "sibling(-1)", "the sibling before"),
        Key("space", "Space", "fold", "fold or unfold"),
        Key("Z", "Z", "fold_children", "fold or unfold all children"),
        Command("enter", "Enter", lambda s: s.panes.show("moves"), "the moves at this node"),
    ),
    "moves": (
        Command("enter", "Enter", lambda s: s.steps.take_move(), "take the move"),
        Command("e", "e", lambda s: s.steps.edit_move(), "change its arguments first"),
    ),
    "history": (
        Command("enter", "Enter", lambda s: s.history.jump(), "go to this point"),
        Command("e", "e", lambda s: s.history.amend(), "change this step and replay the later ones"),
        Command("w", "w", lambda s: s.history.unfold(), "unfold this step into ordinary loop steps"),
        Key("space", "Space", "mark", "mark this point"),
        Command(
            "equals_sign",
            "=",
            lambda s: s.history.compare(),
            "compare with the marked point, or the current one",
        ),
    ),
    "source": (Command("enter", "Enter", lambda s: s.steps.visit_source_line(), "go to this line's region"),),
    "asm": (Command("e", "e", lambda s: s.runs.switch_compiler(), "another compiler: gcc or clang"),),
    "trials": (Command("enter", "Enter", lambda s: s.runs.take_trial(), "take these steps"),),
    "plot": (
        Key("left,h", "←↓↑→", "visit(-1, 0)", "go from point to point"),
        Key("right,l", "", "visit(1, 0)", ""),
        Key("up,k", "", "visit(0, -1)", ""),
        Key("down,j", "", "visit(0, 1)", ""),
        Key("full_stop", ".", "follow(1)", "the point that runs next"),
        Key("comma", ",", "follow(-1)", "the point that ran before"),
        Command("plus", "+", lambda s: s.plot.grow(1), "larger parameters"),
        Command("minus", "-", lambda s: s.plot.grow(-1), "smaller parameters"),
        Command("e", "e", lambda s: s.plot.edit(), "choose loops, parameters and statements"),
        Key("space", "Space", "relabel", "label points by order, by tile or not at all"),
    ),
}
COMMANDS = [key for group in (ANYWHERE, *OWN.values()) for key in group if isinstance(key, Command)]


def textual_name(shown: str) -> str | None:
    """The key that a hint shows. None for a hint that stands for several, such as `↑↓`."""
    every = (*ANYWHERE, *TYPING, *(key for own in OWN.values() for key in own))
    names = (key.keys.split(",")[0] for key in every if key.shown == shown)
    return next(names, shown.lower() if shown.startswith("Ctrl+") or shown[1:].isdecimal() else None)


def in_order(built_in: list[BindingType]) -> list[BindingType]:
    """A widget's own bindings, with priority like ours."""
    return [replace(each, priority=True) for each in built_in if isinstance(each, Binding)]


def bindings(*keys: Key | Command) -> list[BindingType]:
    """A later key replaces an earlier one. Priority makes Textual handle them in the order typed."""
    actions = {name: key.action for key in keys for name in key.keys.split(",")}
    return [Binding(name, action, priority=True) for name, action in actions.items()]
