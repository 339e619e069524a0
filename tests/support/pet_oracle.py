"""Compares a region's model with the one that pet's test suite expects."""

import re

import islpy as isl
import yaml

from schedtree.model.ir.statements import Mode

DIM = isl.dim_type


def expected_model(path):
    return yaml.load(path.with_suffix(".scop").read_text(), yaml.BaseLoader)


def is_exact(model):
    """Whether no domain, subscript or statement of pet's depends on data."""
    for statement in model.get("statements", []):
        if "arguments" in statement or statement["body"]["type"] != "expression":
            return False
        for access in _accesses(statement["body"]["expr"]):
            if "arguments" in access or "__pet_test" in access["index"]:
                return False
    return True


def differences(path, model, program):
    lines = path.read_text().splitlines()
    theirs = [
        s for s in model.get("statements", []) if _computes(s, lines) and not isl.Set(s["domain"]).is_empty()
    ]
    ours = [s for s in program.statements if not s.implicit and not s.domain.is_empty()]
    if [int(s["line"]) for s in theirs] != [s.span.line for s in ours]:
        return ["statements"]
    valid = isl.Set(model["context"]).intersect(program.origin.checks.relied)
    found = set()
    for expected, statement in zip(theirs, ours, strict=True):
        domain = isl.Set(expected["domain"]).intersect_params(valid).reset_tuple_id()
        if domain.n_dim() != statement.domain.n_dim() or not domain.is_equal(
            statement.domain.intersect_params(valid).reset_tuple_id()
        ):
            found.add("domain")
            continue
        for kind, writes in (("read", False), ("write", True)):
            if not _their_accesses(expected, kind, domain).is_equal(
                _our_accesses(program, statement, writes, domain)
            ):
                found.add(kind)
    return sorted(found)


def _computes(statement, lines):
    """Not a kill, an assumption or a part of a loop's header."""
    if statement["body"]["expr"].get("operation") in ("kill", "assume"):
        return False
    return not re.search(r"\bfor \(", lines[int(statement["line"]) - 1])


def _accesses(expression):
    if expression["type"] == "access":
        yield expression
    for argument in expression.get("arguments", []):
        yield from _accesses(argument)


def _their_accesses(statement, kind, domain):
    result = isl.UnionMap("{ }")
    for access in _accesses(statement["body"]["expr"]):
        relations = []
        if f"may_{kind}" in access:
            isl.UnionMap(access[f"may_{kind}"]).foreach_map(relations.append)
        elif access.get(kind) == "1":
            relations = [isl.Map.from_multi_pw_aff(isl.MultiPwAff(access["index"]))]
        for relation in relations:
            if name := relation.get_tuple_name(DIM.out):  # without a name it is a value, not memory
                result = result.union(_plain(relation.flatten_range(), re.sub(r"_\d+$", "", name), domain))
    return result


def _our_accesses(program, statement, writes, domain):
    """Without the side effects of calls, and a temporary's copy for each iteration: pet has neither."""
    result = isl.UnionMap("{ }")
    for access in statement.accesses:
        if (access.mode is not Mode.READ) == writes and not access.callee and access.array != "outside":
            name = re.sub(r"\.|->", "_", program.label(access.array))
            relation = access.relation.project_out(DIM.out, 0, program.arrays[access.array].generated)
            if "->" in program.label(access.array):  # pet reads p->x as p[0].x
                relation = relation.insert_dims(DIM.out, 0, 1).fix_val(DIM.out, 0, isl.Val(0))
            result = result.union(_plain(relation, name, domain))
    return result


def _plain(relation, name, domain):
    return relation.reset_tuple_id(DIM.in_).set_tuple_name(DIM.out, name).intersect_domain(domain)
