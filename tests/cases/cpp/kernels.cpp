// Each function has one region. main calls them with separate and with equal arguments, and prints a digest of each result.
#include <array>
#include <cstdio>
#include <vector>

using Vec = std::vector<double>;

namespace heat {
constexpr int halo = 1;

class Grid {
public:
  Grid(int rows, int columns) : rows_(rows), columns_(columns), cells(rows * columns) {
    for (int at = 0; at < rows * columns; at++) cells[at] = at * 7 % 11;
  }
  double &operator()(int i, int j) { return cells[i * columns_ + j]; }
  double operator()(int i, int j) const { return cells[i * columns_ + j]; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  const Vec &all() const { return cells; }

  void scale(const double &factor) {
    for (int i = 0; i < rows_; i++)
      for (int j = 0; j < columns_; j++) cells[i * columns_ + j] *= factor;
  }

private:
  int rows_, columns_;
  Vec cells;
};

void smooth(Grid &to, const Grid &from) {
  for (int i = halo; i < to.rows() - halo; i++)
    for (int j = halo; j < to.columns() - halo; j++) to(i, j) = from(i - 1, j + 1) + from(i + 1, j);
}
}  // namespace heat

void gather(Vec &y, const Vec &x, const std::vector<int> &from) {
  for (std::size_t i = 0; i < y.size(); ++i) y[i] += x[from[i] % 5];
}

void multiply(Vec &y, const std::vector<Vec> &m, int n) {
  for (int i = 0; i < n; i++) {
    const auto &row = m[i];
    for (int j = 0; j < n; j++) y[i] += row[j] + j;
  }
}

void twice(Vec &v) {
  for (auto &x : v) x *= 2;
}

template <class T, int N> void ramp(std::array<T, N> &a) {
  for (int i = 0; i < N; i++) a[i] = T(i) / 2;
}

template <class T> struct Ring {
  T values[8];
  void number();
};
template <class U> void Ring<U>::number() {
  for (int i = 0; i < 8; i++) values[i] = U(i) * 3;
}

void fill(double *a, int n, int m) {
  auto at = [&](int i, int j) -> double & { return a[i * m + j]; };
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) at(i, j) = i - j;
}

template <class C> void show(const C &values) {
  double digest = 0;
  for (double value : values) digest = digest * 1.25 + value;
  std::printf("%.17g\n", digest);
}

int main() {
  heat::Grid a(6, 7), b(6, 7);
  smooth(a, b), smooth(b, b), a.scale(3), b.scale(b(1, 1));
  show(a.all()), show(b.all());
  Vec x{1, 2, 3, 4, 5}, y{5, 1, 2, 8, 3};
  gather(y, x, {4, 0, 1, 2, 3}), gather(x, x, {4, 0, 1, 2, 3}), twice(y);
  std::vector<Vec> m(5, x);
  multiply(y, m, 5), multiply(m[2], m, 5), fill(x.data(), 2, 2);
  show(x), show(y), show(m[2]);
  std::array<double, 4> modelled;
  std::array<int, 9> other;
  ramp<double, 4>(modelled), ramp<int, 9>(other);
  Ring<float> ring;
  Ring<long> second;
  ring.number(), second.number();
  show(modelled), show(other), show(ring.values), show(second.values);
}
