/* Chance, and a simulator's reports. */
#include "support/seeded.h"

#include <err.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/error.h"
#include "lib/base/text.h"

static struct {
    uint64_t seed, random;
    bool tracing;
    const uint64_t *now_ms;
    json_t *const *registry;
} seeded;

uint64_t seeded_run(int argc, char **argv, void (*run)(void), const uint64_t *now_ms,
                    json_t *const *registry)
{
    uint64_t first, count;
    if (argc != 3 || !text_to_number(argv[1], 1, INT64_MAX, &first) ||
        !text_to_number(argv[2], 1, INT64_MAX, &count))
        errx(2, "give the first seed, and how many to run");
    seeded.tracing = count == 1;
    seeded.now_ms = now_ms;
    seeded.registry = registry;
    for (seeded.seed = first; seeded.seed < first + count; seeded.seed++) {
        seeded.random = seeded.seed;
        run();
    }
    return count;
}

/* SplitMix64. */
uint64_t random_below(uint64_t bound)
{
    uint64_t mixed = seeded.random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

void trace(const char *format, ...)
{
    if (!seeded.tracing)
        return;
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&words, format, arguments);
    va_end(arguments);
    printf("%7ju %s\n", (uintmax_t)*seeded.now_ms, words.text);
}

void require(bool condition, const char *format, ...)
{
    if (condition)
        return;
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&words, format, arguments);
    va_end(arguments);
    if (seeded.tracing)
        json_dumpf(*seeded.registry, stdout, 0);
    printf("\nseed %ju: %s\n", (uintmax_t)seeded.seed, words.text);
    exit(EXIT_FAILURE);
}
