"""isl's own printout of the generated code, as its `isl_codegen` tool gives it."""

import islpy as isl

from ..ir.program import Program
from ..support.isltools import CONTEXT, isl_errors, options, parse, text_of
from ..tree.lowering import lower
from ..tree.nodes import Context, Domain
from ..tree.writer import to_isl


def isl_ast(program: Program, tree: Domain) -> str:
    with isl_errors("cannot generate code"), options(ast_build_detect_min_max=1, ast_print_outermost_block=0):
        given = program.origin.schedule_map()
        if given and tree is program.tree:
            # Read again: isl's queries reorder an object's constraints in place, which changes the code.
            build = isl.AstBuild.from_context(parse(isl.Set, text_of(given.context)))
            build = build.set_options(parse(isl.UnionMap, text_of(given.options)))
            return build.node_from_schedule_map(parse(isl.UnionMap, text_of(given.schedule))).to_C_str()
        return _build(program.valid_parameters, tree).node_from_schedule(to_isl(lower(tree))).to_C_str()


def _build(known: isl.Set, tree: Domain) -> isl.AstBuild:
    """A build that knows `known`. As in `isl_codegen`, it has no context if the tree says as much itself."""
    top = tree.child
    if known.plain_is_universe() or (isinstance(top, Context) and top.condition.params().is_subset(known)):
        return isl.AstBuild.alloc(CONTEXT)
    return isl.AstBuild.from_context(known)
