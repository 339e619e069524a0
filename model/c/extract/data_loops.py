"""Loops that are not affine as they stand.

In the order of preference, such a loop gets closed forms for its running variables, a superset domain with
guards for the parts of its header that are data, or a band that only numbers its iterations.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

import islpy as isl

from ...ir.expressions import Counter
from ...ir.guards import DataLoop
from ...ir.statements import Mode
from ...support.isltools import IN
from ..parse.syntax import CNode, Symbol, addressed, assigned, jumps, operands
from .control import Modelled, NotAffine
from .data_branches import FLAG, DataBranches, require_loop
from .drafts import Item, LoopDraft, StatementDraft, drafts_in, loops_in
from .effects import Effects, RegionFacts
from .entry import expected_values, may_change
from .headers import DataHeader, data_header, stands_alone, with_one_counter
from .lifting import has_loop
from .loops import Header, header_of
from .polynomials import Value, repeated
from .regions import Region
from .running import RunningVariables, pending, trips
from .scope import CScope, Expected, Formula, Guard, KnownValue, Running, Term, as_number, number, varies
from .typed_tree import value_type


class DataLoops(DataBranches):
    """Models a region so that no loop is hidden by the construct around it."""

    def __init__(self, context: RegionFacts, region: Region) -> None:
        super().__init__(context, region)
        self._region, self._running = region, RunningVariables(context)

    def _first_scope(self) -> CScope:
        return replace(super()._first_scope(), known=expected_values(self._context, self._region))

    def _statement(self, node: CNode, scope: CScope) -> Modelled:
        advanced = None if self._is_probing else self._running.advanced(node, scope)
        if advanced is None:
            return super()._statement(node, scope)
        return self._advanced(advanced, lambda rest, during: super(DataLoops, self)._statement(rest, during))

    def _declaration(self, node: CNode, scope: CScope, is_top: bool) -> Modelled:
        plain = super()._declaration
        advanced = None if self._is_probing else self._running.advanced(node, scope)
        if advanced is None:
            return plain(node, scope, is_top)
        return self._advanced(advanced, lambda rest, during: plain(rest, during, is_top))

    def _advanced(
        self, advanced: tuple[CNode | None, CScope, CScope], model: Callable[[CNode, CScope], Modelled]
    ) -> Modelled:
        rest, during, after = advanced
        outcome = model(rest, during) if rest else Modelled([], during)
        facts = {variable: fact for variable in after.known if (fact := pending(after, variable))}
        return Modelled(outcome.items, replace(outcome.after, known={**outcome.after.known, **facts}))

    def _loop(self, node: CNode, scope: CScope) -> Modelled:
        """Try each way to model it. If none works, the reason is that of the one that got furthest."""
        failure, relied = None, self._parameters.relied
        hiding: tuple[Modelled, isl.Set] | None = None
        ways = (self._with_running, self._plain, self._with_superset, self._numbered)
        # OpenMP needs a loop's number of iterations beforehand, so a guard cannot stand for its test.
        for way in ways[:2] if node in self.barriers.marked else ways:
            self._parameters.relied = relied
            try:
                with self._jumping({}):
                    outcome = way(node, scope)
            except NotAffine as error:
                failure = error if failure is None or way == self._with_superset else failure
                continue
            if outcome and way == self._plain and _hides_loop_behind_continue(node, outcome):
                hiding = outcome, self._parameters.relied
            elif outcome and not (hiding and way == self._numbered):
                return outcome
        if hiding:
            outcome, self._parameters.relied = hiding
            return outcome
        assert failure
        raise NotAffine(failure.reason)

    def _counted(self, node: CNode, scope: CScope) -> tuple[Modelled, Header]:
        """The clauses that run before a loop, and its header with one counter."""
        header = header_of(node, self._source)
        if header is None:
            raise NotAffine(
                "its test comes last" if node.kind == "do" else "a macro hides a part of its header"
            )
        clauses, header = with_one_counter(header, node, self._source) if node.kind == "for" else ([], header)
        if header.counter in self._context.invariants.addressed and header.counter in addressed(node):
            raise NotAffine(f"the address of {header.counter.name} is taken")
        return self._clauses(clauses, node, scope), header

    def _plain(self, node: CNode, scope: CScope) -> Modelled:
        self._require_no_running(node, scope)
        before, header = self._counted(node, scope)
        return self._affine(node, header, before)

    def _affine(self, node: CNode, header: Header, before: Modelled) -> Modelled:
        """An affine loop. Its other steps come last in the body, unless they have closed forms."""
        tail = [step for step in header.tail if not assigned(step) <= header.rates.keys()]
        if tail and any(map(jumps, header.body)):
            raise NotAffine("it has no single counter")
        outcome = self._affine_loop(node, header, before.after)
        loop, after = outcome.items[-1], outcome.after
        assert isinstance(loop, LoopDraft)
        if tail:
            if any(step.mentions(variable) for step in tail for variable in header.rates):
                raise NotAffine("it has no single counter")
            end = loop.iterations.scope.forgetting(assigned(*header.body))
            if any(pending(end, v) for v in assigned(*header.body) for step in tail if step.mentions(v)):
                raise NotAffine("it has no single counter")
            loop.body += self._clauses(tail, node, end).items
        if not loop.iterations.is_endless:
            for variable, rate in header.rates.items():
                after = after.advancing(variable, repeated(rate, trips(loop.iterations)))
            after = self._with_last_value(loop, after)
        return Modelled([*before.items, *outcome.items], after)

    def _with_last_value(self, loop: LoopDraft, scope: CScope) -> CScope:
        """For a later loop that goes on with the counter."""
        counter, usage, node = loop.counter, self._context.usage, loop.node
        if (
            counter is None
            or loop.header.declares_counter
            or usage.is_shared(counter)
            or loop.iterations.c_type
        ):
            return scope
        if not usage.is_read_within(counter, node.end, self._region.bounds.end):
            return scope
        return scope.knowing(counter, KnownValue(Value(loop.iterations.last_value)))

    def _with_running(self, node: CNode, scope: CScope) -> Modelled | None:
        if not self._running.may_have_any(node):
            return None
        try:
            before, header = self._counted(node, scope)
            rates = self._running.rates(node, header, before.after)
            rates = {v: rate for v, rate in rates.items() if not self._is_under_pragma(v, node)}
            self._require_no_running(node, before.after, but=rates)
            started = {v: self._started(v, node, before.after) for v in rates if not pending(before.after, v)}
            if not rates:
                return None
            scope = replace(before.after, known={**before.after.known, **started})
            outcome = self._affine(node, replace(header, rates=rates), replace(before, after=scope))
        except NotAffine:
            return None
        kept = (part for draft in drafts_in(outcome.items[-1:]) for part in draft.nodes)
        if not assigned(*kept).isdisjoint(rates) or next(loops_in(outcome.items)).iterations.is_endless:
            return None  # an update has ended up inside a larger statement
        items, after = [*outcome.items], outcome.after
        for variable in started:
            fact = pending(after, variable)
            assert fact
            if self._is_needed_after(variable, node, before.after):
                items.append(self._set(variable, after, fact))
            after = after.knowing(variable, replace(fact, is_pending=False) if fact.base else None)
        return Modelled(items, after)

    def _is_under_pragma(self, variable: Symbol, loop: CNode) -> bool:
        """Whether OpenMP gives its updates another meaning. A closed form would also hide a race."""
        marked = (
            node for node in loop.walk() if node in self.barriers.marked or self.barriers.pragma_on(node)
        )
        return any(variable in assigned(node) for node in marked)

    def _started(self, variable: Symbol, loop: CNode, scope: CScope) -> Running:
        base = scope.known.get(variable)
        others = (
            part for part in self._region.statements for node in part.walk() if _changes(node, variable, loop)
        )
        is_as_on_entry = not any(others) and not self._is_needed_after(variable, loop, scope)
        first = self._values.known(variable, scope) if isinstance(base, Formula | Expected) else None
        only_rises = all(node.operator in ("x++", "++x") for node in loop.walk() if _changes(node, variable))
        is_natural = first is not None and not first.products and (as_number(first.affine) or 0) >= 0
        is_natural &= first is not None and first.affine.is_cst() and variable.type.canonical == "int"
        return Running(base, Value(number(0, scope.depth)), True, is_as_on_entry, is_natural and only_rises)

    def _is_needed_after(self, variable: Symbol, loop: CNode, scope: CScope) -> bool:
        """Whether the value that a loop leaves in a variable may be read, also by the loop's next run."""
        usage = self._context.usage
        if loop.begin <= variable.at < loop.end:
            return False
        is_reset = isinstance(scope.known.get(variable), Formula)
        is_carried = usage.repeats(loop.begin, variable) and usage.is_read_within(
            variable, loop.begin, loop.end
        )
        return usage.is_read_after(variable, loop.begin, loop.end) or (is_carried and not is_reset)

    def _with_superset(self, node: CNode, scope: CScope) -> Modelled | None:
        self._require_no_running(node, scope)
        before, header = self._counted(node, scope)
        self._require_plain_counter(node, header)
        scope = before.after
        found = data_header(header, scope, self._values, self._context.loops)
        if found is None:
            return None
        breaks = any("break" in jumps(statement) for statement in header.body)
        is_irregular = breaks or bool(found.open_tests and not found.bound)
        is_affine = found.limit is None and found.stride is None and not found.open_tests
        if (is_irregular or is_affine) and not has_loop(*header.body):
            return None
        pragma, has_data = self.barriers.marked.get(node), found.bound or found.limit is not None
        if pragma and (is_irregular or (pragma.is_worksharing and has_data)):
            raise NotAffine("its bounds depend on data; read them into variables before the region")
        try:
            items = self._superset(node, header, found, scope, breaks)
        except NotAffine:
            if pragma or not (found.bound and found.is_bounded and has_loop(*header.body)):
                raise
            items = self._superset(node, header, replace(found, bound=None), scope, breaks)
        return Modelled([*before.items, *items], scope.forgetting(assigned(node)))

    def _superset(
        self, node: CNode, header: Header, found: DataHeader, scope: CScope, breaks: bool
    ) -> list[Item]:
        counter = header.counter
        assert counter
        is_needed = self._is_needed_after(counter, node, scope)
        retested = () if found.bound else found.open_tests
        is_unit = found.stride is None and abs(found.iterations.step) == 1
        if (breaks or retested) and (is_needed or not (is_unit or found.is_bounded)):
            raise NotAffine(f"the last value of {counter.name} depends on data")
        items, guards, ends = self._bounds(node, counter, found, scope)
        running = self._variable(node, "running", FLAG, scope) if breaks or retested else None
        if running:
            items.append(self._set(running, scope, "1"))
            guards.append(Guard(running))
        inner, body = found.iterations.scope.under(*guards), list[Item]()
        if running and retested:
            assert header.test
            self._require_text(header.test, node)
            body.append(self._test(running, header.test, inner)[0])
            if sum(touch.mode is not Mode.READ for touch in next(drafts_in(body)).touches) > 1:
                raise NotAffine("its test has an effect")
        self._note_late_start(scope, inner)
        statements = self._opened(header.body)
        if running or has_loop(*statements):
            body += self._guarded_body(node, statements, inner, running)
        else:
            body += self._body(statements, inner)
        body += self._clauses(header.tail, node, inner.forgetting(assigned(*header.body))).items
        self._require_unseen_counter(counter, body)
        if running:
            require_loop(body, "data decides when it ends")
        self._require_fixed_bound(found, counter, items, body)
        items.append(
            LoopDraft(node, header, replace(found.iterations, scope=inner), scope, body, is_affine=False)
        )
        if is_needed and not header.declares_counter:
            items.append(self._last_value(counter, found, ends, scope.forgetting(assigned(node))))
        return items

    def _bounds(
        self, node: CNode, counter: Symbol, found: DataHeader, scope: CScope
    ) -> tuple[list[Item], list[Guard], tuple[Term, Term | None]]:
        """The statements that store the start and the bound, the guards, and terms for the two."""
        items: list[Item] = []
        own, rising = (
            Counter.of(counter.name, scope.depth, value_type(counter.type)),
            found.iterations.step > 0,
        )
        loop = DataLoop(counter.name, None if found.is_bounded else own.type, found.limit)
        guards, start, end = [], found.start, None
        if not isinstance(start, isl.PwAff):
            if isinstance(start, CNode):
                self._require_text(start, node)
            first = self._variable(node, f"{counter.name}_first", counter.type, scope)
            items.append(self._set(first, scope, start))
            guards.append(Guard((">=" if rising else "<=", own, first), loop))
            start = first
        if found.bound:
            operator, bound = found.bound
            self._require_text(bound, node)
            end = self._variable(node, f"{counter.name}_bound", bound.type, scope)
            items.append(self._set(end, scope.forgetting(assigned(node)), bound))
            guards.append(Guard((operator, own, end), None if found.is_bounded else loop))
        if (stride := found.stride) is not None:
            is_regular = isinstance(start, isl.PwAff) and not varies(start) and not varies(stride)
            spacing = stride.drop_dims(IN, 0, scope.depth) if is_regular else None
            spaced = DataLoop(counter.name, spacing=spacing) if is_regular else None
            guards.append(Guard(("==", ("%", ("-", own, start), stride), 0), spaced))
        return items, guards, (start, end)

    def _require_fixed_bound(
        self, found: DataHeader, counter: Symbol, before: list[Item], body: list[Item]
    ) -> None:
        depth = found.iterations.scope.depth - 1
        drafts = list(drafts_in(body))
        wheres = (draft.scope.where for draft in drafts if not draft.scope.where.is_empty())
        if found.limit is not None and any(not where.get_stride(depth).is_one() for where in wheres):
            raise NotAffine(
                f"{counter.name} starts at a value from data, and a condition picks some of its values"
            )
        if found.bound:
            bound = next(draft for draft in drafts_in(before) if found.bound[1] in draft.nodes)
            changed = assigned(*(node for draft in drafts for node in draft.nodes))
            changed |= {loop.counter for loop in loops_in(body) if loop.counter}
            changed |= {draft.setting.variable for draft in drafts if draft.setting}
            is_named = any(map(found.bound[1].mentions, changed))
            if is_named or may_change(self._context, bound.touches[:-1], drafts, counter):
                raise NotAffine(
                    f"its body may change the bound of {counter.name}; read that into a variable first"
                )

    def _last_value(
        self, counter: Symbol, found: DataHeader, ends: tuple[Term, Term | None], scope: CScope
    ) -> StatementDraft:
        (start, end), step = ends, found.iterations.step
        operator = found.bound[0] if found.bound else "<" if step > 0 else ">"
        if end is None:
            end = found.iterations.last_value
        elif found.is_bounded:
            raise NotAffine(f"the last value of {counter.name} depends on data")
        size: Term = abs(step) if found.stride is None else found.stride
        entered, is_strict = (start, f" {operator} ", end, " ? "), not operator.endswith("=")
        if is_strict and found.stride is None and abs(step) == 1:
            return self._set(counter, scope, *entered, end, " : ", start)
        far, near = (end, start) if step > 0 else (start, end)
        distance = ("((long long)", far, " - ", near, " - 1)" if is_strict else ")")
        moved = (start, " + (" if step > 0 else " - (", *distance, " / ", size, " + 1) * ", size)
        return self._set(counter, scope, *entered, *moved, " : ", start)

    def _numbered(self, node: CNode, scope: CScope) -> Modelled | None:
        """Any loop: its iterations are numbered from 0, and a flag tells when they are over."""
        header = self._clauses_of(node)
        if header is None or not has_loop(*header.body) or self._values.calls.never_ends(node):
            return None
        if node in self.barriers.marked:
            return None
        self._require_no_running(node, scope)
        before = self._clauses([header.first] if header.first else [], node, scope)
        scope = before.after.forgetting(assigned(node))
        iterations = self._context.loops.iterations(Header((node,)), scope)
        if iterations is None:
            return None
        running = self._variable(node, "running", FLAG, scope)
        inner = iterations.scope.under(Guard(running, DataLoop("t")))
        self._note_late_start(scope, inner)
        test: list[Item] = []
        if header.test and node.kind != "do":
            self._require_text(header.test, node)
            test.append(self._test(running, header.test, inner)[0])
        body = [*test, *self._guarded_body(node, self._opened(header.body), inner, running)]
        require_loop(body, "it has no single counter")
        if node.kind == "do":
            assert header.test
            self._require_text(header.test, node)
            body.append(self._test(running, header.test, inner)[0])
        body += self._clauses([header.advance] if header.advance else [], node, inner).items
        numbered = replace(iterations, scope=inner, is_endless=False)
        loop = LoopDraft(node, Header(header.body), numbered, scope, body, is_affine=False)
        return Modelled([*before.items, self._set(running, scope, "1"), loop], scope)

    def _clauses_of(self, loop: CNode) -> Header | None:
        """The parts of a loop as they are written."""
        if loop.kind != "for":
            test, body = loop.children if loop.kind == "while" else loop.children[::-1]
            return Header((body,), test=test)
        header = header_of(loop, self._source)
        if header and header.advances_in_test:
            assert header.test
            written = next(part for part in loop.children if part.begin == header.test.begin)
            return replace(header, test=written, advance=None, advances_in_test=False)
        return header

    def _clauses(self, clauses: Sequence[CNode], loop: CNode, scope: CScope) -> Modelled:
        """Parts of a loop's header as statements."""
        items: list[Item] = []
        for clause in clauses:
            if clause.kind == "declaration":
                if loop.in_macro:
                    raise NotAffine("a macro hides a part of its header")
                outcome = self._declaration(clause, scope, False)
                items, scope = items + outcome.items, outcome.after
                continue
            parts = operands(clause, ",")
            for part in parts if all(stands_alone(each, loop, self._source) for each in parts) else [clause]:
                self._require_text(part, loop)
                effects = Effects(self._context)
                before, scope = scope, effects.expression(part, scope)
                self.unknown_calls |= effects.unknown_calls
                items.append(
                    StatementDraft(before, effects.touches, (part,), part.begin, part.end, closing=";")
                )
        return Modelled(items, scope)

    def _require_no_running(self, loop: CNode, scope: CScope, but: Collection[Symbol] = ()) -> None:
        if scope.has_running and any(pending(scope, v) and v not in but for v in assigned(loop)):
            raise NotAffine("it is not affine")


def _changes(node: CNode, variable: Symbol, outside: CNode | None = None) -> bool:
    if outside is not None and outside.begin <= node.begin < outside.end:
        return (node.kind == "variable" and node.symbol is variable) or _is_start(node, variable)
    return (
        node.symbol is variable
        if node.kind == "variable"
        else bool(node.target and node.target.variable is variable)
    )


def _is_start(node: CNode, variable: Symbol) -> bool:
    """Whether it gives the variable a value that does not come from its old one."""
    definition = node.definition
    return bool(definition and definition[0] is variable and not definition[1].mentions(variable))


def _hides_loop_behind_continue(loop: CNode, outcome: Modelled) -> bool:
    own = next(item for item in reversed(outcome.items) if isinstance(item, LoopDraft) and item.node is loop)
    last = own.body[-1] if own.body else None
    return isinstance(last, StatementDraft) and last.opening[:1] == ("do {",) and has_loop(*last.nodes)
