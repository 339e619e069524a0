/* Calls each kernel of a batch on the same data, and prints its name and a hash of all memory for each call.
   A hash ends in `!` if an export ran its original code. The argument is the first entry to run.
   This is also the second translation unit, which the kernels' compiler and schedtree cannot see. */
#include <errno.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>
#include "kernel.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
struct grid { int rows; unsigned sum; unsigned *data; };
int fell_back, limit, bit, start[161], key[160], signs[160], hist[16];
unsigned trace, table[600], P[160], Q[160], W[8][160], pairs[8][160][2], blocks[4][2048], scratch, count[4];
unsigned port[8], *cur, **cube[4], tallies[160];
extern unsigned echo[8] __attribute__((alias("port")));
_Alignas(64) unsigned lanes[160][8], lines[160][16];
float IN[160], X[160], Y[160];
double Z[8][160][2], ZB[160][2], D[160], tenths[160];
jmp_buf stop;
static unsigned *kept;

unsigned note(unsigned x) { table[x % 7] += trace; if (kept) *kept += 1; return trace = trace * 31 + x; }
void poke(unsigned *p) { p[1] += p[0] + trace++; kept = p; }
void advance(void) { cur = table + (cur - table + 1) % 100; }
unsigned hook(int at) { return at ? P[at - 1] + 1 : 0; }
/* Linked with --wrap=exit: what a kernel leaves behind is what an atexit handler would see. */
void __wrap_exit(int status) { longjmp(stop, status); }
void on_two_threads(void (*work)(int));

enum { ORDINARY, OVERLAPPING, NARROW };
static const struct call { int n, m, len, ra, rb, kind; } calls[] = {
  {6, 5, 150, 3, 3}, {7, 7, 67, 2, 5}, {3, 6, 128, 0, 0}, {1, 2, 1, 1, 0}, {0, 3, 19, 7, 7}, {4, 0, 0, 0, 1},
  {-1, -1, -1, 0, 0}, {6, 5, 131, 1, 1, OVERLAPPING}, {4, 7, 40, 1, 2, OVERLAPPING}, {2, 1, 3, 0, 0, OVERLAPPING},
  {6, 6, 33, 4, 4, NARROW}, {3, 4, 9, 4, 3, NARROW}};

/* The first ten are the kernel's arguments. They are on the heap, where a sanitizer guards their ends. */
#define WHOLE(object) {sizeof(object) / 4, (unsigned *)&object}
static struct { size_t words; unsigned *data; } memory[] = {
  {600}, {600}, {24 * 48}, {576}, {576}, {13 * 576}, {24 * 15}, {24}, {576}, {32},
  WHOLE(table), WHOLE(P), WHOLE(Q), WHOLE(W), WHOLE(pairs), WHOLE(blocks), WHOLE(scratch), WHOLE(count),
  WHOLE(port), WHOLE(lanes), WHOLE(lines), WHOLE(trace), WHOLE(bit),
  WHOLE(hist), WHOLE(X), WHOLE(Y), WHOLE(Z), WHOLE(ZB), WHOLE(D), WHOLE(tallies)};
static unsigned noise[1 << 14], *A, *B, *M, *V, *F, *G, *rows[24];
static int pick[600], ld;
static struct grid grid;
static const struct entry *entry;
static const struct call *call;

static void fill(int variant) {
  for (size_t at = 0; at < COUNT(memory); at++)
    memcpy(memory[at].data, noise + 211 * at + 13 * variant, 4 * memory[at].words);
  for (int at = 0; at < 600; at++) pick[at] = (at * 5 + variant) % 7;
  for (int at = 0; at < 160; at++) {
    unsigned r = noise[at + 160 * variant];
    /* Small whole numbers, so that floating-point sums are exact in any order. */
    IN[at] = r % 16, X[at] = r / 16 % 16, Y[at] = r / 256 % 16, D[at] = ZB[at][0] = ZB[at][1] = r % 13;
    for (int row = 0; row < 8; row++) Z[row][at][0] = (r >> row) % 16, Z[row][at][1] = (r >> row) % 11;
    key[at] = variant % 2 ? r % 16 : at / 32, hist[at % 16] = at, tenths[at] = 0.1 * (at + 1);
    signs[at] = at % 2 ? -2000000000 : 2000000000; /* adding every other one overflows */
    start[at + 1] = start[at] + r % 4;
  }
  A = memory[0].data, B = memory[1].data, M = memory[2].data;
  V = memory[3].data, F = memory[4].data, G = memory[5].data;
  grid = (struct grid){call->m, 3, memory[7].data};
  for (int at = 0; at < 24; at++) rows[at] = memory[8].data + 24 * at;
  for (int at = 0; at < 24 && variant % 2; at++) rows[at] = memory[8].data + 24 * (at * 7 % 24);
  for (int at = 0; at < 4; at++) cube[at] = rows + 6 * (call->kind == NARROW ? at / 2 : at);
  if (call->kind == OVERLAPPING) {
    A = variant % 2 ? table : G + variant;
    B = variant % 2 ? A : G + 1, M = G + 2, V = G + variant, F = G + 3, grid.data = A + 1;
    for (int at = 0; at < 24; at++) rows[at] = A + at / 2;
  }
  ld = call->kind == NARROW ? 2 + variant % 3 : 24;
  limit = call->n, kept = 0, cur = table, fell_back = 0, errno = 0;
}

static void work(int thread) {
  ((Kernel *)entry->kernel)(call->n, call->m, call->n < 0 ? 0 : call->n, call->m < 0 ? 0 : call->m, ld, call->len,
                            call->ra, call->rb, A, B, M, V, F, G, pick, (void *)memory[6].data, &grid, rows,
                            memory[9].data + 16 * thread);
}

static void run(int variant) {
  volatile unsigned long long ended = 0;
  call = &calls[variant];
  if ((call->kind == OVERLAPPING && !entry->may_overlap) || (call->kind == NARROW && !entry->may_be_narrow)) {
    printf(" skipped");
    return;
  }
  fill(variant);
  switch (setjmp(stop)) {
  case 0: entry->is_shared ? on_two_threads(work) : work(0); break;
  case 1: ended = 1; break;
  default: ended = 2, memset(memory[9].data, 0, 4 * memory[9].words); /* no handler may read the restrict `out` */
  }
  unsigned long long hash = (ended << 48) + ((cur - table) << 32) + grid.sum;
  for (size_t at = 0; at < COUNT(memory); at++)
    for (size_t word = 0; word < memory[at].words; word++)
      hash = (hash << 7 | hash >> 57) * 1099511628211u + memory[at].data[word];
  printf(" %llx%s", hash, fell_back ? "!" : "");
}

int main(int argc, char **argv) {
  unsigned long long state = 17;
  for (size_t at = 0; at < COUNT(noise); at++) noise[at] = (state = state * 6364136223846793005u + 1) >> 40;
  for (size_t at = 0; !memory[at].data; at++) memory[at].data = malloc(4 * memory[at].words);
  for (entry = entries + (argc > 1 ? atoi(argv[1]) : 0); entry->name; entry++) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = 10}, 0); /* an endless loop */
    alarm(120);                                                            /* a deadlock */
    printf("%s", entry->name), fflush(stdout);
    for (size_t variant = 0; variant < COUNT(calls); variant++) run(variant);
    puts(""), fflush(stdout);
  }
  _exit(0);
}
