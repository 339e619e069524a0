"""Functions that are known to do nothing but compute their result."""

from __future__ import annotations

from ..parse.syntax import CNode


def _variants(names: str) -> frozenset[str]:
    return frozenset(name + suffix for name in names.split() for suffix in ("", "f", "l"))


# lgamma sets signgam, and frexp, modf and remquo write through a pointer.
_BY_RESULT = {
    "float": _variants("""
        acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 ldexp log
        log10 log1p log2 logb scalbn scalbln cbrt fabs hypot pow sqrt erf erfc tgamma ceil floor nearbyint
        rint round trunc fmod remainder copysign nextafter nexttoward fdim fmax fmin fma j0 j1 jn y0 y1 yn
        cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh cexp clog cabs cpow csqrt
        carg cimag conj cproj creal nan
    """),
    "integer": _variants("ilogb lrint llrint lround llround signbit isnan isinf")
    | {"abs", "labs", "llabs", "imaxabs"},
}
_BUILTINS = _variants("""
    inf huge_val isinf_sign isfinite isnormal fpclassify isgreater isgreaterequal isless islessequal
    islessgreater isunordered expect complex popcount popcountl clz clzl ctz ctzl bswap16 bswap32 bswap64
    prefetch promote
""").union(*_BY_RESULT.values())

ASSUMPTIONS = frozenset({"__builtin_assume", "__pencil_assume"})
ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc"})
FLOATING_POINT_STATE = frozenset(
    {"fesetround", "fesetenv", "feupdateenv", "feholdexcept", "feclearexcept", "fetestexcept"}
)
HINTS = frozenset({"__pencil_kill"})


def math_family(name: str) -> str:
    """`sqrt` for `sqrtf`; any other name stays."""
    known = _BY_RESULT["float"]
    return name[:-1] if name in known and name[:-1] in known and name[-1] in "fl" else name


def is_pure(call: CNode) -> bool:
    """A program can have a `void round(…)` or an `int log(…)` of its own, so the result has to fit too."""
    name = call.callee.name if call.callee else ""
    plain = name.removeprefix("__builtin_").removeprefix("__tg_")
    return plain in (_BY_RESULT.get(call.type.kind, ()) if plain == name else _BUILTINS)
