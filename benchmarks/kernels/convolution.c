/* One layer of a convolutional network. */
#define OUT 64
#define IN 64
#define SIDE 112

void convolution(float out[restrict OUT][SIDE][SIDE], float in[restrict IN][SIDE + 2][SIDE + 2],
                 float weight[restrict OUT][IN][3][3], float bias[restrict OUT])
{
#pragma scop
  for (int o = 0; o < OUT; o++)
    for (int y = 0; y < SIDE; y++)
      for (int x = 0; x < SIDE; x++) {
        out[o][y][x] = bias[o];
        for (int c = 0; c < IN; c++)
          for (int v = 0; v < 3; v++)
            for (int u = 0; u < 3; u++)
              out[o][y][x] += weight[o][c][v][u] * in[c][y + v][x + u];
      }
#pragma endscop
}
