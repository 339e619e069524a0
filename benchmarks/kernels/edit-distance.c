/* The table of Levenshtein distances between the prefixes of two strings. */
#define N 9000

void edit_distance(int d[restrict N + 1][N + 1], char a[restrict N], char b[restrict N])
{
#pragma scop
  for (int i = 1; i <= N; i++)
    for (int j = 1; j <= N; j++) {
      int gap = (d[i - 1][j] < d[i][j - 1] ? d[i - 1][j] : d[i][j - 1]) + 1;
      int change = d[i - 1][j - 1] + (a[i - 1] != b[j - 1]);
      d[i][j] = gap < change ? gap : change;
    }
#pragma endscop
}
