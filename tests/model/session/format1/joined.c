void log_step(int);

void calls(int n) {
  for (int t = 0; t < n; t++) log_step(t);
}

void scale(int n, double *a, double *b) {
  for (int i = 0; i < n; i++) a[i] = i;
  double half = 0.5;
  for (int j = 0; j < n; j++) b[j] = half * a[j];
}
