/* Macros that C lacks. */
#ifndef BASE_UTIL_H
#define BASE_UTIL_H

#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

#endif
