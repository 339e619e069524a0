// Code whose meaning depends on how C++ finds a name, a type or a range.
extern "C" int printf(const char *, ...);
double A[16], B[16];

template <class T, int M> struct Traits {
  enum { first = M };
  static int count;
  static double table[16];
  static void own() {
    for (int i = 0; i < Traits::width; i++) A[i] = 0;
  }

private:
  static constexpr int width = sizeof(T);
};
template <class T, int M> int Traits<T, M>::count = sizeof(T);
template <class T, int M> double Traits<T, M>::table[16];
void statics(double *p) {
  for (int i = Traits<int, 2>::first; i < Traits<double, 3>::count; i++) Traits<int, 2>::table[i] = p[i];
}

class Buffer {
  double *cells;

public:
  Buffer(double *p) : cells(p) {}
  double *data() const { return cells; }
  double &at(int i) const { return cells[i]; }
};
struct Other : Buffer {
  using Buffer::Buffer;
  double *data() const { return B; }
};
void hidden_method(Other &from, double *to) {
  for (int i = 0; i < 8; i++) to[i] = from.at(i) * 2;
}

struct Raw {
  double *data;
  double &at(int i) const { return data[i]; }
};
struct Wrapped : Raw {
  double *data() const { return Raw::data; }
};
void hidden_member(Wrapped &from, double *to) {
  for (int i = 0; i < 8; i++) to[i] = from.at(i) * 2;
}

class Tracked {
  double *cells = A;

public:
  double *data() const { return cells; }
  double *data() { return B[9]++, cells; }
  double &at(int i) const { return cells[i]; }
};
void overloaded(Tracked &from, double *to) {
  for (int i = 0; i < 8; i++) to[i] = from.at(i);
}

#ifndef MODE
#define MODE 0
#endif
constexpr int skip = MODE == 1;
void compared() {
  for (int i = skip; i < 8; i++) A[i] = 0;
}

struct Node {
  double values[4];
} one = {{1, 2, 3, 4}}, two = {{10, 20, 30, 40}}, *current = &two;
inline void advance() { current = &one; }
void moved_range() {
  for (int i = 0; i < 2; i++)
    for (double x : current->values) {
      A[i] += x;
      advance();
    }
}

void inner_type() {
  for (int i = 0; i < 8; i++) {
    double t = A[i];
    decltype(t) twice = t;
    twice *= 2;
    B[i] = twice + t;
  }
}

void outer_type() {
  double t;
  for (int i = 0; i < 8; i++) {
    t = A[i];
    {
      decltype(t) twice = t;
      twice *= 2;
      B[i] = twice + t;
    }
  }
}

struct Cell {
  double x;
  unsigned flags : 3;
  Cell &operator=(const Cell &) = delete;
} cells[8] = {{1, 2}, {3, 4}};
inline Cell copy_of(int i) { return cells[i]; }
void part_of_result() {
  for (int i = 0; i < 8; i++) {
    const double &x = copy_of(i).x;
    A[i] = x;
  }
}

void bit_field() {
  for (int i = 0; i < 8; i++) {
    const unsigned &flags = cells[i].flags;
    cells[i].flags = 1;
    A[i] = flags;
  }
}

void unassignable() {
  for (int i = 0; i < 8; i++) {
    Cell cell = cells[i];
    A[i] = cell.x;
  }
}

void show() {
  for (int i = 0; i < 16; i++) {
    printf("%g %g %g, ", A[i], B[i], Traits<int, 2>::table[i]);
    A[i] = i + 1;
  }
  printf("\n");
}

int main() {
  Other other(A);
  Wrapped wrapped = {{A}};
  Tracked tracked;
  show();
  Traits<int, 2>::own(), show();
  Traits<double, 3>::own(), show();
  statics(A), show();
  hidden_method(other, A + 1), show();
  hidden_member(wrapped, A + 1), show();
  overloaded(tracked, B), show();
  compared(), show();
  moved_range(), show();
  inner_type(), show();
  outer_type(), show();
  part_of_result(), show();
  bit_field(), show();
  unassignable(), show();
}
