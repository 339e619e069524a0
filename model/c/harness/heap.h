/* Part of runtime.c. When versions are compared, the user's files call these instead of malloc and its kin.
   So what they allocate is at the same address in each version, and is compared too. Freed memory is zero. */

static char *heap;
static char heap_lock;
enum { HEADER = 16 };

static long *header_of(void *pointer)
{
  return (uintptr_t)pointer - (uintptr_t)heap < HEAP_BYTES ? (long *)((char *)pointer - HEADER) : 0;
}

__attribute__((weak)) void *schedtree_calloc(size_t count, size_t size)
{
  char *start = 0;
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes) || bytes > HEAP_BYTES || !heap)
    return calloc(count, size);
  bytes = (bytes / HEADER + 1) * HEADER;
  while (__atomic_test_and_set(&heap_lock, __ATOMIC_ACQUIRE))
    ;
  if (shared->heap_used + HEADER + bytes <= HEAP_BYTES) {
    start = heap + shared->heap_used + HEADER;
    *header_of(start) = bytes;
    shared->heap_used += HEADER + bytes;
  }
  __atomic_clear(&heap_lock, __ATOMIC_RELEASE);
  return start ? start : calloc(count, size);
}

__attribute__((weak)) void *schedtree_malloc(size_t bytes)
{
  return schedtree_calloc(bytes, 1);
}

__attribute__((weak)) void schedtree_free(void *pointer)
{
  if (heap && header_of(pointer))
    memset(header_of(pointer), 0, HEADER + *header_of(pointer));
  else
    free(pointer);
}

__attribute__((weak)) void *schedtree_realloc(void *old, size_t bytes)
{
  if (old && !(heap && header_of(old)))
    return realloc(old, bytes);
  void *new = schedtree_malloc(bytes);
  if (old && new) {
    memcpy(new, old, schedtree_min(bytes, (size_t)*header_of(old)));
    schedtree_free(old);
  }
  return new;
}
