double a[64][64];
void shared_out(int n) {
#pragma omp for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] += 1;
}
void started(int n) {
  int j;
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (j = 0; j < n; j++)
      a[j][i] *= 2;
}
