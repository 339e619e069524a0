"""C's syntax tree as plain values, with the questions that need no context."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Literal, TypeVar

T = TypeVar("T")
LOOPS = frozenset({"for", "while", "do"})
STEPS = {"x++": 1, "++x": 1, "x--": -1, "--x": -1}


@dataclass(frozen=True, eq=False)
class CType:
    """What the reader needs to know about a C type."""

    kind: Literal["integer", "float", "pointer", "array", "struct", "union", "other"]
    spelling: str  # with typedef names, without qualifiers
    canonical: str
    bits: int = 0
    signed: bool = False
    target: CType | None = None  # what a pointer points to, or an array's element
    volatile: bool = False
    const: bool = False
    restrict: bool = False
    has_const_member: bool = False
    is_packed: bool = False  # a struct or union that may not align its members
    derivations: int = 0  # the `*` and `[]` that the declarator itself spells
    clang_kind: str = "Void"  # clang's name for the kind of type, such as `Vector` or `Atomic`
    attributes: frozenset[str] = frozenset()  # of its typedefs, struct or union
    declarations: tuple[object, ...] = ()  # libclang's cursors for those
    is_reference: bool = False  # of C++. It is modelled as a pointer that each use follows
    library_class: str = ""  # `vector`, `array`, `span`, `unique_ptr` or `complex`, of the C++ library
    runs_code: bool = False  # a class that is not plain data, so making, copying or ending one may be a call

    @property
    def least(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def most(self) -> int:
        return (1 << self.bits - self.signed) - 1

    @property
    def wraps(self) -> bool:
        """Whether stepping past the end is defined."""
        return not self.signed or self.bits < 32

    @property
    def innermost(self) -> CType:
        return self.target.innermost if self.kind == "array" and self.target else self

    @property
    def base(self) -> CType:
        """What is left without all pointers and arrays."""
        return self.target.base if self.target else self

    def holds(self, other: CType) -> bool:
        return self.least <= other.least and other.most <= self.most


NO_TYPE = CType("other", "void", "void")


@dataclass(frozen=True)
class MemberAccess:
    """What to write after an object, to reach a member that is private or belongs to a library's container."""

    container: str = ""  # the `library_class` whose `data` or `size` this is
    value: str | None = None  # such as `.size()`, or a getter's `.columns()`
    first_element: str | None = None  # such as `.x(0)`, for a private array with an accessor
    needs_mutable: bool = False  # those methods cannot be called on a constant object
    owner: object = None  # identifies the class whose methods may name it


@dataclass(eq=False)
class Symbol:
    """A declared variable, function, enumerator or member."""

    kind: Literal["local", "argument", "static", "function", "enumerator", "field", "other"]
    name: str
    type: CType
    begin: int  # of its declaration; -1 in another file
    at: int  # of its name there, or of the macro that holds the name
    handle: object  # libclang's cursor
    invalid: bool = False  # a declaration of it has an error
    is_per_thread: bool = False
    is_system: bool = False  # a system header declares it
    attributes: frozenset[str] = frozenset()  # from all of the user's declarations; `asm` for an asm label
    shares_storage: bool = False  # a member of a union, or a bit-field
    qualifier: str = ""  # the `::space::` that C++ code may have to put before its name
    is_cpp_function: bool = False  # so it is not the C library's, whatever its name
    is_implied: bool = False  # no declaration spells it, as for `this`
    is_captured: bool = False  # by a lambda
    must_stay: bool = False  # its declaration cannot be parted from its value, as for a constant of C++
    access: MemberAccess | None = None  # for a member that is not simply reached by `.name`

    @property
    def is_never_null(self) -> bool:
        return self.type.is_reference or (self.name == "this" and self.is_implied)

    @property
    def spelling(self) -> str:
        text = self.qualifier + self.name
        return f"({text})" if "," in self.qualifier else text  # it may become a macro's argument

    original: Symbol | None = None  # the variable of which this is an OpenMP loop's private copy

    @property
    def is_variable(self) -> bool:
        return self.kind in ("local", "argument", "static")

    @property
    def is_pointer(self) -> bool:
        return self.type.kind == "pointer" or (self.type.kind == "array" and self.kind == "argument")


@dataclass(eq=False, slots=True)
class CNode:
    """A statement or an expression. Positions are byte offsets in the user's file, or -1 outside it."""

    kind: str
    begin: int  # `begin` and `end` take in the whole of any macro call that they fall in
    end: int
    at: int  # of the first token if the file spells it, else of the macro that does
    in_macro: bool
    handle: object
    type: CType = NO_TYPE
    operator: str = ""  # or a label, the name of a declared type, or what an unknown construct starts with
    symbol: Symbol | None = None
    children: list[CNode] = field(default_factory=list)
    type_names: tuple[str, ...] = ()  # the typedefs that it spells, and members that it names without `this`
    is_implied: bool = False  # C++ means it without a token of its own, as the `*` on each use of a reference
    # Set by `finish`: its function's nodes in the order of `walk`, which of them are its own, and kept answers.
    _order: list[CNode] | None = field(default=None, init=False, repr=False)
    _part: slice = field(init=False, repr=False)
    _answers: dict[object, Any] | None = field(default=None, init=False, repr=False)

    def finish(self) -> None:
        """Promise that this tree will not change again, so that answers about it can be kept."""
        order = list(self.walk())
        for at in reversed(range(len(order))):
            stop = at + 1
            for child in order[at].children:
                stop += child._part.stop - child._part.start
            order[at]._order, order[at]._part = order, slice(at, stop)

    def walk(self) -> Iterator[CNode]:
        return self._descend() if self._order is None else iter(self._order[self._part])

    def _descend(self) -> Iterator[CNode]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += node.children[::-1]

    @property
    def bare(self) -> CNode:
        """Without parentheses and implicit conversions."""
        node = self
        while node.kind in ("paren", "convert"):
            node = node.children[0]
        return node

    @property
    def written(self) -> CNode:
        """Without what C++ implies around it either, such as the `.data()` in `v[i]`."""
        node = self.bare
        while node.is_implied and node.children:
            node = node.children[0].bare
        return node

    @property
    def variable(self) -> Symbol | None:
        """The variable, if this is just its name."""
        node = self.bare
        return node.symbol if node.kind == "name" and node.symbol and node.symbol.is_variable else None

    @property
    def target(self) -> CNode | None:
        """What an assignment, `++` or `--` changes."""
        changes = self.kind == "assign" or (self.kind == "unary" and self.operator in STEPS)
        return self.children[0].bare if changes else None

    @property
    def writes_through_choice(self) -> bool:
        """Whether it changes, or takes the address of, an lvalue such as `_Generic(…)` or a vector's `v.x`."""
        if self.is_implied:
            return False
        node = self.children[0].bare if self.kind == "unary" and self.operator == "&" else self.target
        while (
            node and (node.kind == "member" or node.operator == "part") and not node.children[0].type.target
        ):
            node = node.children[0].bare
        return node is not None and node.kind in ("generic", "unknown") and node.type.kind != "array"

    @property
    def initializer(self) -> CNode | None:
        return self.children[-1] if self.kind == "variable" and self.operator == "=" else None

    @property
    def definition(self) -> tuple[Symbol, CNode] | None:
        """The variable and its value, for `x = value` and `T x = value`."""
        if self.symbol and self.initializer:
            return self.symbol, self.initializer
        if self.kind == "assign" and self.operator == "=" and (variable := self.children[0].variable):
            return variable, self.children[1]
        return None

    @property
    def callee(self) -> Symbol | None:
        symbol = self.children[0].bare.symbol
        return symbol if symbol and symbol.kind == "function" else None

    def mentions(self, symbol: Symbol) -> bool:
        return symbol in _symbols(self)


def node_memo(question: Callable[[CNode], T]) -> Callable[[CNode], T]:
    """As `memo`, for a question about a node. A node that is not finished keeps no answer."""

    @wraps(question)
    def lookup(node: CNode) -> T:
        if node._order is None:
            return question(node)
        if node._answers is None:
            node._answers = {}
        if question not in node._answers:
            node._answers[question] = question(node)
        answer: T = node._answers[question]
        return answer

    return lookup


@node_memo
def _symbols(root: CNode) -> set[Symbol | None]:
    return {node.symbol for node in root.walk()}


@node_memo
def kinds_in(root: CNode) -> frozenset[str]:
    return frozenset([node.kind for node in root.walk()])


def assigned(*nodes: CNode) -> set[Symbol]:
    """The variables that are declared or changed by name."""
    return {variable for root in nodes for variable in _assigned(root)}


@node_memo
def _assigned(root: CNode) -> tuple[Symbol, ...]:
    found: dict[Symbol, None] = {}
    for node in root.walk():
        if node.kind == "variable" and node.symbol:
            found[node.symbol] = None
        elif node.kind in ("assign", "unary") and (target := node.target) and (variable := target.variable):
            found[variable] = None
    return tuple(found)


def addressed(*nodes: CNode) -> set[Symbol]:
    """The variables x of each `&x`."""
    return {variable for root in nodes for variable in _addressed(root)}


@node_memo
def _addressed(root: CNode) -> list[Symbol]:
    takers = (node for node in root.walk() if node.kind == "unary" and node.operator == "&")
    # An object that is only handed to its methods stays what it is, although its members may change.
    wanted = (node for node in takers if not (node.is_implied and node.children[0].type.kind == "struct"))
    return [variable for node in wanted if (variable := node.children[0].variable)]


def jumps(node: CNode, wanted: frozenset[str] = frozenset({"break", "continue"})) -> set[str]:
    """Which of `break` and `continue` leave this statement."""
    if node.kind in wanted:
        return {node.kind}
    if node.kind in LOOPS or wanted.isdisjoint(kinds_in(node)):
        return set()
    inner = wanted - {"break"} if node.kind == "switch" else wanted
    return {jump for child in node.children for jump in jumps(child, inner)}


def operands(node: CNode, operator: str) -> list[CNode]:
    """The parts of `a, b, c` or `a && b && c`."""
    inner = node.bare
    if inner.kind == "binary" and inner.operator == operator:
        return [part for child in inner.children for part in operands(child, operator)]
    return [node]


def access_path(node: CNode) -> tuple[Symbol | str, ...]:
    """The variable and the members that an lvalue goes through; empty if it starts elsewhere."""
    node = node.bare
    if variable := node.variable:
        return (variable,)
    if node.kind not in ("member", "subscript", "unary", "binary", "cast") or not node.children:
        return ()
    outer = access_path(node.children[0])
    return (*outer, node.symbol.name) if outer and node.symbol else outer
