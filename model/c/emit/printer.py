"""Prints generated code as lines of C, each linked to the node that it comes from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import reduce

from ...codegen.expressions import tidy
from ...codegen.generate import taken_names
from ...codegen.syntax import Block, Buffer, Declare, Expr, For, If, Item, Marked, Op, Positions, Run, runs
from ...ir.program import Program
from ...ir.statements import Counter, Reference, Text, holes
from ...support.memo import memo
from ...tree.naming import fresh_name

HELPERS = ("min", "max", "floord")
_PRECEDENCE = {"?:": 3, "||": 4, "&&": 5, "==": 9, "<": 10, "<=": 10, ">": 10, ">=": 10}
_PRECEDENCE |= {"+": 12, "-": 12, "*": 13, "/": 13, "%": 13, "neg": 14}
_OPERAND = 15
_FITS_INT = re.compile(r"(signed )?int|(un)?signed (char|short)( int)?|char|short( int)?|_Bool")


@dataclass(frozen=True, slots=True)
class Line:
    level: int  # of indentation
    text: str
    positions: Positions  # of the node that the line belongs to
    member: int | None = None  # on the lines of a loop
    statement: str | None = None


@memo
def loop_type(program: Program) -> str:
    """The C type of all generated loop variables."""
    used = {parameter.c_type for parameter in program.parameters.values()}
    for statement in program.statements:
        counters = (*holes(statement.text or ()), *statement.hidden_counters)
        used.update(counter.c_type for counter in counters if isinstance(counter, Counter))
    return "int" if all(map(_FITS_INT.fullmatch, used - {""})) else "long"


class Printer:
    """`helpers` renames min, max and floord; `used_helpers` collects those that were printed.

    `around` are the variables of loops around the code.
    """

    def __init__(
        self, program: Program, helpers: Mapping[str, str] | None = None, around: Iterable[str] = ()
    ) -> None:
        self.program = program
        self.helpers = helpers or {}
        self.used_helpers: set[str] = set()
        self.loop_type = loop_type(program)
        self._variables = list(around)
        self._concurrent: list[For] = []
        self._scalars: set[str] = set()
        self._renamed: dict[str, str] = {}

    def lines(self, block: Block, level: int = 0) -> Iterator[Line]:
        for item in block:
            yield from self._item(item, level)

    def expression(self, expression: Expr, context: int = 0) -> str:
        """In parentheses if it binds less tightly than the precedence `context`."""
        if isinstance(expression, str):
            parameter = self.program.parameters.get(expression)
            return self._renamed.get(expression) or (parameter.text if parameter else expression)
        if isinstance(expression, int):
            return f"({expression})" if expression < 0 and context >= _PRECEDENCE["neg"] else str(expression)
        op, args = expression
        if op in HELPERS:
            self.used_helpers.add(op)
            return self._call(self.helpers.get(op, op), [self.expression(arg) for arg in args])
        own = _PRECEDENCE[op]
        if op == "neg":
            text = f"-{self.expression(args[0], _OPERAND)}"
        elif op == "?:":
            text = "{} ? {} : {}".format(*(self.expression(arg, own + 1) for arg in args))
        else:
            # Compilers warn about && inside || without parentheses.
            left, right = (own + 2, own + 2) if op == "||" else (own, own + 1)
            left = own if isinstance(args[0], Op) and args[0].op == op else left
            text = f"{self.expression(args[0], left)} {op} {self.expression(args[1], right)}"
        return f"({text})" if own < context else text

    def allocation(self, buffer: Buffer) -> list[str]:
        array = self.program.arrays[buffer.array]
        sizes = [*map(self.expression, buffer.sizes), *array.inner_sizes]
        element, name = array.element_type or "double", array.name
        if not sizes:
            self._scalars.add(name)
        else:
            self._scalars.discard(name)
        if not buffer.on_heap:
            return [f"{element} {name}{_brackets(sizes)};"]
        pointer = f"(*{name}){_brackets(sizes[1:])}" if sizes[1:] else f"*{name}"
        count = self.expression(buffer.sizes[0], _OPERAND)
        return [
            f"{element} {pointer} = __builtin_malloc(sizeof *{name} * {count});",
            f"if (!{name}) __builtin_abort();",
        ]

    def release(self, buffer: Buffer) -> list[str]:
        return [f"__builtin_free({buffer.array});"] * buffer.on_heap

    def _call(self, name: str, args: list[str]) -> str:
        """Balanced, because the helpers are macros that repeat their arguments."""
        if len(args) == 1:
            return args[0]
        half = (len(args) + 1) // 2
        return f"{name}({self._call(name, args[:half])}, {self._call(name, args[half:])})"

    def _item(self, item: Item, level: int) -> Iterator[Line]:
        if isinstance(item, Run):
            for text in self._run_in_scope(item):
                yield Line(level, text, item.positions, statement=item.name)
        elif isinstance(item, For):
            yield from self._loop(item, level)
        elif isinstance(item, If):
            yield from self._condition(item, level, "if")
        elif isinstance(item, Marked):
            yield Line(level, f"/* {re.sub(r'[*?](?=[/?])|/(?=[*])', _spaced, item.name)} */", _home(item))
            yield from self.lines(item.body, level)
        else:
            yield from self._braced("", (item,), level, _home(item))

    def _braced(
        self, head: str, body: Block, level: int, at: Positions, member: int | None = None
    ) -> Iterator[Line]:
        yield Line(level, f"{head} {{".lstrip(), at, member)
        yield from self._inside(body, level + 1)
        yield Line(level, "}", at, member)

    def _inside(self, body: Block, level: int) -> Iterator[Line]:
        """The content of a pair of braces."""
        if len(body) != 1 or not isinstance(declare := body[0], Declare):
            yield from self.lines(body, level)
            return
        at = _home(declare)
        yield from (Line(level, text, at) for b in declare.buffers for text in self.allocation(b))
        yield from self._inside(declare.body, level)
        yield from (Line(level, text, at) for b in declare.buffers for text in self.release(b))

    def _controlled(
        self, head: str, body: Block, level: int, at: Positions, member: int | None
    ) -> Iterator[Line]:
        if self._needs_braces(body):
            yield from self._braced(head, body, level, at, member)
        else:
            yield Line(level, head, at, member)
            yield from self.lines(body, level + 1)

    def _needs_braces(self, body: Block) -> bool:
        """Also wherever an `else` inside could seem to belong to an `if` outside."""
        if len(body) != 1:
            return True
        item = body[0]
        if isinstance(item, Run):
            text = item.statement.text if item.statement else None
            return any(isinstance(part, str) and ("\n" in part or "else" in part) for part in text or ())
        if isinstance(item, If):
            return bool(item.otherwise)
        return not isinstance(item, For) or bool(item.tags)

    def _condition(self, item: If, level: int, keyword: str) -> Iterator[Line]:
        head, at = f"{keyword} ({self.expression(item.test)})", _home(item)
        if not item.otherwise and keyword == "if":
            yield from self._controlled(head, item.then, level, at, None)
            return
        yield Line(level, f"{head} {{", at)
        yield from self._inside(item.then, level + 1)
        if len(item.otherwise) == 1 and isinstance(item.otherwise[0], If):
            yield from self._condition(item.otherwise[0], level, "} else if")
            return
        if item.otherwise:
            yield Line(level, "} else {", at)
            yield from self._inside(item.otherwise, level + 1)
        yield Line(level, "}", at)

    def _loop(self, loop: For, level: int) -> Iterator[Line]:
        name, at = loop.variable, loop.positions
        start = f"{self.loop_type} {name} = {self.expression(loop.start)}"
        self._variables.append(name)
        if loop.test is None:
            yield Line(level, "{", at, loop.member)
            yield Line(level + 1, f"{start};", at, loop.member)
            yield from self._inside(loop.body, level + 1)
            yield Line(level, "}", at, loop.member)
        else:
            if pragma := self._pragma(loop):
                yield Line(level, pragma, at, loop.member)
                self._concurrent.append(loop)
            sign = "+" if loop.step > 0 else "-"
            advance = f"{name}{sign}{sign}" if abs(loop.step) == 1 else f"{name} {sign}= {abs(loop.step)}"
            test = "" if loop.test == 1 else f" {self.expression(loop.test)}"
            yield from self._controlled(f"for ({start};{test}; {advance})", loop.body, level, at, loop.member)
            if pragma:
                self._concurrent.pop()
        self._variables.pop()

    def _pragma(self, loop: For) -> str:
        """OpenMP takes only loops with an end, and allows no threads to start inside a simd loop."""
        in_simd = any(outer.tags.vectorize for outer in self._concurrent)
        words = ["parallel for"] * bool(loop.tags.parallel and not in_simd) + ["simd"] * bool(
            loop.tags.vectorize
        )
        if not words or not (isinstance(loop.test, Op) and loop.test.args[0] == loop.variable):
            return ""
        for operator, array in loop.reductions:
            if self._is_scalar(array):
                name = array if array in self._scalars else self.program.label(array)
                words.append(f"reduction({operator.replace('-', '+')}: {name})")
        return f"#pragma omp {' '.join(words)}"

    def _is_scalar(self, name: str) -> bool:
        array = self.program.arrays.get(name)
        if array is None or array.temporary:
            return name in self._scalars
        return array.rank == 0 and array.label is None

    def _run(self, run: Run) -> list[str]:
        statement = run.statement
        if statement is None or statement.text is None:
            return [f"{run.name}({', '.join(map(self.expression, run.coordinates))});"]
        lines = self._text(statement.text, run).split("\n")
        shared = {
            array for loop in self._concurrent for _, array in loop.reductions if not self._is_scalar(array)
        }
        if shared and any(a.reduction and a.array in shared for a in statement.accesses or ()):
            lines.insert(0, "#pragma omp atomic")
        return lines

    def _run_in_scope(self, run: Run) -> list[str]:
        """Declare the counters that macros use. What they or the text's own variables can hide is copied first."""
        statement = run.statement
        hidden = [
            counter
            for counter in (statement.hidden_counters if statement else ())
            if run.value(counter) != counter.name or counter.c_type != self.loop_type
        ]
        if not hidden and not (statement and statement.declares):
            return self._run(run)
        names = [counter.name for counter in hidden]
        types = {name: self.loop_type for name in names if name in self._variables}
        for name, parameter in self.program.parameters.items():
            if (statement and statement.declares) or set(re.findall(r"\w+", parameter.text)) & set(names):
                types[name] = parameter.c_type
        saved: dict[str, str] = {}
        for name in types:
            others = [*self._variables, *saved.values(), *names]
            saved[name] = fresh_name(f"{name}_outer", others, taken_names(self.program))
        lines = [f"const {types[name]} {copy} = {self.expression(name)};" for name, copy in saved.items()]
        self._renamed = saved
        body = [f"{c.c_type} {c.name} = {self.expression(run.value(c))};" for c in hidden] + self._run(run)
        self._renamed = {}
        lines = [
            text for text, copy in zip(lines, saved.values(), strict=True) if any(copy in b for b in body)
        ]
        body = _block(body) if hidden else body
        return _block([*lines, *body]) if lines else body

    def _text(self, text: Text, run: Run, *, is_subscript: bool = False) -> str:
        match text:
            case (Counter() as counter, str() as rest) if is_subscript and isinstance(run.value(counter), Op):
                if offset := re.fullmatch(r"\s*([-+])\s*([1-9][0-9]{0,8})\s*", rest):
                    return self.expression(tidy(Op(offset[1], (run.value(counter), int(offset[2])))))
        pieces = []
        for position, part in enumerate(text):
            if isinstance(part, str):
                pieces.append(part)
            elif isinstance(part, Reference):
                pieces.append(self._reference(part, run))
            elif is_subscript and len(text) == 1:
                pieces.append(self.expression(run.value(part)))
            else:
                following = text[1] if is_subscript and position == 0 else ""
                leads_sum = isinstance(following, str) and re.match(r"\s*[-+][^-+=]", following + " ")
                pieces.append(self._counter(part, run, _PRECEDENCE["+"] if leads_sum else _OPERAND))
        return "".join(pieces)

    def _counter(self, counter: Counter, run: Run, context: int) -> str:
        value = run.value(counter)
        has_type = counter.c_type == self.loop_type and (self.loop_type == "int" or value in self._variables)
        if has_type or not counter.c_type:
            return self.expression(value, context)
        return f"(({counter.c_type}){self.expression(value, _OPERAND)})"

    def _reference(self, reference: Reference, run: Run) -> str:
        name, generated = reference.name, run.subscripts.get(reference)
        if generated is not None:
            assert run.statement and run.statement.accesses
            name = run.statement.accesses[reference.accesses[0]].array
        written = [self._text(subscript, run, is_subscript=True) for subscript in reference.subscripts]
        return name + _brackets([*map(self.expression, generated or ()), *written])


def _brackets(subscripts: list[str]) -> str:
    return "".join(f"[{subscript}]" for subscript in subscripts)


def _block(lines: list[str]) -> list[str]:
    return ["{", *(f"  {line}" for line in lines), "}"]


def _spaced(found: re.Match[str]) -> str:
    return f"{found[0]} "


def _home(item: Item) -> Positions:
    """The deepest node that holds all statements of an item."""

    def shared(a: Positions, b: Positions) -> Positions:
        return a[: next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))]

    return reduce(shared, (run.positions for run in runs((item,))))
