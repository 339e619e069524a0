import pytest

import schedtree
from schedtree.model.steps.call import Call
from schedtree.model.steps.registry import all_steps
from schedtree.model.views.data import Selection
from schedtree.model.views.forms import form_of, step_of
from support import EXAMPLES


@pytest.fixture(scope="module")
def state():
    return schedtree.load(EXAMPLES / "gemm.c").apply("merge-bands i").state


def filled(state, text):
    values = {}
    for field in form_of(state, Selection(), text).fields:
        assert not field.choices or field.value in field.choices
        values.setdefault(field.name, []).append(field.value)
    return values


@pytest.mark.parametrize("verb", [name for name, step in all_steps().items() if step.example])
def test_a_steps_example_comes_back_from_its_form(verb):
    bare = schedtree.Session('domain: "{ T[] }"').state
    example = Call.parse(form_of(bare, Selection(), verb).example)
    back = Call.parse(step_of(verb, filled(bare, str(example))))
    assert back.words == example.words
    assert set(example.options) <= set(back.options)


def test_tile_has_a_size_for_each_loop(state):
    values = filled(state, "tile /0 sizes=8")
    assert values == {"loops": ["S0.i", "S0.j", ""], "sizes": ["8", "8"], "inner": ["", ""]}
    values |= {"loops": ["S0.i", "S0.j", "S1.k"], "sizes": ["8", "16"]}
    assert step_of("tile", values) == "tile S0.i S0.j S1.k sizes=8,16,16"
    assert step_of("tile", values | {"loops": ["S0.i", "", ""]}) == "tile S0.i sizes=8"


def test_an_empty_field_does_not_move_the_later_ones(state):
    text = step_of("insert-mark", {"node": [""], "name": ["two words"]})
    assert filled(state, text) == {"node": [""], "name": ["two words"]}
