"""Functions that are known to do nothing but compute their result."""

# lgamma sets signgam, and frexp, modf and remquo write through a pointer.
_MATH = """
    acos asin atan atan2 cos sin tan acosh asinh atanh cosh sinh tanh exp exp2 exp10 expm1 ilogb ldexp log
    log10 log1p log2 logb scalbn scalbln cbrt fabs hypot pow sqrt erf erfc tgamma ceil floor nearbyint rint
    lrint llrint round lround llround trunc fmod remainder copysign nextafter nexttoward fdim fmax fmin fma
    j0 j1 jn y0 y1 yn cacos casin catan ccos csin ctan cacosh casinh catanh ccosh csinh ctanh cexp clog cabs
    cpow csqrt carg cimag conj cproj creal inf huge_val nan signbit isnan isinf
"""
_OTHERS = """
    abs labs llabs imaxabs isinf_sign isfinite isnormal fpclassify isgreater isgreaterequal isless
    islessequal islessgreater isunordered expect complex popcount popcountl popcountll clz clzl clzll ctz
    ctzl ctzll bswap16 bswap32 bswap64 prefetch promote
"""
_PURE = frozenset({*(name + suffix for name in _MATH.split() for suffix in ("", "f", "l")), *_OTHERS.split()})

ASSUMPTIONS = frozenset({"__builtin_assume", "__pencil_assume"})
ALLOCATORS = frozenset({"malloc", "calloc", "aligned_alloc"})
HINTS = frozenset({"__pencil_kill"})


def is_pure(name: str) -> bool:
    return name.removeprefix("__builtin_").removeprefix("__tg_") in _PURE
