/* Reading what people type, and showing it back to them safely. */
#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>
#include <wctype.h>

#include "lib/base/util.h"

#define SIZE_UNITS "KMGT"
#define SIZE_BYTES_MAX 0x1p50

bool text_to_number(const char *text, uint64_t min, uint64_t max, uint64_t *out)
{
    if (!isdigit((unsigned char)text[0]))
        return false;
    char *end;
    errno = 0;
    unsigned long long value = strtoull(text, &end, 10);
    if (errno != 0 || *end != '\0' || value < min || value > max)
        return false;
    *out = value;
    return true;
}

bool text_to_size(const char *text, uint64_t min, uint64_t *out)
{
    char *end;
    double bytes = strtod(text, &end);
    if (!isdigit((unsigned char)text[0]) || end != text + strspn(text, "0123456789."))
        return false;
    end += strspn(end, " ");
    const char *unit = *end != '\0' ? strchr(SIZE_UNITS, toupper((unsigned char)*end)) : NULL;
    if (unit == NULL)
        return text_to_number(text, min, (uint64_t)SIZE_BYTES_MAX, out);
    for (size_t smaller = strlen(unit); smaller <= strlen(SIZE_UNITS); smaller++)
        bytes *= (double)KIB;
    if ((end[1] != '\0' && strcasecmp(end + 1, "B") != 0 && strcasecmp(end + 1, "iB") != 0) ||
        bytes < (double)min || bytes > SIZE_BYTES_MAX)
        return false;
    *out = (uint64_t)bytes;
    return true;
}

struct size_text text_from_size(uint64_t bytes)
{
    double number = (double)bytes;
    size_t power = 0;
    for (; number >= (double)KIB && power < strlen(SIZE_UNITS); power++)
        number /= (double)KIB;
    struct size_text size;
    snprintf(size.text, sizeof size.text, "%.4g%.1s", number,
             power > 0 ? &SIZE_UNITS[power - 1] : "");
    return size;
}

bool text_is_word(const char *text, size_t max_bytes)
{
    size_t length = 0;
    for (; text[length] != '\0'; length++) {
        unsigned char byte = (unsigned char)text[length];
        if (!(isascii(byte) && isalnum(byte)) && strchr("._-", byte) == NULL)
            return false;
    }
    return length > 0 && length <= max_bytes;
}

bool text_copy(char *to, size_t size, const char *from)
{
    return (size_t)snprintf(to, size, "%s", from) < size;
}

void text_append(char *to, size_t size, const char *format, ...)
{
    size_t used = strlen(to);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to + used, size - used, format, arguments);
    va_end(arguments);
}

size_t text_distance(const char *typed, const char *known)
{
    enum {
        COMPARED_MAX = 64
    };
    size_t width = strnlen(known, COMPARED_MAX);
    size_t row[COMPARED_MAX + 1];
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (size_t i = 0; i < COMPARED_MAX && typed[i] != '\0'; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            bool same = tolower((unsigned char)typed[i]) == tolower((unsigned char)known[j - 1]);
            size_t replaced = diagonal + (same ? 0 : 1);
            size_t skipped = MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = MIN(replaced, skipped);
        }
    }
    return row[width];
}

void text_print_safe(FILE *out, const char *bytes, size_t size)
{
    while (size > 0) {
        mbstate_t state = { 0 };
        wchar_t character = 0;
        size_t length = mbrtowc(&character, bytes, size, &state);
        if (length >= 1 && length <= size && (character == L'\t' || iswprint((wint_t)character))) {
            fwrite(bytes, 1, length, out);
        } else {
            length = 1;
            fprintf(out, "\\x%02x", (unsigned char)bytes[0]);
        }
        bytes += length;
        size -= length;
    }
}
