/* Part of forks.h: malloc and its kin, replaced so that two versions of a region leave the same heap.

   A child never uses the C library's heap. What the program allocates there comes from `own_arena`, at the same
   address in each version, and is compared. OpenMP's runtime, the loader and the temporaries of generated code
   use `other_arena`, which is not. */

enum { BLOCK_HEADER = 16, SIZE_CLASSES = 48, MOST_MODULES = 16 };
static const size_t ARENA_BYTES = (size_t)1 << 30;

static struct arena { char *start, *free[SIZE_CLASSES], lock; size_t used; } own_arena, other_arena;
static struct span runtime_code[MOST_MODULES];
static int runtime_modules = -1, is_preparing;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);

static int has_name(const struct dl_phdr_info *module, const char *const *names)
{
  const char *slash = strrchr(module->dlpi_name, '/');
  for (; slash && *names; names++)
    if (!strncmp(slash + 1, *names, strlen(*names)))
      return 1;
  return 0;
}

static const char *const RUNTIMES[] = {"libgomp", "libomp", "libiomp5", "ld-linux", "ld64.so", 0};

static int note_runtime(struct dl_phdr_info *module, size_t size, void *unused)
{
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD && part->p_flags & PF_X && has_name(module, RUNTIMES) && runtime_modules < MOST_MODULES) {
      const char *start = (char *)module->dlpi_addr + part->p_vaddr;
      runtime_code[runtime_modules++] = (struct span){start, start + part->p_memsz};
    }
  return 0;
}

static void find_runtimes(void)
{
  runtime_modules = 0;
  dl_iterate_phdr(note_runtime, 0);
}

/* 0 for the C library's heap. */
static struct arena *arena_for(const char *caller)
{
  if (runtime_modules < 0)
    find_runtimes();
  for (int at = 0; at < runtime_modules; at++)
    if (runtime_code[at].start <= caller && caller < runtime_code[at].end)
      return &other_arena;
  return is_preparing ? &other_arena : is_child ? &own_arena : 0;
}

static struct arena *arena_of(const void *block)
{
  struct arena *both[] = {&own_arena, &other_arena};
  for (int at = 0; at < 2; at++)
    if (both[at]->start && (uintptr_t)block - (uintptr_t)both[at]->start < ARENA_BYTES)
      return both[at];
  return 0;
}

static void lock(struct arena *arena)
{
  while (__atomic_test_and_set(&arena->lock, __ATOMIC_ACQUIRE))
    sched_yield();
}

static void reserve(struct arena *arena)
{
  if (!arena->start)
    arena->start = mmap(0, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* A block has a power of two as its size, which its header holds, and starts as zeros. */
static void *allocate(struct arena *arena, size_t bytes, size_t alignment)
{
  int class = 4;
  while (class < SIZE_CLASSES - 1 && (size_t)1 << class < bytes)
    class++;
  alignment = alignment < BLOCK_HEADER ? BLOCK_HEADER : alignment;
  lock(arena);
  reserve(arena);
  char *block = arena->free[class];
  if (block && (uintptr_t)block % alignment == 0) {
    arena->free[class] = *(char **)block;
    *(char **)block = 0;
  } else {
    block = (char *)(((uintptr_t)arena->start + arena->used + BLOCK_HEADER + alignment - 1) & -alignment);
    size_t used = block - arena->start + ((size_t)1 << class);
    if (arena->start == MAP_FAILED || used > ARENA_BYTES)
      block = 0;
    else
      arena->used = used, ((long *)block)[-1] = class;
  }
  __atomic_clear(&arena->lock, __ATOMIC_RELEASE);
  if (!block && is_child)
    give_up("memory");
  return block;
}

static size_t size_of(void *block)
{
  return arena_of(block) ? (size_t)1 << ((long *)block)[-1] : malloc_usable_size(block);
}

void free(void *block)
{
  struct arena *arena = arena_of(block);
  if (arena) {
    memset(block, 0, size_of(block));
    lock(arena);
    *(char **)block = arena->free[((long *)block)[-1]];
    arena->free[((long *)block)[-1]] = block;
    __atomic_clear(&arena->lock, __ATOMIC_RELEASE);
  } else if (!is_child)
    __libc_free(block);
}

#define CALLERS_ARENA arena_for(__builtin_return_address(0))

void *malloc(size_t bytes)
{
  struct arena *arena = CALLERS_ARENA;
  return arena ? allocate(arena, bytes, 0) : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t size)
{
  struct arena *arena = CALLERS_ARENA;
  size_t bytes;
  return arena && !__builtin_mul_overflow(count, size, &bytes) ? allocate(arena, bytes, 0) : __libc_calloc(count, size);
}

void *realloc(void *old, size_t bytes)
{
  struct arena *arena = arena_of(old) ? arena_of(old) : CALLERS_ARENA;
  if (!arena)
    return __libc_realloc(old, bytes);
  void *new = allocate(arena, bytes, 0);
  if (old && new) {
    memcpy(new, old, bytes < size_of(old) ? bytes : size_of(old));
    free(old);
  }
  return new;
}

void *memalign(size_t alignment, size_t bytes)
{
  struct arena *arena = CALLERS_ARENA;
  return arena ? allocate(arena, bytes, alignment) : __libc_memalign(alignment, bytes);
}

void *aligned_alloc(size_t alignment, size_t bytes) __attribute__((alias("memalign")));

int posix_memalign(void **block, size_t alignment, size_t bytes)
{
  struct arena *arena = CALLERS_ARENA;
  *block = arena ? allocate(arena, bytes, alignment) : __libc_memalign(alignment, bytes);
  return *block ? 0 : ENOMEM;
}
