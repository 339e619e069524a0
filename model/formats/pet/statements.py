"""One of pet's statements: its accesses, and C text rebuilt from its expression tree."""

import re

import islpy as isl

from ... import limits
from ...ir.expressions import (
    Counter,
    Pieces,
    Reference,
    merged,
)
from ...ir.reductions import with_reduction
from ...ir.statements import Access, Mode, Statement
from ...support.isltools import IN, OUT, PARAM, SET, maps_of, tuple_name
from ...tree.yamldoc import Item
from ..flat import parameters_of
from ..problem import check_statement, located
from ..statement_parser import (
    ASSIGNMENT,
    ASSIGNMENTS,
    CHOICE,
    OPERAND,
    PRECEDENCE,
    PREFIX,
    parse_expression,
    parse_statement,
)
from ..statement_text import Expressions, isl_names
from .storage import Storage, path_of


def operation_of(item: Item) -> str:
    """The outermost operator of a statement; `kill` and `assume` are statements that compute nothing."""
    expression = item.field("body").fields().get("expr")
    operation = expression.fields().get("operation") if expression else None
    return operation.text() if operation else ""


def instances_of(item: Item) -> isl.Set:
    """A statement under a condition on data has the values of that data wrapped into its domain."""
    domain = item.field("domain").isl(isl.Set)
    domain = domain.unwrap().domain() if domain.is_wrapping() else domain
    if not tuple_name(domain):
        raise item.field("domain").error("the domain does not name its statement")
    return domain


class StatementReader:
    def __init__(self, item: Item, storage: Storage) -> None:
        self.item = item
        self.storage = storage
        self.domain = instances_of(item)
        names = (self.domain.get_dim_name(SET, i) or f"i{i}" for i in range(self.domain.n_dim()))
        self.counters = isl_names(names, parameters_of(self.domain))
        self.expressions = Expressions(self.domain, self.counters)
        self.accesses: list[Access] = []
        self.calls: set[str] = set()
        self.open_calls = 0  # around the part being read
        self.certain = True  # whether the part being read runs in every instance

    def statement(self) -> Statement:
        fields = self.item.fields()
        if "arguments" in fields:
            test = self._condition(fields["arguments"].items())
            self.certain = False
            text = ("if (", *test, ") ", *self._tree(self.item.field("body")))
        else:
            text = self._tree(self.item.field("body"))
        return with_reduction(
            Statement(tuple_name(self.domain), self.domain, tuple(self.accesses), parse_statement(text))
        )

    def _condition(self, arguments: list[Item]) -> Pieces:
        """An argument without a value, such as the test of the iteration before the first, is ignored."""
        wrapped = self.item.field("domain").isl(isl.Set)
        if not wrapped.is_wrapping() or wrapped.unwrap().dim(OUT) != len(arguments):
            raise self.item.field("domain").error(f"expected the values of {len(arguments)} arguments here")
        values = [self._expression(argument, PRECEDENCE["<"] + 1) for argument in arguments]
        for position, argument in enumerate(arguments):
            index = argument.fields().get("index")
            defined = index.isl(isl.MultiPwAff).domain() if index else self.domain
            wanted = wrapped.unwrap().plain_get_val_if_fixed(OUT, position)
            if not defined.is_wrapping() and not self.domain.is_subset(defined):
                test = self._cut(self.expressions.c_test(defined))
                values[position] = ("(", *test, " ? ", *values[position], f" : {wanted})")
        scope = self._scope(wrapped.get_space(), len(values))
        anywhere = isl.Map.from_domain_and_range(isl.Set.universe(self.domain.get_space()), _values(wrapped))
        is_same_everywhere = anywhere.intersect_domain(self.domain).wrap().is_equal(wrapped)
        return self._cut(scope.c_test(anywhere.wrap() if is_same_everywhere else wrapped), values)

    def _scope(self, space: isl.Space, arguments: int) -> Expressions:
        if not arguments:
            return self.expressions
        anything = isl.Map.universe(space.unwrap()).intersect_domain(self.domain).wrap()
        return Expressions(anything, [*self.counters, *(f"_i{i}" for i in range(arguments))])

    def _cut(self, text: str, arguments: list[Pieces] | None = None) -> Pieces:
        holes: dict[str, Pieces] = {name: (Counter.of(name, i),) for i, name in enumerate(self.counters)}
        holes |= {f"_i{i}": argument for i, argument in enumerate(arguments or ())}
        return merged([part for word in re.split(r"(\w+)", text) for part in holes.get(word, (word,))])

    def _tree(self, item: Item) -> Pieces:
        kind = item.field("type").text()
        if kind == "expression":
            return (*self._expression(item.field("expr"), 0), ";")
        self.certain = False  # pet promises nothing about the parts of a compound statement

        def value(key: str) -> Pieces:
            return self._expression(item.field(key), 0)

        def body(key: str) -> Pieces:
            return (
                _braced([self._tree(item.field(key))])
                if not _is_block(item.field(key))
                else self._tree(item.field(key))
            )

        match kind:
            case "block":
                children = item.fields().get("children")
                return _braced([self._tree(child) for child in (children.items() if children else ())])
            case "break" | "continue":
                return (f"{kind};",)
            case "return":
                return ("return ", *value("expr"), ";")
            case "declaration":
                return ("/* declares ", *value("variable"), " */")
            case "declaration-init":
                return (*value("variable"), " = ", *value("initialization"), ";")
            case "if" | "if-else":
                then = ("if (", *value("condition"), ") ", *body("then"))
                return (*then, " else ", *body("else")) if kind == "if-else" else then
            case "while":
                return ("while (", *value("condition"), ") ", *body("body"))
            case "infinite-loop":
                return ("for (;;) ", *body("body"))
            case "for":
                counter = value("variable")
                head = (*counter, " = ", *value("initialization"), "; ", *value("condition"), "; ", *counter)
                return ("for (", *head, " += ", *value("increment"), ") ", *body("body"))
        raise item.field("type").error(f"unknown kind of statement {kind!r}")

    def _expression(self, item: Item, context: int) -> Pieces:
        """In parentheses if it binds less tightly than the precedence `context`."""
        fields = item.fields()
        arguments = fields["arguments"].items() if "arguments" in fields else []
        text: Pieces
        match kind := item.field("type").text():
            case "int" | "double":
                text = (fields.get("string", item.field("value")).text(),)
                own = PREFIX if str(text[0]).startswith("-") else OPERAND
            case "access":
                text, own = self._access(item, arguments)
            case "call":
                self.calls.add(name := item.field("name").text())
                text, own = self._call(name, arguments), OPERAND
            case "cast" if len(arguments) == 1:
                text = (f"({item.field('type_name').text()})", *self._expression(arguments[0], PREFIX))
                own = PREFIX
            case "op":
                text, own = self._operation(item.field("operation"), arguments)
            case _:
                raise item.error(f"unknown kind of expression {kind!r} with {len(arguments)} arguments")
        return ("(", *text, ")") if own < context else text

    def _call(self, name: str, arguments: list[Item]) -> Pieces:
        self.open_calls += 1
        listed = [part for argument in arguments for part in (", ", *self._expression(argument, ASSIGNMENT))]
        self.open_calls -= 1
        return (f"{name}(", *listed[1:], ")")

    def _operation(self, item: Item, arguments: list[Item]) -> tuple[Pieces, int]:
        operator = item.text()
        match arguments:
            case [operand] if operator in ("++", "--"):  # pet writes ++x and x++ alike
                return (*self._expression(operand, OPERAND), operator), OPERAND
            case [operand] if operator in ("-", "&", "~", "!"):
                return (operator, *self._expression(operand, OPERAND)), PREFIX
            case [_] if operator in ("kill", "assume"):
                return self._call(f"__pencil_{operator}", arguments), OPERAND
            case [left, right] if operator in ASSIGNMENTS:
                target = self._expression(left, PREFIX)
                return (*target, f" {operator} ", *self._expression(right, ASSIGNMENT)), ASSIGNMENT
            case [left, right] if operator in PRECEDENCE:
                own = PRECEDENCE[operator]
                read = self._perhaps if operator in ("&&", "||") else self._expression
                return (*self._expression(left, own), f" {operator} ", *read(right, own + 1)), own
            case [test, yes, no] if operator == "?:":
                head = self._expression(test, CHOICE + 1)
                return (
                    *head,
                    " ? ",
                    *self._perhaps(yes, CHOICE),
                    " : ",
                    *self._perhaps(no, CHOICE),
                ), CHOICE
        raise item.error(f"unknown operation {operator!r} with {len(arguments)} arguments")

    def _perhaps(self, item: Item, context: int) -> Pieces:
        before, self.certain = self.certain, False
        text = self._expression(item, context)
        self.certain = before
        return text

    def _access(self, item: Item, arguments: list[Item]) -> tuple[Pieces, int]:
        index = item.field("index").isl(isl.MultiPwAff)
        values = [self._expression(argument, OPERAND) for argument in arguments]
        space = index.get_space()
        if (
            space.is_set()
            or space.domain().is_wrapping() != bool(values)
            or space.dim(IN) != self.domain.n_dim() + len(values)
        ):
            raise item.field("index").error(
                "the index does not fit the statement's coordinates and arguments"
            )
        with located(item.field("index").place):
            check_statement(_of_instances(isl.Map.universe(space)), self.domain, "the index")
        scope = self._scope(space.domain(), len(values))
        subscripts = [self._subscript(index.get_at(i), scope, values) for i in range(index.dim(OUT))]
        if not space.has_tuple_id(OUT) and not space.range().is_wrapping():
            if len(subscripts) != 1:
                raise item.field("index").error("expected an array or one value")
            return subscripts[0], OPERAND if _is_operand(subscripts[0]) else CHOICE
        first = len(self.accesses)
        is_element = self._record(item, index)
        path = path_of(space.range())
        if is_element and len(path) == 1 and first < len(self.accesses):
            own = tuple(range(first, len(self.accesses)))
            return (Reference.of(path[0][0], map(parse_expression, subscripts), own),), OPERAND
        text: list[str | Counter | Reference] = []
        for name, rank in path:
            text.append(f".{name}" if text and name else name)
            text += (part for _ in range(rank) for part in ("[", *subscripts.pop(0), "]"))
        return tuple(text), OPERAND

    def _subscript(self, value: isl.PwAff, scope: Expressions, arguments: list[Pieces]) -> Pieces:
        if value.involves_nan() or not value.n_piece():
            return ("0",)  # never evaluated
        if not arguments and (simple := re.search(r"\[([\w, ]*)\] -> \[\((\w+)\)\] \}$", str(value))):
            names = simple[1].split(", ")
            return self._cut(self.counters[names.index(simple[2])] if simple[2] in names else simple[2])
        return self._cut(scope.c_text(value), arguments)

    def _record(self, item: Item, index: isl.MultiPwAff) -> bool:
        """Add an expression's accesses. Returns whether they are just the element that it names."""
        fields = item.fields()
        depth = fields["depth"].text() if "depth" in fields else "0"
        if not re.fullmatch("[0-9]{1,9}", depth) or int(depth) > limits.RELATION_COLUMNS:
            raise fields["depth"].error(f"a depth is a number up to {limits.RELATION_COLUMNS}, not {depth!r}")
        named, is_element = [isl.Map.from_multi_pw_aff(index)], True
        for flag, key, mode in ("read", "may_read", Mode.READ), ("write", "may_write", Mode.WRITE):
            if "kill" in fields or not item.field(flag).flag():
                continue
            stated = fields[key].isl(isl.UnionMap) if key in fields else None
            if "must_write" in fields:
                touched = isl.UnionMap.from_map(named[0]) if stated is None else stated
                sure = touched.is_subset(fields["must_write"].isl(isl.UnionMap))
            else:  # a function need not write what it is passed
                sure = stated is None and not self.open_calls
            for relation in named if stated is None else maps_of(stated):
                direct = not relation.get_space().domain().is_wrapping()
                relation = _of_instances(relation)
                with located(item.place):
                    check_statement(relation, self.domain, "the access")
                for array, part in self.storage.relations(relation, int(depth) if stated is None else 0):
                    whole = part.dim(OUT) == index.dim(OUT) and array == index.get_space().get_tuple_name(OUT)
                    is_element &= whole and (stated is None or part.is_subset(_of_instances(named[0])))
                    must = self.certain and sure and direct and part.dim(OUT) == relation.dim(OUT)
                    own = Mode.MAY_WRITE if mode is Mode.WRITE and not must else mode
                    self.accesses.append(
                        Access(array, own, part, direct and part.dim(OUT) == relation.dim(OUT))
                    )
        return is_element


def _of_instances(relation: isl.Map) -> isl.Map:
    """For any value of the data that the subscripts depend on."""
    return relation.domain_factor_domain() if relation.get_space().domain().is_wrapping() else relation


def _values(wrapped: isl.Set) -> isl.Set:
    values = wrapped.unwrap().range()
    return values.project_out(PARAM, 0, values.dim(PARAM)).coalesce()


def _is_block(item: Item) -> bool:
    return item.field("type").text() == "block"


def _is_operand(text: Pieces) -> bool:
    return len(text) == 1 and (not isinstance(text[0], str) or bool(re.fullmatch(r"\w+", text[0])))


def _braced(statements: list[Pieces]) -> Pieces:
    lines = [part for statement in statements for part in ("\n", *statement)]
    return ("{", *(part.replace("\n", "\n  ") if isinstance(part, str) else part for part in lines), "\n}")
