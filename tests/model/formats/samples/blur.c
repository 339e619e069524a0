/* blur.scop is pet 0.11.6's model of this file, and blur.ppcg.yaml is PPCG 0.09's schedule for it. */
void blur(int n, float in[n], float out[n]) {
  float twice[n], unused;
#pragma scop
  for (int i = 0; i < n; i++) {
    twice[i] = 2 * in[i];
    unused = in[i];
  }
  for (int i = 1; i < n - 2; i++)
    out[i] += (twice[i - 1] + twice[i]) / 4;
#pragma endscop
}
