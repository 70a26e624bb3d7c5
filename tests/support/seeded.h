/* What the simulators of jobs and of the queue share: chance, and their reports. */
#ifndef TESTS_SUPPORT_SEEDED_H
#define TESTS_SUPPORT_SEEDED_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Take the arguments FIRST COUNT, and call `run` for each of those seeds. One seed alone is traced,
 * by this clock, and if it fails the registry is shown. Returns the count. */
uint64_t seeded_run(int argc, char **argv, void (*run)(void), const uint64_t *now_ms,
                    json_t *const *registry);

uint64_t random_below(uint64_t bound);
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits with the seed and these words, unless the condition holds. */
void require(bool condition, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
