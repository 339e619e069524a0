/* A tensor times a Khatri-Rao product, the core of the CP decomposition. */
#define N 200
#define RANK 48

void mttkrp(double A[restrict N][RANK], double X[restrict N][N][N], double B[restrict N][RANK],
            double C[restrict N][RANK])
{
#pragma scop
  for (int i = 0; i < N; i++)
    for (int r = 0; r < RANK; r++)
      for (int j = 0; j < N; j++)
        for (int k = 0; k < N; k++)
          A[i][r] += X[i][j][k] * B[j][r] * C[k][r];
#pragma endscop
}
