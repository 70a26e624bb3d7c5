/* Usage: walked STEPS
 *
 * What examples/walk.f90 and walk.py must print after so many steps. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    long steps = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    int64_t squares = 0;
    for (int64_t first_seed = 1; first_seed <= 1000; first_seed++) {
        int64_t seed = first_seed, place = 0;
        for (long i = 0; i < steps; i++) {
            seed = seed * 48271 % 2147483647;
            place += 2 * (seed & 1) - 1;
        }
        squares += place * place;
    }
    printf("result: %ld steps, sum of squared distances %" PRId64 "\n", steps, squares);
    return 0;
}
