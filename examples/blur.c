/* An image pipeline: blur along the rows, blur along the columns, then sharpen. */
void blur(int h, int w, float in[h][w], float across[h][w], float down[h][w], float out[h][w])
{
#pragma scop
  for (int y = 0; y < h; y++)
    for (int x = 1; x < w - 1; x++)
      Across: across[y][x] = (in[y][x - 1] + in[y][x] + in[y][x + 1]) / 3;
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      Down: down[y][x] = (across[y - 1][x] + across[y][x] + across[y + 1][x]) / 3;
  for (int y = 1; y < h - 1; y++)
    for (int x = 1; x < w - 1; x++)
      Sharpen: out[y][x] = 2 * in[y][x] - down[y][x];
#pragma endscop
}
