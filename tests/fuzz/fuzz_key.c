/* Tokens and key files. */
#include "daemon/net/key.h"
#include "fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text((struct input){ data, size });
    struct token token;
    if (token_parse(&token, text))
        assert(token.id != 0 && size >= TOKEN_TEXT_SIZE - 1);
    free(text);

    struct file file = input_file((struct input){ data, size });
    struct secret key;
    struct error error;
    if (key_load(&key, file.path, &error) == 0)
        assert(size >= KEY_FILE_MIN && size <= KEY_FILE_MAX);
    else
        assert(strstr(error.text, file.path));
    close(file.fd);
    return 0;
}
