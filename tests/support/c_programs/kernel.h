/* The type of every random kernel, and the table in which a batch lists its kernels for harness.c. */
struct cell;
struct grid;
typedef void Kernel(int n, int m, __SIZE_TYPE__ z, unsigned u, int ld, int len, int ra, int rb,
                    unsigned *A, unsigned *B, void *M, void *V, unsigned *F, unsigned *G, const int *pick,
                    struct cell *cells, struct grid *g, unsigned **R, unsigned *out);
struct entry { const char *name; void (*kernel)(); int may_overlap, may_be_narrow, is_shared; };
extern const struct entry entries[]; /* ends with a null name */
extern int fell_back;
