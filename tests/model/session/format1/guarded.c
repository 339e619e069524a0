void scale(int n, const int *restrict on, const int *restrict row, double (*restrict a)[64], double *restrict b)
{
  int k = 0;
#pragma scop
  for (int i = 0; i < n; i++) {
    if (on[i])
      for (int j = 0; j < n; j++) a[i][j] *= 2;
    for (int j = row[i]; j < row[i + 1]; j++) a[i][0] += j;
  }
  for (int i = 0; i < n; i++) {
    b[k] = a[i][1];
    k++;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] += 1;
#pragma endscop
}
