"""Stored steps find their code in an edited file, or stop."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import schedtree
from schedtree.explorer.cli import cli
from schedtree.model.session import journal
from schedtree.model.session.resume import reopen, steps_for_today, take_given
from schedtree.model.session.script import Script

FORMAT_1 = Path(__file__).parent / "format1"  # written by release 0.1.0
CLEAR, SCALE, ADD = "u[i] = 0;", "A[i][j] = 2 * B[j][i];", "v[i] += A[i][j];"


def loop(body, counter="i"):
    return f"for (int {counter} = 0; {counter} < n; {counter}++) {{ {body} }}\n"


def nest(body):
    return loop(loop(body, "j"))


def function(name, *regions):
    body = "".join(f"#pragma scop\n{region}#pragma endscop\n" for region in regions)
    return f"void {name}(int n, double A[n][n], double B[n][n], double u[n], double v[n]) {{\n{body}}}\n"


WORK = nest(SCALE) + nest(ADD)
OTHER = nest("B[i][j] = 1;") + nest("u[i] += B[i][j];")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SCHEDTREE_STATE", str(tmp_path / "state"))


def opened(text, scop=None):
    Path("k.c").write_text(text)
    return schedtree.load("k.c", scop=scop)


def by_script(session):
    return schedtree.load("k.sched")


def by_replay(session):
    return schedtree.load("k.c").replay("k.sched")


def by_journal(session):
    steps = [(entry.parent, entry.step) for entry in session.history.entries(1)]
    kept = journal.Journal("k.c", [], session.source.scop, None, "")
    kept.record(steps, len(steps), session.recorded_code())
    kept.close(keep=True)
    return resumed("k.c")


def resumed(file):
    (found,) = journal.unfinished(file)
    again = reopen(file, found.cflags, found.scop, found.format, found.steps, found.current, found.code, len)
    if again.lost:
        raise schedtree.SchedtreeError(again.lost[0])
    return again.session


def after_edit(before, steps, after, way=by_script, scop=None):
    session = opened(before, scop).apply_all(steps)
    session.save("k.sched")
    Path("k.c").write_text(after)
    return way(session)


def taken(session):
    return [str(call) for call in session.history.current.calls]


WAYS = pytest.mark.parametrize("way", [by_script, by_replay, by_journal])


@WAYS
@pytest.mark.parametrize(
    ("after", "region", "name"),
    [
        (function("g", OTHER) + function("f", WORK), 1, "S1"),
        (function("g", WORK) + function("f", WORK), 1, "S1"),
        (function("f", OTHER, WORK), 1, "S1"),
        (function("renamed", WORK), 0, "S1"),
        ("// new\n" + function("f", WORK.replace(" += ", " /* sum */\n  +=").replace("; ", ";\n")), 0, "S1"),
        (function("f", WORK.replace("+= A", "+= 3 * A")), 0, "S1"),
        (function("f", OTHER, WORK.replace("2 *", "3 *").replace("< n", "< n - 1")), 1, "S1"),
        (function("f", loop(CLEAR) + WORK), 0, "S2"),
        (function("f", nest(ADD)), 0, "S0"),
        (function("f", nest(ADD) + nest(SCALE)), 0, "S0"),
    ],
)
def test_steps_follow_their_statement(way, after, region, name):
    steps = ["tile S1.i S1.j sizes=4", "shift S1.j by=1 only=S1", 'order-before S1.j "{ S1[i, j] : j < 2 }"']
    session = after_edit(function("f", WORK), steps, after, way)
    assert (session.state.region, taken(session)) == (region, [step.replace("S1", name) for step in steps])
    assert session.program.by_name[name].source_text.startswith("v[i]")
    assert any("is now" in note for note in session.notes) == (
        (region, name) != (0, "S1") or "renamed" in after
    )


@WAYS
@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (function("f", WORK), function("g", OTHER), "region of f that the steps were taken on is gone"),
        (function("f", WORK) + function("g", WORK), function("g", WORK), "is gone"),
        (function("f", WORK, WORK.replace("2", "3")), function("f", WORK.replace("2", "3")), "is gone"),
        (function("f", WORK), function("f", WORK, WORK), "is ambiguous"),
        (function("f", WORK, WORK), function("f", WORK), "is ambiguous"),
        (function("f", WORK), function("f", OTHER), "none of the statements"),
        (function("f", WORK), function("f", nest(SCALE) + nest("u[i] += A[i][j];")), "that was S1 is gone"),
        (function("f", WORK), function("f", WORK + nest(ADD)), "cannot be told from another"),
    ],
)
def test_steps_stop_where_their_code_is_gone_or_ambiguous(way, before, after, message):
    with pytest.raises(schedtree.SchedtreeError, match=message):
        after_edit(before, ["tile S1.i"], after, way)


def test_twins_are_told_apart_by_their_order():
    twice = loop(CLEAR) + loop(CLEAR)
    before = function("f", twice, twice)
    session = after_edit(before, ["reverse S1.i"], function("g", OTHER) + before, scop=1)
    assert (session.state.region, taken(session)) == (2, ["reverse S1.i"])


@WAYS
def test_region_steps_follow_too(way):
    before = function("f", WORK) + function("g", OTHER)
    after = function("h", loop(CLEAR)) + function("g", loop(CLEAR) + OTHER) + function("f", WORK)
    session = after_edit(before, ["tile S0.i", "region 1", "tile S0.j", "region 0"], after, way)
    assert taken(session) == ["tile S0.i", "region 1", "tile S1.j", "region 2"]
    session.save("again.sched")
    assert schedtree.load("again.sched").export("c") == session.export("c")


def test_a_path_holds_only_while_the_tree_keeps_its_shape():
    before, steps = function("f", WORK), ["reverse /0/0/0"]
    assert taken(after_edit(before, steps, before.replace("2 *", "3 *"))) == steps
    for region in loop(CLEAR) + WORK, nest(ADD) + nest(SCALE):
        with pytest.raises(schedtree.SchedtreeError, match=r"k\.sched:2: .* could be another node"):
            after_edit(before, steps, function("f", region))


def test_a_bare_loop_name_keeps_its_loop():
    first, second, new = loop("u[x] = 0;", "x"), loop("v[y] = 1;", "y"), loop("A[x][x] = 5;", "x")
    before = function("f", first + second)
    assert taken(after_edit(before, ["reverse x"], function("f", new + first + second))) == ["reverse S1.x"]
    with pytest.raises(schedtree.SchedtreeError, match="the loop that was x is gone"):
        after_edit(before, ["reverse x"], function("f", new + second))


def test_isl_text_stops_when_loops_change_places():
    swapped = function("f", loop(loop(SCALE, "i"), "j"))
    assert taken(after_edit(function("f", nest(SCALE)), ["reverse S0.j"], swapped)) == ["reverse S0.j"]
    with pytest.raises(schedtree.SchedtreeError, match="counts loops by position"):
        after_edit(function("f", nest(SCALE)), ['order-before / "{ S0[i, j] : j < 2 }"'], swapped)


def test_random_edits_never_move_a_step_to_another_statement():
    """Each statement writes its own row, which tells it from the others whatever else is edited."""
    followed = 0
    for seed in range(40):
        rng = random.Random(seed)
        rows = rng.sample("abcdef", 4)

        def text(rows, edited=""):
            nests = (loop(f"{row}[i] = {7 if row in edited else 1};") for row in rows)
            return f"double a[9], b[9], c[9], d[9], e[9], f[9];\n{function('k', ''.join(nests))}"

        at, later = rng.randrange(4), rng.sample("abcdef", rng.randint(2, 6))
        try:
            session = after_edit(text(rows), [f"reverse S{at}.i"], text(later, rng.sample("abcdef", 2)))
        except schedtree.SchedtreeError:
            continue
        assert taken(session) == [f"reverse S{later.index(rows[at])}.i"]
        followed += 1
    assert followed > 15


def test_a_saved_script_is_not_forced_on_another_region():
    text = function("f", WORK) + function("g", WORK)
    opened(text).tile("S0.i").save("k.sched")
    for way in lambda: schedtree.load("k.sched", scop=1), lambda: schedtree.load("k.c:g").replay("k.sched"):
        with pytest.raises(schedtree.SchedtreeError, match=r"taken on region 0 .* not on region 1"):
            way()
    assert taken(schedtree.load("k.c").region(1).replay("k.sched")) == ["region 1", "region 0", "tile S0.i"]


def test_typed_steps_and_sweeps_follow():
    first = opened(function("f", WORK)).tile("S1.i")
    first.save("k.sched")
    Path("k.sched").write_text(Path("k.sched").read_text() + "unroll S1.j factor={b}\n")
    session = opened(function("f", loop(CLEAR) + WORK))
    assert steps_for_today(session, [Script.read("k.sched")]) == ["tile S2.i", 'unroll S2.j factor="{b}"']
    take_given(session, [], ["reverse S0.i"], len, first.recorded_code())
    assert taken(session) == ["reverse S1.i"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#: format 3", "k.sched:2: this release reads formats 1 and 2, not 3"),
        ("#: format 2 rules=99", "does not know the rules 99"),
        ("#: format 2\n#: region 0 function=f", "k.sched:3: this `#:` line is damaged"),
        ("#: format 2\n#: statement S0 loops= digests=a,b,c", "k.sched:3: this `#:` line is damaged"),
    ],
)
def test_a_record_that_cannot_be_read(line, message):
    opened(function("f", WORK))
    Path("k.sched").write_text(f"load k.c\n{line}\n")
    with pytest.raises(schedtree.SchedtreeError, match=re.escape(message)):
        schedtree.load("k.sched")


def test_a_region_is_named_by_function_or_line():
    opened(function("f", WORK) + function("g", loop(CLEAR), OTHER))
    line = Path("k.c").read_text().splitlines().index(loop(CLEAR).strip()) + 1
    Path("k.sched").write_text(f"load k.c:{line}\n#: a comment\nreverse i\n")
    names = ["k.c:f", f"k.c:{line}", f"k.c:{line}:7:", "k.sched"]
    assert [schedtree.load(name).state.region for name in names] == [0, 1, 1, 1]
    assert schedtree.load("k.c").replay("k.sched").state.region == 1
    assert schedtree.load("k.c:g", scop=2).state.region == 2
    assert "u[i] = 0" in CliRunner().invoke(cli, ["replay", f"k.c:{line}", "--emit", "code"]).stdout
    for name, message in (
        ("k.c:g", "2 regions in a function g"),
        ("k.c:h", "no region in"),
        ("k.c:1", "on line 1"),
    ):
        with pytest.raises(schedtree.SchedtreeError, match=message):
            schedtree.load(name)
    Path("k.c:f").write_text(function("other", loop(CLEAR)))
    assert schedtree.load("k.c:f").program.name == "other"


@pytest.fixture
def stored():
    """The files of format 1. By today's rules, `update` is one region, and its statements have other numbers."""
    shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)
    assert len(schedtree.load("two.c").state.document.titles) == 2


def assert_as_released(session):
    assert session.export("isl") + session.region(2).export("isl") == Path("trees.txt").read_text()


def test_a_script_of_format_1_opens_whole_and_is_saved_as_format_2(stored):
    session = schedtree.load("two.sched")
    session.save("again.sched")
    assert "#: format 2 rules=1\n" in Path("again.sched").read_text()
    for each in session, schedtree.load("again.sched"), schedtree.load("two.c").replay("two.sched"):
        assert_as_released(each)


def test_a_journal_of_format_1_opens_whole(stored):
    journal.state_directory().mkdir()
    assert json.loads(Path("two.jsonl").read_text().partition("\n")[0])["journal"] == 1
    shutil.copy("two.jsonl", journal.state_directory() / f"{journal._prefix('two.c')}old.jsonl")
    session = resumed("two.c")
    assert len(session.history) == 8
    assert_as_released(session)


@pytest.mark.parametrize(
    ("script", "is_earlier"),
    [
        ("load two.c --scop 1\nreverse S0.i", True),
        ("load two.c --scop 1\nreverse S0.i\n#: format 2", False),
        ("load two.c:update\nreverse S0.i", False),
        ("load two.c --scop 1\ntile S2.j", False),
    ],
)
def test_which_numbering_a_script_written_by_hand_gets(stored, script, is_earlier):
    Path("own.sched").write_text(script)
    session = schedtree.load("own.sched")
    assert len(session.program.statements) == (1 if is_earlier else 4)
    assert any("earlier release" in note for note in session.notes) == is_earlier


@pytest.mark.parametrize("output", ["loop", "loop.sched", "loop/out.sched", "loop/out.c"])
def test_a_loop_of_links_is_an_error_and_stays(output):
    opened(function("f", WORK))
    link = Path(output.partition("/")[0])
    link.symlink_to(link)
    result = CliRunner().invoke(cli, ["replay", "k.c", "-o", output])
    assert result.exit_code == 2 and "symbolic links" in result.stderr and link.is_symlink()
    with pytest.raises(schedtree.SchedtreeError, match="symbolic links"):
        schedtree.load("k.c").use_tree(f"{link}/../{link}/a.st")


def test_a_script_written_by_hand_gets_todays_model_where_the_numbering_is_the_same(tmp_path):
    loop = "for (int i = 0; i < n; i++) { a[i] = 1; __builtin_memset(b + i, 0, sizeof *b); }"
    (tmp_path / "k.c").write_text(
        f"void f(int n, int *a, int *b) {{\n#pragma scop\n{loop}\n#pragma endscop\n}}"
    )
    (tmp_path / "k.sched").write_text("load k.c\nreverse i\n")
    assert schedtree.load(tmp_path / "k.sched").verdict.legal
