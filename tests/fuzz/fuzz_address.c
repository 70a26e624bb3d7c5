/* Addresses, with no look-up of names. One that parses must parse again from its printed form. */
#include "fuzz/fuzz.h"
#include "lib/base/address.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = input_text((struct input){ data, size });
    struct address address;
    struct address again;
    struct error error;
    if (address_parse(&address, text, false, &error) == 0) {
        char printed[ADDRESS_TEXT_SIZE];
        address_format(&address, printed, sizeof printed);
        int result = address_parse(&again, printed, false, &error);
        assert(result == 0 && address_same_host(&address, &again));
        assert(address_port(&address) != 0 && address_port(&address) == address_port(&again));
    }
    free(text);
    return 0;
}
