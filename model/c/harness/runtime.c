/* The fixed half of every driver: memory, random data, the clock, and the comparison of results.

   driver REPORT MODE VALUES REPEATS THREADS NEGATIVE INDICES TOLERANCE SIZE...

   MODE is time, save or compare; the last two write and read the file VALUES. REPORT gets one line
   for each finding, led by a keyword. */
#define _POSIX_C_SOURCE 200809L
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime.h"

enum { MOST_SIZES = 1024, FIRST_SIZE = 9, PAGE = 4096, LINE = 64 };

long schedtree_sizes[MOST_SIZES], schedtree_reach = 128;

static FILE *report, *values;
static int saving, negative;
static long repeats, indices, compared, not_finite, differing, allocated;
static double tolerance, started;
static clockid_t timer;

void schedtree_give_up(const char *why)
{
  fprintf(report, "gave-up %s\n", why);
  exit(0);
}

/* Several arrays can be reached through one pointer, so needs are collected and then merged. */
struct need { char *pointer; long size, index; };
static struct need *needs;
static size_t need_count, need_room;

void schedtree_need(void *pointer, long size, long index)
{
  if (need_count == need_room && !(needs = realloc(needs, (need_room = 2 * need_room + 64) * sizeof *needs)))
    schedtree_give_up("memory");
  needs[need_count++] = (struct need){pointer, size, index};
}

static int by_pointer(const void *a, const void *b)
{
  uintptr_t x = (uintptr_t)((const struct need *)a)->pointer, y = (uintptr_t)((const struct need *)b)->pointer;
  return (x > y) - (x < y);
}

void schedtree_allocate(void)
{
  static long blocks;
  if (need_count)
    qsort(needs, need_count, sizeof *needs, by_pointer);
  for (size_t i = 0, j; i < need_count; i = j) {
    long low = 0, high = 0, bytes;
    for (j = i; j < need_count && needs[j].pointer == needs[i].pointer; j++) {
      low = needs[j].index < low ? needs[j].index : low;
      high = needs[j].index > high ? needs[j].index : high;
    }
    if (__builtin_mul_overflow(high - low + 1, needs[i].size, &bytes))
      schedtree_give_up("memory");
    char *block = calloc((size_t)bytes + PAGE + LINE, 1);
    if (!block)
      schedtree_give_up("memory");
    allocated += bytes;
    /* Each starts on a cache line, but not all at one offset in a page, where they would evict each other. */
    block += -(uintptr_t)block % LINE + blocks++ * 9 * LINE % PAGE - low * needs[i].size;
    memcpy(needs[i].pointer, &block, sizeof block);
  }
  need_count = 0;
}

static inline uint64_t mixed(uint64_t x)
{
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15u;
  return (x ^ x >> 29) * 0xbf58476d1ce4e5b9u;
}

#define EACH(T, value) \
  for (long i = 0; i < count; i++) { \
    uint64_t bits = mixed(seed + i); \
    ((T *)first)[i] = (T)(value); \
  }

static void fill_reals(void *first, long count, long size, uint64_t seed, long diagonal, long weight)
{
  double low = negative ? -1 : 0.0625, scale = (1 - low) / (double)(1ull << 53);
#define REAL (low + scale * (double)(int64_t)(bits >> 11) + (i == diagonal ? weight : 0))
  if (size == sizeof(float))
    EACH(float, REAL)
  else if (size == sizeof(double))
    EACH(double, REAL)
  else
    EACH(long double, REAL)
}

static void fill(void *first, long count, long size, int kind, const char *form, int rank, const long *at)
{
  uint64_t seed = 1;
  for (; *form; form++)
    seed = mixed(seed + *form);
  for (int i = 0; i < rank; i++)
    seed = mixed(seed + at[i]);
  if (kind == schedtree_real) /* A heavy diagonal keeps factorizations and solvers finite. */
    fill_reals(first, count, size, seed, rank == 2 ? at[0] - at[1] : -1, schedtree_reach / 2);
  else if (kind == schedtree_complex)
    fill_reals(first, 2 * count, size / 2, seed, -1, 0);
  else if (kind != schedtree_other) {
    long range = kind == schedtree_truth ? 2 : indices ? indices : 100;
    long low = kind == schedtree_truth || indices ? 0 : negative && kind == schedtree_signed ? -50 : 1;
#define WHOLE (low + (long)((bits >> 32) * range >> 32))
    if (size == 1)
      EACH(int8_t, WHOLE)
    else if (size == 2)
      EACH(int16_t, WHOLE)
    else if (size == 4)
      EACH(int32_t, WHOLE)
    else
      EACH(int64_t, WHOLE)
  }
}

static long double number(const void *at, long size, int kind)
{
#define AS(T) (*(const T *)at)
  if (kind == schedtree_real)
    return size == sizeof(float) ? AS(float) : size == sizeof(double) ? AS(double) : AS(long double);
  if (kind == schedtree_signed)
    return size == 1 ? AS(int8_t) : size == 2 ? AS(int16_t) : size == 4 ? AS(int32_t) : AS(int64_t);
  return size == 1 ? AS(uint8_t) : size == 2 ? AS(uint16_t) : size == 4 ? AS(uint32_t) : AS(uint64_t);
}

/* All NaNs are alike: which one an operation returns depends on the order of its operands. */
static int agree(const char *old, const char *new, long size, int kind)
{
  if (kind == schedtree_complex)
    return agree(old, new, size / 2, schedtree_real) && agree(old + size / 2, new + size / 2, size / 2, schedtree_real);
  if (kind != schedtree_real)
    return !memcmp(old, new, size);
  long double a = number(old, size, kind), b = number(new, size, kind);
  not_finite += !isfinite(a);
  if ((isnan(a) && isnan(b)) || (a == b && !signbit(a) == !signbit(b)))
    return 1;
  long double allowed = tolerance * sqrt(size == sizeof(float) ? FLT_EPSILON : DBL_EPSILON);
  return tolerance && isfinite(a) && fabsl(a - b) <= allowed * fmaxl(1, fabsl(a));
}

static void describe(const char *old, const char *new, long size, int kind, const char *form, int rank, const long *at, long offset)
{
  fputs("differs ", report);
  for (; *form; form++)
    if (*form == '$') {
      int which = *++form - 'a';
      fprintf(report, "%ld", at[which] + (which == rank - 1 ? offset : 0));
    } else
      fputc(*form, report);
  if (kind != schedtree_other && kind != schedtree_complex) {
    int digits = kind != schedtree_real || size > 8 ? 21 : size == 8 ? 17 : 9;
    fprintf(report, " is %.*Lg, and %.*Lg in the original", digits, number(new, size, kind), digits, number(old, size, kind));
  }
  fputc('\n', report);
}

void schedtree_visit(int pass, void *first, long count, long size, int kind, const char *form, int rank, const long *at)
{
  static char *old;
  if (pass != schedtree_inspect)
    fill(first, count, size, kind, form, rank, at);
  else if (values && saving) {
    if (fwrite(first, size, count, values) != (size_t)count)
      schedtree_give_up("disk");
  } else if (values) {
    if (!(old = realloc(old, count * size)))
      schedtree_give_up("memory");
    if (fread(old, size, count, values) != (size_t)count)
      schedtree_give_up("disk");
    compared += count;
    for (long i = 0; i < count; i++)
      if (!agree(old + i * size, (char *)first + i * size, size, kind) && !differing++)
        describe(old + i * size, (char *)first + i * size, size, kind, form, rank, at, i);
  }
}

static double now(void)
{
  struct timespec time;
  clock_gettime(timer, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

void schedtree_start(void)
{
  started = now();
}

/* Whether to run again. */
int schedtree_stop(void)
{
  fprintf(report, "seconds %.9f\n", fmax(now() - started, 1e-9));
  fflush(report);
  return --repeats > 0;
}

int main(int count, char **words)
{
  if (count < FIRST_SIZE || count > FIRST_SIZE + MOST_SIZES || !(report = fopen(words[1], "w")))
    return 2;
  saving = !strcmp(words[2], "save");
  if (strcmp(words[2], "time") && !(values = fopen(words[3], saving ? "wb" : "rb")))
    schedtree_give_up("disk");
  repeats = atol(words[4]);
  /* One thread's processor time leaves out what other programs take from it. */
  timer = atol(words[5]) > 1 ? CLOCK_MONOTONIC : CLOCK_PROCESS_CPUTIME_ID;
  negative = atoi(words[6]);
  indices = atol(words[7]);
  tolerance = atof(words[8]);
  for (int i = FIRST_SIZE; i < count; i++) {
    long size = schedtree_sizes[i - FIRST_SIZE] = atol(words[i]);
    if (size < INT32_MAX && 2 * size + 128 > schedtree_reach)
      schedtree_reach = 2 * size + 128;
  }
  schedtree_drive();
  if (values && fclose(values))
    schedtree_give_up("disk");
  fprintf(report, "bytes %ld\ncompared %ld\nnot-finite %ld\ndiffering %ld\n", allocated, compared, not_finite, differing);
  return 0;
}
