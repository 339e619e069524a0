#include <string.h>
double total[100];
static void note(int i) { total[i] += 1; }

void kernel(int n, double *restrict A, double *restrict B) {
  for (int i = 0; i < n; i++) { note(i); memset(&B[i], 0, sizeof *B); }
  return;
}

void other(int n, double *restrict A) {
  for (int b = 0; b < n; b++) {
    double t[2] __attribute__((aligned(16)));
    t[0] = A[b];
    A[b] = 2 * t[0];
  }
}
