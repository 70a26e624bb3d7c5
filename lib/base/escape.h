/* Any bytes as printable ASCII, in which one is a prefix of another just if it was before. */
#ifndef BASE_ESCAPE_H
#define BASE_ESCAPE_H

#include <stddef.h>

/* With %XX for '%', '"', '\\' and all that is not printable. Returns text to free(), or NULL. */
char *escape_text(const void *bytes, size_t size);

/* Undo that in place, and return the size. The bytes are followed by a NUL. */
size_t escape_undo(char *text);

/* The size that escape_undo() would give. */
size_t escape_size(const char *text);

#endif
