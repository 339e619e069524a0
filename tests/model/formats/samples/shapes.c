/* shapes.scop is pet 0.11.6's model of this file. */
struct point { int x, y[2]; };
int shapes(int n, struct point p[n], struct point q[n], int bin[n], int count[n]) {
  int i;
#pragma scop
  for (i = 0; i < n; i++) {
    q[i] = p[i];
    if (q[i].x > 0)
      count[bin[i]] += q[i].y[1] - (i - 1);
  }
#pragma endscop
  return i;
}
