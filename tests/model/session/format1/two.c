void smooth(int n, double u[n], double v[n])
{
    for (int i = 1; i < n - 1; i++)
        v[i] = u[i - 1] + u[i + 1];
}

void update(int n, double A[n][n], double B[n][n], double w[n], void (*report)(void))
{
    for (int i = 0; i < n; i++)
        w[i] = 0;
    report();
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            A[i][j] = 2 * B[j][i];
            w[i] += A[i][j];
        }
}
