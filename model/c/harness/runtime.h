/* What a generated driver calls. It includes no header, because it shares a file with the user's code. */

enum { schedtree_fill, schedtree_refill, schedtree_inspect };
enum { schedtree_other, schedtree_signed, schedtree_unsigned, schedtree_truth, schedtree_real, schedtree_complex };

#define SCHEDTREE_KIND(x) __extension__ _Generic((x), \
  float: schedtree_real, double: schedtree_real, long double: schedtree_real, \
  float _Complex: schedtree_complex, double _Complex: schedtree_complex, _Bool: schedtree_truth, \
  char: schedtree_signed, signed char: schedtree_signed, short: schedtree_signed, int: schedtree_signed, \
  long: schedtree_signed, long long: schedtree_signed, \
  unsigned char: schedtree_unsigned, unsigned short: schedtree_unsigned, unsigned: schedtree_unsigned, \
  unsigned long: schedtree_unsigned, unsigned long long: schedtree_unsigned, default: schedtree_other)
#define SCHEDTREE_IS_ARRAY(x) __builtin_types_compatible_p(__typeof__(x), __typeof__((x)[0])[])
#define SCHEDTREE_FITS(x, i) (!SCHEDTREE_IS_ARRAY(x) || ((i) >= 0 && (i) < (long)(sizeof(x) / sizeof((x)[0]))))
#define SCHEDTREE_NEED(x, i) if (!SCHEDTREE_IS_ARRAY(x)) schedtree_need((void *)&(x), sizeof((x)[0]), i)
/* `count` elements from x on. `at` holds the subscripts of x, and `form` is its name, with $a, $b... for them. */
#define SCHEDTREE_VISIT(x, form, rank, count) \
  schedtree_visit(schedtree_pass, (void *)&(x), count, sizeof(x), SCHEDTREE_KIND(x), form, rank, schedtree_at)

extern long schedtree_sizes[], schedtree_reach;
void schedtree_need(void *pointer, long size, long index);
void schedtree_allocate(void);
void schedtree_visit(int pass, void *first, long count, long size, int kind, const char *form, int rank, const long *at);
void schedtree_start(void);
int schedtree_stop(void);
void schedtree_give_up(const char *why) __attribute__((noreturn));
void schedtree_drive(void);
