"""Every key, once: the bindings and the help come from here."""

from dataclasses import replace
from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    keys: str  # as Textual names them
    shown: str
    action: str
    help: str


def _step(key: str, verb: str) -> Key:
    return Key(key, key, f"screen.suggest('{verb}')", f"{verb}, with a preview")


PANES = ("tree", "moves", "history", "code", "source", "details", "deps", "plot")

STEPS = (
    Key("colon", ":", "screen.prompt", "type a step; Tab completes, ↑ recalls"),
    Key("m", "m", "screen.show('moves')", "the moves at this node"),
    _step("t", "tile"),
    _step("i", "interchange"),
    _step("s", "skew"),
    _step("r", "reverse"),
    _step("f", "fuse"),
    _step("d", "distribute"),
    _step("p", "parallel"),
    _step("v", "vectorize"),
    _step("w", "wavefront"),
    Key("a", "a", "screen.repair(0)", "apply the repair of a refused step"),
    Key("A", "A", "screen.repair(1)", "apply its second repair"),
    Key("exclamation_mark", "!", "screen.force", "take a refused step anyway"),
    Key("u", "u", "screen.travel('undo')", "undo; step back through a script"),
    Key("U,ctrl+r", "U", "screen.travel('redo')", "redo; step on through a script"),
    Key("y", "y", "screen.yank", "yank the subtree"),
    Key("P", "P", "screen.graft", "graft the yanked subtree here"),
    Key("E", "E", "screen.edit", "edit the subtree as isl YAML"),
)
RUNS = (
    Key("V", "V", "screen.run('verify')", "verify: compile, run and compare with the original"),
    Key("T", "T", "screen.run('time')", "time against the original"),
    Key("F", "F", "screen.run('tune')", "find faster steps, for a minute"),
    Key("O", "O", "screen.run_options", "compiler, flags, threads and sizes for these"),
)
FILES = (
    Key("S,ctrl+s", "S", "screen.export('script')", "save the steps as a script"),
    Key("x", "x", "screen.export", "export: C, isl, pictures and more"),
    Key("c", "c", "screen.copy", "copy the pane's text to the clipboard"),
    Key("R", "R", "screen.regions", "another region of the file"),
    Key("o", "o", "app.pick", "open another file"),
    Key("f5", "F5", "screen.reload", "read the files again and replay"),
    Key("q", "q", "app.quit", "quit; unsaved steps are offered next time"),
)
VIEW = (
    Key("tab", "Tab", "screen.cycle(1)", "the next pane"),
    Key("shift+tab", "Shift+Tab", "screen.cycle(-1)", "the pane before"),
    *(
        Key(str(n), "1-8" * (n == 1), f"screen.show('{p}')", "a pane by its number")
        for n, p in enumerate(PANES, 1)
    ),
    Key("z", "z", "screen.zoom", "zoom the pane"),
    Key("slash", "/", "screen.search", "find a loop, statement, array, kind or mark"),
    Key("n", "n", "screen.find(1)", "the next match"),
    Key("N", "N", "screen.find(-1)", "the match before"),
    Key("escape", "Esc", "screen.cancel", "cancel slow work; back to the tree"),
    Key("ctrl+t", "Ctrl+T", "app.switch_theme", "light or dark"),
    Key("question_mark,f1", "?", "screen.help", "this help"),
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
OWN = {
    "tree": (
        Key("left,h", "← h", "outwards", "the loop outside, or the parent"),
        Key("right,l", "→ l", "inwards", "the loop inside, or the first child"),
        Key("J,shift+down", "J", "sibling(1)", "the next sibling"),
        Key("K,shift+up", "K", "sibling(-1)", "the sibling before"),
        Key("space", "Space", "fold", "fold or unfold"),
        Key("Z", "Z", "fold_children", "fold or unfold all children"),
        Key("enter", "Enter", "screen.show('moves')", "the moves at this node"),
    ),
    "moves": (
        Key("enter", "Enter", "screen.take_move", "take the move"),
        Key("e", "e", "screen.edit_move", "change its arguments first"),
    ),
    "history": (
        Key("enter", "Enter", "screen.jump", "go to this point"),
        Key("e", "e", "screen.amend", "change this step and replay the later ones"),
        Key("space", "Space", "mark", "mark this point"),
        Key("equals_sign", "=", "screen.compare", "compare with the marked point, or the current one"),
    ),
    "plot": (
        Key("left,h", "←↓↑→", "visit(-1, 0)", "go from point to point"),
        Key("right,l", "", "visit(1, 0)", ""),
        Key("up,k", "", "visit(0, -1)", ""),
        Key("down,j", "", "visit(0, 1)", ""),
        Key("full_stop", ".", "follow(1)", "the point that runs next"),
        Key("comma", ",", "follow(-1)", "the point that ran before"),
        Key("plus", "+", "screen.grow_plot(1)", "larger parameters"),
        Key("minus", "-", "screen.grow_plot(-1)", "smaller parameters"),
        Key("e", "e", "screen.edit_plot", "choose loops, parameters and statements"),
        Key("space", "Space", "relabel", "label points by order, by tile or not at all"),
    ),
}


def in_order(built_in: list[BindingType]) -> list[BindingType]:
    """A widget's own bindings, with priority like ours."""
    return [replace(each, priority=True) for each in built_in if isinstance(each, Binding)]


def bindings(*keys: Key) -> list[BindingType]:
    """A later key replaces an earlier one. Priority makes Textual handle them in the order typed."""
    actions = {name: key.action for key in keys for name in key.keys.split(",")}
    return [Binding(name, action, priority=True) for name, action in actions.items()]
