import json
import stat

import pytest

from schedtree.model.session.journal import Journal, state_directory, unfinished

STEPS = [(0, "tile i"), (0, "insert-mark i 'é \"\n'"), (2, "!reverse i")]


@pytest.fixture(autouse=True)
def private(tmp_path, monkeypatch):
    monkeypatch.setenv("SCHEDTREE_STATE", str(tmp_path / "state"))


def written(file="a.c", close=True):
    journal = Journal(file, ["-DN=8"], 1, None, "digest")
    for count in range(1, len(STEPS) + 1):
        journal.record(STEPS[:count], count)
    journal.record(STEPS, 1)
    if close:
        journal.close(keep=True)
    return journal


def test_the_history_comes_back_for_its_file_alone(tmp_path):
    written(str(tmp_path / "a.c"))
    (tmp_path / "link.c").symlink_to("a.c")
    (found,) = unfinished(str(tmp_path / "link.c"))
    assert (found.steps, found.current, found.cflags, found.scop) == (STEPS, 1, ("-DN=8",), 1)
    assert stat.S_IMODE(found.path.stat().st_mode) == 0o600
    assert unfinished(str(tmp_path / "b.c")) == []


def test_a_running_session_s_journal_is_not_offered():
    first, second = written(close=False), written(close=False)
    assert unfinished("a.c") == []
    first.close(keep=True)
    second.close(keep=False)
    assert len(unfinished("a.c")) == len(list(state_directory().iterdir())) == 1


def test_a_journal_cut_off_anywhere_gives_the_steps_before_the_cut():
    written()
    path = unfinished("a.c")[0].path
    data = path.read_bytes()
    for size in range(len(data)):
        path.write_bytes(data[:size])
        whole = sum(line.startswith(b'{"from') and line.endswith(b'"}') for line in data[:size].splitlines())
        assert [each.steps for each in unfinished("a.c")] == [STEPS[:whole]] * bool(whole)


@pytest.mark.parametrize(
    "line", ['{"from": 9, "step": "x"}', '{"at": -1}', "[]", "7", '{"from": null}', "\udcff"]
)
def test_reading_stops_at_a_damaged_line(line):
    written()
    with unfinished("a.c")[0].path.open("a", errors="surrogateescape") as stream:
        stream.write(f'{line}\n{{"from": 0, "step": "later"}}\n')
    assert unfinished("a.c")[0].steps == STEPS


def test_another_version_is_left_alone():
    written()
    path = unfinished("a.c")[0].path
    header, rest = path.read_text().split("\n", 1)
    path.write_text(json.dumps(json.loads(header) | {"journal": 3}) + "\n" + rest)
    assert unfinished("a.c") == [] and path.exists()
