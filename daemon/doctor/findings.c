/* What the doctor has found. */
#include "daemon/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/error.h"

static void set_text(json_t *findings, const char *field, const char *format, va_list arguments)
    __attribute__((format(printf, 3, 0)));
static void set_text(json_t *findings, const char *field, const char *format, va_list arguments)
{
    struct error words;
    vsnprintf(words.text, sizeof words.text, format, arguments);
    json_t *text = json_string(words.text);
    /* A path or a line of a config file need not be UTF-8. */
    for (char *at = words.text; !text && *at != '\0'; at++)
        *at = (unsigned char)*at < 0x80 ? *at : '?';
    json_object_set_new(json_array_get(findings, json_array_size(findings) - 1), field,
                        text ? text : json_string(words.text));
}

void findings_add(json_t *findings, enum level level, const char *check, const char *format, ...)
{
    static const char *const levels[] = {
        [LEVEL_OK] = "ok",
        [LEVEL_SKIPPED] = "skipped",
        [LEVEL_WARNING] = "warning",
        [LEVEL_PROBLEM] = "problem",
    };
    json_array_append_new(findings,
                          json_pack("{s:s, s:s}", "check", check, "level", levels[level]));
    va_list arguments;
    va_start(arguments, format);
    set_text(findings, "text", format, arguments);
    va_end(arguments);
}

void findings_advise(json_t *findings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_text(findings, "remedy", format, arguments);
    va_end(arguments);
}

void findings_add_error(json_t *findings, enum level level, const char *check, const char *error,
                        const char *remedy)
{
    const char *joint = strstr(error, "; ");
    findings_add(findings, level, check, "%.*s", joint ? (int)(joint - error) : (int)strlen(error),
                 error);
    findings_advise(findings, "%s", joint ? joint + 2 : remedy);
}
