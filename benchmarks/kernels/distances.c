/* Squared distances between two sets of points, as in k-means. */
#define POINTS 4000
#define CENTRES 500
#define FEATURES 128

void distances(float d[restrict POINTS][CENTRES], float p[restrict POINTS][FEATURES],
               float c[restrict CENTRES][FEATURES])
{
#pragma scop
  for (int i = 0; i < POINTS; i++)
    for (int j = 0; j < CENTRES; j++) {
      float sum = 0;
      for (int f = 0; f < FEATURES; f++)
        sum += (p[i][f] - c[j][f]) * (p[i][f] - c[j][f]);
      d[i][j] = sum;
    }
#pragma endscop
}
