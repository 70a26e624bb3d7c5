/* How the programs here check a result. */
#ifndef RELEASE_EXPECT_H
#define RELEASE_EXPECT_H

#include <stdio.h>
#include <stdlib.h>

static inline void expect_at(int holds, const char *file, int line, const char *condition)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: expected %s\n", file, line, condition);
        exit(1);
    }
}

#define EXPECT(condition) expect_at((condition) != 0, __FILE__, __LINE__, #condition)

#endif
