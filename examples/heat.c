/* Heat flow along a rod, updated in place. */
void heat(int steps, int n, double u[n])
{
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int x = 1; x < n - 1; x++)
      u[x] = 0.25 * (u[x - 1] + 2 * u[x] + u[x + 1]);
#pragma endscop
}
