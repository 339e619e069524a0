/* The wave equation in two dimensions, by leapfrog steps. */
#define STEPS 150
#define N 1500

void wave(double u[restrict N][N], double v[restrict N][N], double c[restrict N][N])
{
#pragma scop
  for (int t = 0; t < STEPS; t++) {
    for (int y = 1; y < N - 1; y++)
      for (int x = 1; x < N - 1; x++)
        v[y][x] += 1e-4 * c[y][x] * (u[y - 1][x] + u[y + 1][x] + u[y][x - 1] + u[y][x + 1] - 4 * u[y][x]);
    for (int y = 1; y < N - 1; y++)
      for (int x = 1; x < N - 1; x++)
        u[y][x] += v[y][x];
  }
#pragma endscop
}
