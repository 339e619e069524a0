/* What a driver in C++ needs after runtime.h. Its objects are never constructed: the runtime fills their bytes. */

#undef SCHEDTREE_KIND
#define SCHEDTREE_KIND(x) (sizeof *schedtree_kind_of(&(x)) - 1)
#define SCHEDTREE_KNOWN(T, kind) char (*schedtree_kind_of(const volatile T *))[schedtree_##kind + 1];
SCHEDTREE_KNOWN(void, bytes) SCHEDTREE_KNOWN(bool, truth)
SCHEDTREE_KNOWN(float, real) SCHEDTREE_KNOWN(double, real) SCHEDTREE_KNOWN(long double, real)
SCHEDTREE_KNOWN(char, signed) SCHEDTREE_KNOWN(signed char, signed) SCHEDTREE_KNOWN(short, signed)
SCHEDTREE_KNOWN(int, signed) SCHEDTREE_KNOWN(long, signed) SCHEDTREE_KNOWN(long long, signed)
SCHEDTREE_KNOWN(unsigned char, unsigned) SCHEDTREE_KNOWN(unsigned short, unsigned) SCHEDTREE_KNOWN(unsigned, unsigned)
SCHEDTREE_KNOWN(unsigned long, unsigned) SCHEDTREE_KNOWN(unsigned long long, unsigned)

template <class T> struct schedtree_object {
  alignas(T) char bytes[sizeof(T)];
  T &get() { return *(T *)(void *)bytes; }
};

template <class T> void schedtree_set(const T &target, long value) { const_cast<T &>(target) = (T)value; }

/* In libstdc++ and libc++, a vector is three pointers: to its elements, to their end, and to the end of their room. */
template <class T> void schedtree_set_vector(const T &vector, long size)
{
  const void *ends[] = {vector.data() + size, vector.data() + size};
  __builtin_memcpy((char *)&vector + sizeof(void *), ends, sizeof ends);
}

template <class T> void schedtree_set_span(const T &span, long size) { const_cast<T &>(span) = T(span.data(), size); }

void schedtree_describe_rest(), schedtree_set_rest();
