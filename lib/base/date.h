/* Dates, as JSON has them everywhere: in UTC, like "2026-01-31T10:00:00Z". */
#ifndef BASE_DATE_H
#define BASE_DATE_H

#include <jansson.h>
#include <time.h>

static inline json_t *date_to_json(time_t seconds)
{
    char text[32] = "";
    struct tm parts;
    if (gmtime_r(&seconds, &parts) != NULL)
        strftime(text, sizeof text, "%FT%TZ", &parts);
    return json_string(text);
}

/* 0 for a text that is no date. */
static inline time_t date_from_text(const char *text)
{
    struct tm parts = { 0 };
    return strptime(text, "%FT%TZ", &parts) != NULL ? timegm(&parts) : 0;
}

#endif
