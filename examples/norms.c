#include <math.h>

/* Two regions in one file, each a reduction. */
double total(int n, double v[n])
{
  double sum = 0;
#pragma scop
  for (int i = 0; i < n; i++)
    sum += fabs(v[i]);
#pragma endscop
  return sum;
}

void column_norms(int n, int m, double *matrix, double *norms)
{
#pragma scop
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      norms[j] += matrix[i * m + j] * matrix[i * m + j];
#pragma endscop
}
