void first(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 1; }
void split(int n, double *a) {
  for (int i = 0; i < n; i++) a[i] = 2;
#define TWO 2
  for (int i = 0; i < n; i++) a[i] = 3;
}
void none(void) {}
void other(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 4; }
void copy(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 4; }
void last(int n, double *a) { for (int i = 0; i < n; i++) a[i] = 5; }
