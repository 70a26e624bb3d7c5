/* A program built with AddressSanitizer would refuse to run behind a preloaded library. */
const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
