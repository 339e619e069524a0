"""isl's own printout of the generated code, as its `isl_codegen` tool gives it."""

import islpy as isl

from ..formats.isl_files import MapInput
from ..ir.program import Program
from ..support.isltools import CONTEXT, isl_errors, options, parse, text_of
from ..tree.lowering import lower
from ..tree.nodes import Domain
from ..tree.writer import to_isl


def isl_ast(program: Program, tree: Domain) -> str:
    with isl_errors("cannot generate code"), options(ast_build_detect_min_max=1, ast_print_outermost_block=0):
        origin = program.origin
        if isinstance(origin, MapInput) and tree is program.tree:
            # Read again: isl's queries reorder an object's constraints in place, which changes the code.
            build = isl.AstBuild.from_context(parse(isl.Set, text_of(origin.context)))
            build = build.set_options(parse(isl.UnionMap, text_of(origin.options)))
            return build.node_from_schedule_map(parse(isl.UnionMap, text_of(origin.schedule))).to_C_str()
        build = isl.AstBuild.from_context(program.valid_parameters) if origin else isl.AstBuild.alloc(CONTEXT)
        return build.node_from_schedule(to_isl(lower(tree))).to_C_str()
