/* Regions for Polly. main() prints every result. */
#include <stdio.h>

void product(double A[restrict 24][24], double B[restrict 24][24], double C[restrict 24][24]) {
  for (long i = 0; i < 24; i++)
    for (long j = 0; j < 24; j++)
      for (long k = 0; k < 24; k++)
        C[i][j] += A[i][k] * B[k][j];
}

/* The sum lives in a register, and isl takes the name `max` for a keyword. */
void row_sums(long n, long max, double A[restrict][24], double out[restrict]) {
  for (long i = 0; i < n; i++) {
    double s = 0;
    for (long j = 0; j < max; j++)
      s += A[i][j];
    out[i] = s;
  }
}

/* A region statement, whose write may not happen. */
void clip(long n, double A[restrict][24], double B[restrict][24]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      if (A[i][j] > 4)
        B[i][j] = A[i][j];
}

/* T carries values from one nest to the other, and is not printed. */
void staged(double A[restrict 24][24], double T[restrict 24][24], double B[restrict 24][24]) {
  for (long i = 0; i < 24; i++)
    for (long j = 0; j < 24; j++)
      T[i][j] = A[i][j] + j;
  for (long i = 0; i < 24; i++)
    for (long j = 0; j < 24; j++)
      B[i][j] += T[j][i];
}

void histogram(long n, long *restrict bin, long *restrict count) {
  for (long i = 0; i < n; i++)
    count[bin[i]] += 1;
}

static double A[24][24], B[24][24], C[24][24], T[24][24], out[24];
static long bin[24], count[24];

int main(void) {
  for (int i = 0; i < 24 * 24; i++) {
    A[i / 24][i % 24] = i * 7 % 11 / 1.3;
    B[i / 24][i % 24] = i * 5 % 13 / 1.7;
    bin[i % 24] = i * i % 7;
  }
  product(A, B, C);
  row_sums(21, 19, C, out);
  clip(23, A, B);
  staged(A, T, B);
  histogram(24, bin, count);
  for (int i = 0; i < 24 * 24; i++)
    printf("%a %a %a %ld\n", B[i / 24][i % 24], C[i / 24][i % 24], out[i % 24], count[i % 24]);
}
