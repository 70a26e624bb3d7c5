/* A temporary directory for unit tests of files, which the tests of one case use in turn. */
#ifndef SUPPORT_SCRATCH_H
#define SUPPORT_SCRATCH_H

#include "lib/base/util.h"
#include "support/suite.h"

TCase *scratch_case(Suite *suite, const char *name);

const char *scratch_directory(void);

/* Write its one file, which only the owner can read. Returns the path. */
const char *scratch_file(const void *bytes, size_t size);

#endif
