/* Solves U x = b for an upper triangular U that is stored by columns. */
void trisolve(int n, double U[n][n], double b[n], double x[n])
{
#pragma scop
  for (int i = n - 1; i >= 0; i--) {
    x[i] = b[i];
    for (int j = n - 1; j > i; j--)
      x[i] -= U[j][i] * x[j];
    x[i] /= U[i][i];
  }
#pragma endscop
}
