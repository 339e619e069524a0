"""All readers but C's: recognition, files as people save them, and damaged files."""

import json
import pickle
import random
import re
import subprocess
import sys

import pytest
import yaml

from schedtree import SchedtreeError, Session, State
from schedtree.model.steps.reading import recognise
from schedtree.model.tree.reader import read_yaml
from schedtree.model.tree.writer import to_isl
from support import CASES, external
from support.formats import CLEAN, TREE, document, meaning

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "comments": lambda text: f'# domain: "{{ X[] }}", by Zoë\n{text}\n# the end\n',
    "blank lines": lambda text: "\n\n" + re.sub(r"(?m)([:{\"}]|^[-\d ]+)\n", r"\1\n\n", text) + "\n \n",
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "no last newline": str.rstrip,
    "fenced": lambda text: f"```text\n{text}```\n",
    "indented": lambda text: re.sub(r"(?m)^", "    ", text),
}


@pytest.mark.parametrize("format", CLEAN)
@pytest.mark.parametrize("change", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(format, change):
    saved = document(SAVED[change](CLEAN[format]), "no extension")
    assert saved.format == format
    assert meaning(saved.region(0)) == meaning(document(CLEAN[format]).region(0))


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


@pytest.mark.parametrize("format", ["isl", "problem", "jscop", "pet"])
@pytest.mark.parametrize("style", ["block", "flow", "json"])
def test_key_order_and_style_do_not_matter(format, style):
    data = reordered(yaml.load(CLEAN[format], yaml.BaseLoader))
    text = (
        json.dumps(data)
        if style == "json"
        else yaml.dump(data, sort_keys=False, default_flow_style=style == "flow")
    )
    saved = document(text)
    assert saved.format == format
    assert meaning(saved.region(0)) == meaning(document(CLEAN[format]).region(0))


@pytest.mark.parametrize("name", ["\U0001f600.c", "a\x7f\x85\u2028\ufffe", 'a" "[b]\\', "/\b\t"])
@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False}, {"indent": "\t", "separators": (",", "\n:")}])
def test_any_valid_json_string_is_read_as_json_reads_it(name, style):
    data = json.loads(CLEAN["jscop"]) | {"location": name}
    opened = Session(State.of(document(json.dumps(data, **style), "a.jscop")))
    assert json.loads(opened.export()) == data


@pytest.mark.parametrize("format", CLEAN)
def test_a_document_pickles_before_and_after_it_is_read(format):
    fresh = pickle.loads(pickle.dumps(document(CLEAN[format])))
    state = State.of(fresh)
    copy = pickle.loads(pickle.dumps(state))
    assert meaning(copy.program) == meaning(state.program)
    assert Session(copy).export(force=True) == Session(state).export(force=True)


@pytest.mark.parametrize(
    "text",
    [
        *(file.read_text() for file in CASES.glob("*.c")),
        "for (i = 0; i < n; i++)\n  a[i] = p[i]->x;",
        "{ a[0] = p[1]->x; }",
        "for (;;) {\ndomain: a[i] = 0;\nchild: b[i] = c ? reads : 0; }",
        "schedule: for (i = 0; i < n; i++)\n  body: a[i] = 0;",
    ],
)
def test_c_is_not_taken_for_anything_else(text):
    assert recognise(text.encode(), "-") == "c"


def test_the_format_can_be_named():
    assert document('domain: "{ S[] }"', format="isl-constraints").region(0).validity is not None
    with pytest.raises(SchedtreeError, match="the formats are c, isl,"):
        document(TREE, format="yaml")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "nothing in it"),
        (TREE.encode("utf-16"), "input:1: not UTF-8"),
        (TREE.encode() + b"#\xe9", "input:16"),
    ],
)
def test_what_is_not_text_is_refused(data, message):
    with pytest.raises(SchedtreeError, match=message):
        document(data)


def test_standard_input_needs_neither_clang_nor_other_readers():
    script = (
        "import schedtree, sys; print(schedtree.load('-').code(), [m for m in sys.modules if 'clang' in m])"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], input=TREE, capture_output=True, text=True, check=True
    )
    assert "A(i, j);" in done.stdout and done.stdout.endswith("[]\n")


def test_trees_are_found_in_a_log():
    flow = yaml.dump(
        yaml.safe_load(TREE), default_flow_style=True, sort_keys=False, default_style='"', width=999
    )
    log = document(f"INFO: pass 1 {{\nbefore:\n{TREE}Tiling 2 bands: done\n[12:00] after: {flow}bye }}\n")
    assert log.titles == ("the tree on line 3", "the tree on line 19")
    assert meaning(log.region(0)) == meaning(document(TREE).region(0))
    assert log.region(1).instances.is_equal(log.region(0).instances)


@pytest.mark.parametrize(
    "pasted",
    [
        re.sub(r"(?m)^", "[12:00:01 DEBUG] ", TREE) + "done\n",
        re.sub(r"(?m)^", "> ", TREE),
        '$1 = 0x55d0 "' + str(to_isl(read_yaml(TREE))).replace('"', '\\"') + '"',
    ],
    ids=["logger", "mail", "debugger"],
)
def test_decoration_around_a_pasted_tree_is_left_out(pasted):
    assert str(to_isl(document(pasted).region(0).tree)) == str(to_isl(read_yaml(TREE)))


def test_a_tree_that_a_stray_line_cuts_is_not_read_in_part():
    with pytest.raises(SchedtreeError, match="input:2: this line is no part of a tree"):
        document(TREE.replace("child:", "child", 1))
    with pytest.raises(SchedtreeError, match="input:2: this line is no part of a tree"):
        document("".join(f"{'9' * (1 + n)}: {line}\n" for n, line in enumerate(TREE.splitlines())))


WORDS = [
    "",
    "0",
    "-1",
    "5",
    "99999999999999999999",
    "n",
    "i",
    "[]",
    "{}",
    "{ [] }",
    "null",
    '"',
    ":",
    "-",
    "}",
    "]",
]
WORDS += [
    "1/2",
    "NaN",
    "infty",
    "²",
    "->",
    "[i]",
    "\n",
    "#",
    "<x>",
    "kill",
    "access",
    "S_0",
    "false",
    "&a",
    "? ",
]


def damaged(text, rng):
    for _ in range(rng.choice([1, 1, 2, 3])):
        lines = text.split("\n")
        here, there = rng.randrange(len(lines)), rng.randrange(len(lines))
        words = re.findall(r"\w+|\s+|.", lines[here])
        choice = rng.random()
        if choice < 0.6 and words:
            words[rng.randrange(len(words))] = rng.choice(WORDS + re.findall(r"\w+", lines[there]) * 2)
            lines[here] = "".join(words)
        elif choice < 0.7:
            lines[here] = (
                f"{lines[here].partition(':')[0]}:{lines[there].partition(':')[2] or ' ' + rng.choice(WORDS)}"
            )
        elif choice < 0.85:
            del lines[here : here + rng.choice([1, 1, 3, 1000])]
        else:
            lines.insert(here, lines[there])
        text = "\n".join(lines) or " "
    return text


def survives(text, format):
    """Whether the file loads. Any failure but our own error is a fault."""
    try:
        opened = document(text, format=format)
        for region in range(len(opened.titles)):
            session = Session(State.of(opened, region))
            assert isinstance(session.code(), str) and session.export(force=True)
    except SchedtreeError as error:
        assert str(error)
        return False
    return True


@pytest.mark.parametrize("format", CLEAN)
def test_damaged_files_load_or_are_refused(format):
    outcomes = {survives(damaged(CLEAN[format], random.Random(seed)), format) for seed in range(120)}
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    "file",
    [
        file
        for pattern in ("polly/**/*.jscop", "polly/**/*.txt", "pet/*.scop", "ppcg/*.yaml")
        for file in external("SCHEDTREE_CORPORA", pattern)
    ],
)
def test_every_dump_of_the_corpora_loads(file):
    session = Session(State.of(document(file.read_bytes(), file.name)))
    assert session.verdict.legal is (None if file.parent.name == "ppcg" else True)
    assert session.code()
