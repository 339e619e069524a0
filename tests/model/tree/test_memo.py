import copyreg
import pickle

import islpy as isl

from schedtree.model.support.memo import memo
from schedtree.model.tree.nodes import Member


def counting(answer):
    calls = []

    @memo
    def _spaces(value, *others):
        calls.append(value)
        return answer

    return _spaces, calls


def test_functions_with_one_name_keep_their_own_results():
    points = isl.UnionSet("{ S[i] }")
    (first, first_calls), (second, _) = counting(1), counting(2)
    assert [first(points), second(points), first(points)] == [1, 2, 1]
    assert len(first_calls) == 1


def test_a_result_is_reused_only_with_the_same_other_arguments():
    points, a, b = isl.UnionSet("{ S[i] }"), [], []
    function, calls = counting(1)
    for other in (a, a, b):
        function(points, other)
    assert len(calls) == 2


def test_results_are_not_pickled():
    member = Member(isl.UnionPwAff("{ S[i] -> [(i)] }"), "i")
    function, calls = counting(lambda: "cannot be pickled")
    function(member)
    function(pickle.loads(pickle.dumps(member)))
    assert len(calls) == 2


def test_islpy_pickles_as_it_does_without_schedtree():
    assert not [kind for kind in copyreg.dispatch_table if kind.__module__.startswith("islpy")]
