/* Reading what people type, and showing it back to them safely. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Parse a whole string of decimal digits that lies in min..max. */
bool text_to_number(const char *text, uint64_t min, uint64_t max, uint64_t *out);

/* The same for a size from `min` to 1024T: bytes, or a number, which may have a fraction, before K,
 * M, G or T. Those are powers of 1,024, in either case, and "B" or "iB" may follow. */
bool text_to_size(const char *text, uint64_t min, uint64_t *out);

/* A size as that would take it, to four digits: "512M", "1.5G". */
struct size_text {
    char text[24];
};
struct size_text text_from_size(uint64_t bytes);

/* Whether it has 1 to `max_bytes` of ASCII letters, digits and "._-". */
bool text_is_word(const char *text, size_t max_bytes);

/* Copy, cutting short what does not fit. Returns whether all of it did. */
bool text_copy(char *to, size_t size, const char *from);

/* Append formatted text to a string, cutting short what does not fit. */
void text_append(char *to, size_t size, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The number of edits between two words, ignoring case: the measure behind "did you mean". */
size_t text_distance(const char *typed, const char *known);

/* Write bytes so that a terminal only displays them: control characters other than tab, and bytes
 * that the locale cannot print, become \xNN. Programs call setlocale(LC_CTYPE, "") first. */
void text_print_safe(FILE *out, const char *bytes, size_t size);

#endif
