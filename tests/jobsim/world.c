/* What all of the simulator shares: the world, chance, and its reports. */
#include "jobsim/world.h"

#include <stdarg.h>
#include <stdio.h>

struct world world;

/* SplitMix64. */
uint64_t random_below(uint64_t bound)
{
    uint64_t mixed = world.random += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

void trace(const char *format, ...)
{
    if (!world.tracing)
        return;
    struct error words;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&words, format, arguments);
    va_end(arguments);
    printf("%7ju %s\n", (uintmax_t)world.now_ms, words.text);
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
    if (world.tracing)
        json_dumpf(world.registry, stdout, 0);
    printf("\nseed %ju: %s\n", (uintmax_t)world.seed, words.text);
    exit(EXIT_FAILURE);
}
