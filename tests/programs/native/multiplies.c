/* Spends its time in the assembly kernels of OpenBLAS. */
#include "burn.h"

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *,
            const double *, const int *, const double *, const int *, const double *, double *,
            const int *);

enum { SIZE = 500 };
static double factor[SIZE * SIZE], product[SIZE * SIZE];

KEPT static void solve(void) {
    const int n = SIZE;
    const double one = 1;
    while (cpu_seconds() < 0.5)
        dgemm_("N", "N", &n, &n, &n, &one, factor, &n, factor, &n, &one, product, &n);
}

int main(void) {
    solve();
    return product[0] != 0;
}
