/* A recursive filter down each column. One scalar holds the running value. */
void filter(int h, int w, double decay, double in[h][w], double out[h][w])
{
  double state;
#pragma scop
  for (int x = 0; x < w; x++) {
    state = 0;
    for (int y = 0; y < h; y++) {
      state = decay * state + in[y][x];
      out[y][x] = state;
    }
  }
#pragma endscop
}
