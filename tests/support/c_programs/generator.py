"""Random C kernels that are free of undefined behaviour and of races.

Integer data is unsigned, so any order of a reduction gives the same bits. Each counter carries the interval of
its values, which keeps subscripts inside the arrays of harness.c. A program draws only a few constructs, so
that they meet each other often and its loops stay simple enough for a compiler to vectorize.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from support.c_programs.constructs import CONSTRUCTS, INDEPENDENT, NEST, SHARED, STATEMENT
from support.c_programs.program import RandomProgram

LONGEST = 150  # the largest `len`
_KINDS = ["A", "A", "B", "M", "M", "V", "F", "F", "G", "wide", "cell", "grid", "R", "table", "local", "s"]
_LONG_KINDS = ["A", "B", "P", "P", "W", "W", "pair", "table"]


class Value(NamedTuple):
    text: str
    least: int
    most: int


class Generator:
    def __init__(self, rng, constructs=CONSTRUCTS):
        self.rng = rng
        self.serial = 0
        self.used, self.statements = [], []
        # Either short loops of any shape, or plain loops that are long enough for vector code.
        self.is_long = self.chance(0.75)
        self.budget = rng.randint(1, 2 if self.is_long else 4)
        self.oddness = self.pick(0, 0, 0.1) if self.is_long else self.pick(0.1, 0.3, 0.5, 0.8)
        self.kinds = rng.sample(_LONG_KINDS if self.is_long else _KINDS, rng.randint(2, 4))
        count = self.pick(1, 1, 2) if self.is_long else self.pick(0, 0, 1)
        self.drawn = rng.choices(constructs, [construct.weight for construct in constructs], k=count)
        self.pending = [construct for construct in self.drawn if construct.place == STATEMENT]

    def program(self):
        shared = [construct for construct in self.drawn if construct.place == SHARED]
        region = self.expand(shared[0], [Value("i", 0, LONGEST)], []) if shared else self.region()
        before = [construct.before for construct in self.used]
        after = [
            f"out[{at}] = {v};" for at, v in enumerate("ijkst") if self.chance(0.2 if v in "ijk" else 0.7)
        ]
        after += [construct.after for construct in self.used]
        if self.chance(0.05):
            region = f"unsigned top = n + 2;\n{region}\ntop += s;"
            after.append("out[5] = top;")
        if "local[" in region:
            before.append("unsigned local[48] = {1, 2, 3};")
            after.append(self.pick("out[6] = local[4] + 3 * local[5];", ""))
        program = RandomProgram(
            region,
            " ".join(dict.fromkeys(filter(None, before))),
            " ".join(dict.fromkeys(filter(None, after))),
            constructs=("long loops" if self.is_long else "odd nests", *{c.name: 0 for c in self.used}),
            statements=tuple(self.statements),
            verbs=tuple(verb for construct in self.used for verb in construct.verbs.split()),
            cflags=("-DNB=4+1",) if self.chance(0.1) else (),
            is_shared=bool(shared),
            has_aliases=any(construct.has_aliases for construct in self.used),
        )
        # Unmarked, the first region has to be the kernel's, and the loop of `bump` would come before it.
        has_team = any(
            f"#pragma omp {word}" in region for word in ("parallel\n", "single")
        )  # marks cannot hold these
        if (self.chance(0.3 if program.uses_openmp else 0.05) or has_team) and "bump" not in region:
            return replace(program, is_marked=False, constructs=(*program.constructs, "no #pragma scop"))
        return program

    def region(self):
        nests = dict.fromkeys(c.name for c in self.drawn if c.place == NEST)
        parts = [
            self.expand(next(c for c in self.drawn if c.name == name), [Value("i", 0, LONGEST)], [])
            for name in nests
        ]
        if not parts or self.pending or self.chance(0.2):
            parts.append(self.block([], [], in_loop=False))
        self.rng.shuffle(parts)
        return "\n".join(parts)

    def expand(self, construct, counters, scalars):
        """One of the construct's templates, with its placeholders filled in."""
        innermost = counters[-1:] if self.chance(0.9) else counters
        makers = {
            "i": lambda: self.subscript(innermost),
            "j": lambda: self.subscript(counters),
            "a": lambda: self.pick("ra", "ra", "ra", self.row(counters)),
            "b": lambda: self.pick("rb", "rb", "rb", self.row(counters)),
            "c": lambda: self.condition(counters),
            "L": lambda: "for (int i = 0; i < len; i++)",
            "I": lambda: self.pick(*INDEPENDENT),
            **dict.fromkeys("tu", lambda: self.fresh("w")),
            **dict.fromkeys("ef", lambda: self.element(counters, scalars)),
            **dict.fromkeys("vw", lambda: self.value(counters, scalars)),
            **dict.fromkeys("ST", lambda: self.assignment(counters, scalars)),
        }
        template = self.pick(*construct.templates)
        texts = {key: makers[key]() for key in dict.fromkeys(re.findall(r"\$(\w)", template))}
        text = re.sub(r"\$(\w)", lambda match: texts[match[1]], template)
        self.used.append(construct)
        self.statements.append(text)
        return text

    def subscript(self, counters):
        text = self.index(counters, LONGEST + 5, plain=True)
        return text if text.isalnum() else f"({text})"

    def row(self, counters):
        short = [f"{c.text} % 8" for c in counters if c.least >= 0 and c.most <= 9]
        return self.pick("ra", "rb", "2", *short, *short)

    def chance(self, probability):
        return self.rng.random() < probability

    def odd(self, share=1.0):
        return self.chance(self.oddness * share)

    def pick(self, *options):
        return self.rng.choice(options)

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def index(self, counters, most=40, plain=False):
        """An expression from 0 to `most`, all of whose partial sums are non-negative."""
        usable = [c for c in counters if c.most - c.least <= most - 4 and c.most <= most - 4]
        if not usable or self.chance(0.08):
            return str(self.rng.randint(0, 3))
        one = usable[-1] if self.chance(0.5) else self.pick(*usable)
        other = self.pick(*usable)
        shift = max(0, -one.least) + self.pick(0, 0, 0, 1, 2)
        text = f"{one.text} + {shift}" if shift else one.text
        if one.most + shift > most:
            return "1"
        if plain or not self.odd(0.5):
            return text
        options = [
            f"{one.most + 1} - {one.text}",
            f"({text}) / 2",
            f"({text}) % 3",
            f"({text}) >> 1",
            f"{one.text} > 0 ? {one.text} - 1 : 0",
            f"pick[{text}]",
            f"({text}) * ({text}) % 7",
            f"({text}) & 3",
            f"({text}) - u + u",
            f"(({text}) - 2 + z + 2) % 5",
        ]
        if other.least >= 0 and one.most + shift + other.most <= most:
            options += [f"{text} + {other.text}"] * 3
        if 2 * (one.most + shift) <= most:
            options.append(f"2 * ({text})")
        return self.pick(*options)

    def element(self, counters, scalars):
        if scalars and self.chance(0.4):
            return self.pick(*scalars).replace("@", self.index(counters, 7, plain=True))
        kind = self.pick(*self.kinds)
        row, column = (self.index(counters, 20, plain=kind in ("F", "G", "wide")) for _ in range(2))
        small = self.index(counters, 11, plain=True)
        return self.pick(
            *{
                "A": [f"A[{self.index(counters, 500)}]"] * 5 + [f"*(A + ({row}))"],
                "B": [f"B[{self.index(counters, 500)}]"],
                "M": [f"M[{row}][{column}]"],
                "V": [f"V[{row}][{column}]"],
                "F": [f"F[({row}) * ld + {column}]"] * 4
                + [f"AT({row}, {column})", f"F[{column}]", f"F[ld * ({row} + 1) - 1]"],
                "G": [
                    f"G[(({small}) * 24 + {row}) * ld + {column}]",
                    f"G[(({small}) * u + {row}) * ld + {column}]",
                ],
                "wide": [f"WIDE({row}, {column})"],
                "cell": [
                    f"cells[{row}].{member}"
                    for member in ("x", "y", "x", f"v[{small}]", "u.whole", "u.part[1]")
                ],
                "grid": [f"g->data[{row}]"] * 3 + ["g->sum"],
                "R": [f"R[{row}][{column}]"],
                "table": [f"table[{self.index(counters, 500)}]"] * 3 + ["trace"],
                "local": [f"local[{row}]"],
                "s": ["s", "t"],
                "P": [f"{name}[{self.index(counters, 159)}]" for name in "PQ"],
                "W": [f"W[{self.row(counters)}][{self.index(counters, 159)}]"],
                "pair": [f"pairs[{self.row(counters)}][{self.index(counters, 159)}].{self.pick('a', 'b')}"],
            }[kind]
        )

    def value(self, counters, scalars):
        terms = [
            f"{self.rng.randint(2, 9)}u * {self.element(counters, scalars)}"
            for _ in range(self.pick(0, 1, 1, 2))
        ]
        if counters and self.chance(0.6):
            counter = self.pick(*counters).text
            terms.append(
                self.pick(counter, counter, f"(({counter} - 3) / 2)", f"(unsigned)sizeof({counter})")
            )
        if self.odd(0.2):
            one, other = (self.element(counters, scalars) for _ in range(2))
            choice = f"({self.condition(counters)} ? {one} : {other})"
            terms.append(self.pick(f"twice({one})", f"MAX({one}, {other})", choice))
        return " + ".join(["1u", *terms])

    def condition(self, counters):
        one, other = (self.pick(*counters).text if counters else "n" for _ in range(2))
        simple = self.pick(
            *(f"{one} >= 1", f"{one} % 2 == 1", f"{one} != 2", f"{one} < {other}", f"{one} + {other} < n"),
            *(
                f"{one} / 2 == 1",
                f"({one} - 2) % 3 == -1",
                f"(unsigned)({one} - 1) < 3",
                f"{one} == m",
                "n > m",
            ),
            *(f"{one} % STEP == 0", f"(unsigned char)({one} + 254) < 2", f"!{one}", f"{one} - 1 < u"),
        )
        return (
            f"({simple} {self.pick('&&', '||')} {self.condition(counters)})"
            if self.chance(0.15)
            else f"({simple})"
        )

    def assignment(self, counters, scalars):
        target = self.element(counters, scalars)
        return f"{target} {self.pick('=', '=', '=', '+=', '+=', '^=')} {self.value(counters, scalars)};"

    def statement(self, counters, scalars, in_loop):
        self.budget -= 1
        if self.pending:
            return self.expand(self.pending.pop(), counters, scalars)
        self.statements.append(self.plain_or_odd_statement(counters, scalars, in_loop))
        return self.statements[-1]

    def plain_or_odd_statement(self, counters, scalars, in_loop):
        plain = self.assignment(counters, scalars)
        if not self.odd():
            return plain
        one, other = (self.element(counters, scalars) for _ in range(2))
        second, test, row = (
            self.assignment(counters, scalars),
            self.condition(counters),
            self.index(counters, 20),
        )
        inner = self.fresh("w")
        data = f"({one} & 2)"
        options = [
            f"if {test} {plain}",
            f"if {test} {plain} else {second}",
            f"if {data} {plain}",
            f"if ({test} && {data}) {{ {plain} }} else {{ {second} }}",
            f"{{ t = {self.value(counters, scalars)}; {one} = t * 3u; }}",
            f"SWAP({one}, {other});",
            f"{{ BOTH({one}, {other}); }}",
            f"{one} += note({self.value(counters, [])});" if one in "st" else f"note({other});",
            f"poke(&A[{row}]);",
            f"bump(B + ({row}), 3);",
            f"for (int {inner} = 0; {inner} < pick[{row}]; {inner}++) B[{inner}] += {inner} + 1u;",
            f"{{ unsigned {inner} = {one} & 7; while ({inner} > 1) {{ {inner} /= 2; {second} }} }}",
            f"switch ({one} & 3) {{ case 0: {plain} case 1: {second} break; default: s++; }}",
            f"{{ unsigned *{inner} = M[{row}]; {inner}[{self.index(counters, 20)}] += {other}; }}",
            f"{{ unsigned *{inner} = A + ({row}); *{inner}++ += 3; *{inner} ^= 1; }}",
            f"{{ int {inner} = {row}; A[{inner}] += {self.value(counters, scalars)}; }}",
            f"cells[{row}] = cells[{self.index(counters, 20)}];",
            f"{{ unsigned {inner}[2] = {{{one}, 5}}; {other} += {inner}[0] * {inner}[1]; }}",
        ]
        names = [counter.text for counter in counters]
        if any(c.text == "i" and c.least >= -3 for c in counters):
            options += [f"HERE += {self.value(counters, scalars)};"] * 2
        if "k" not in names:
            options += [f"for (k = pick[{row}]; k < 9; k++) A[k] ^= {other};", "s += k;"]
        if in_loop:
            jump = self.pick("break", "continue")
            options += [f"if {test} {jump};", f"if {test} {{ {plain} {jump}; }}", f"if {data} {jump};"] * 2
        return self.pick(*options)

    def header(self, counters):
        """The text before the body, the counter, and the text at the body's end."""
        names = [counter.text for counter in counters]
        name = next(name for name in "ijk" if name not in names)
        small = [c for c in counters if c.least >= 0 and c.most <= 9 and c.text in "ijk"]
        low = self.pick("0", "0", "0", "1", *(c.text for c in small))
        high = self.pick("n", "n", "m", "NB", "4", *(c.text for c in small))
        own = self.pick("", "int ")
        if self.is_long and all(c.most < LONGEST for c in counters) and (counters or self.chance(0.75)):
            head = self.pick(*["@ = 0; @ < len; @++"] * 5, "@ = 1; @ < 129; @++", "@ = len - 1; @ >= 0; @--")
            return f"for ({own}{head.replace('@', name)}) {{", Value(name, 0, LONGEST), ""
        if not self.odd():
            return f"for ({own}{name} = {low}; {name} < {high}; {name}++) {{", Value(name, 0, 9), ""
        outer = self.pick("m", *(f"(int){c.text}" for c in small))
        high = high if high in ("n", "m", "NB", "4") else f"(int){high}"
        bound = self.pick(
            f"MIN(n, {outer} + 2)", f"least(m, {outer})", "(n + 1) / 2", "n % 4", "limit", "g->rows"
        )
        bound = self.pick(bound, bound, "n > 3 ? 4 : m", "n * m % 7", "NB / STEP", "pick[1]")
        step = self.pick("2", "3", "STEP")
        head, least, most, *tail = self.pick(
            (f"for ({own}@ = {high}; @ >= {self.pick(0, 1)}; @--) {{", 0, 9),
            (f"for ({own}@ = {high}; @ > -3; @ -= {step}) {{", -2, 9),
            (f"for ({own}@ = -3; @ <= {high}; @ += {step}) {{", -3, 9),
            (f"for ({own}@ = MAX(0, {outer} - 2); @ < ({bound}); @ = @ + 1) {{", 0, 9),
            (f"for ({own}@ = 0; @ < ({bound}); ++@) {{", 0, 9),
            (f"for ({own}@ = 0; @ < n && 2 * @ <= m + 3; @++) {{", 0, 9),
            (f"for ({own}@ = 0; @ != u + 1; @++) {{", 0, 9),
            (f"for ({own}@ = 0; @ % 4 != 3 && @ < n; @++) {{", 0, 9),
            (f"for ({own}@ = 0;; @++) {{ if (@ >= {high}) break;", 0, 9),
            (f"for (size_t @ = {self.pick(0, 1)}; @ < z; @++) {{", 0, 9),
            ("for (size_t @ = 0; @ + 1 < z; @ += 2) {", 0, 9),
            ("for (size_t @ = z; @-- > 0;) {", 0, 9),
            ("for (unsigned @ = 0; @ < u; @++) {", 0, 9),
            ("for (unsigned @ = u - 1; @ < u; @--) {", 0, 9),
            ("for (unsigned @ = 0; @ < u - 1 && @ < 8; @++) {", 0, 9),
            (f"for (long @ = 0; @ < {high}; @++) {{", 0, 9),
            (f"for (short @ = 0; @ < {high}; @++) {{", 0, 9),
            ("for (unsigned char @ = 253; @ != 3; @++) {", 0, 255),
            ("for (unsigned char @ = 4; @ != 250; @ -= 2) {", 0, 255),
            ("for (unsigned char @ = 254; @ != u; @++) {", 0, 255),
            (f"EACH(@, {high}) {{", 0, 9),
            (f"@ = 0; while (@ < {high}) {{", 0, 9, "@++;"),
        )
        return head.replace("@", name), Value(name, least, most), "".join(tail).replace("@", name)

    def loop(self, counters, scalars):
        head, counter, tail = self.header(counters)
        counters, lines = [*counters, counter], [head]
        if self.odd(0.4):
            name = self.pick("tmp", self.fresh("tmp")) if "tmp" not in scalars else self.fresh("tmp")
            if self.chance(0.7):
                c_type = self.pick("unsigned", "unsigned", "unsigned short")
                lines.append(f"{c_type} {name} = {self.value(counters, scalars)};")
                scalars = [*scalars, name]
            else:
                name = self.fresh("row")
                lines.append(
                    f"unsigned {name}[8]; for (int q = 0; q < 8; q++) {name}[q] = q + {counter.text};"
                )
                scalars = [*scalars, f"{name}[@]"]
        # A `continue` would skip the step at the end of a while loop.
        return "\n".join([*lines, self.block(counters, scalars, in_loop=not tail), tail + "}"])

    def block(self, counters, scalars, in_loop):
        items = []
        while not items or self.pending or (self.budget > 0 and self.chance(0.6)):
            if not self.is_long:
                nests = self.chance((0.92, 0.65, 0.2, 0)[len(counters)])
            else:
                nests = all(c.most < LONGEST for c in counters) or (len(counters) == 1 and self.chance(0.1))
            items.append(
                self.loop(counters, scalars) if nests else self.statement(counters, scalars, in_loop)
            )
        return "\n".join(items)
