#include <stdio.h>

long hist[4];
int x[4000];
void f(int n) {
#pragma scop
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    hist[x[i]]++;
  }
#pragma endscop
}
int main(void) {
  for (int i = 0; i < 4000; i++) x[i] = i % 4;
#pragma omp parallel for
  for (int r = 0; r < 2000; r++) f(4000);
  printf("%ld\n", hist[0] + hist[1] + hist[2] + hist[3]);
}
