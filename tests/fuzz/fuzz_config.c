/* The config file. */
#include "daemon/supervisor/config.h"
#include "fuzz/fuzz.h"

/* libconfig loses the string at which it finds a syntax error. */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libconfig.so\n";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct config config;
    config =
        (struct config){ .log_level = "info", .heartbeat_ms = 200, .failure_timeout_ms = 1000 };
    char *text = input_text((struct input){ data, size });
    struct error error;
    if (config_apply_text(&config, "file", text, size, &error) == 0)
        assert(config_log_priority(&config) >= 0 && config.heartbeat_ms > 0 &&
               config.heartbeat_ms < config.failure_timeout_ms);
    else
        assert(strncmp(error.text, "file:", 5) == 0);
    free(text);
    return 0;
}
