/* ringd-archive: both ends of "ringctl fetch". It is a program of its own, since loading libarchive
 * would slow the start of every other command.
 *
 *     ringd-archive pack|unpack site|sweep DIRECTORY NODE
 *
 * Standard input is the tunnel. The status of "unpack" is an enum unpack_outcome. */
#include <err.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "jobs/archive/archive.h"
#include "lib/base/text.h"

static const char *node;

/* The names in an archive are bytes, so only this is done in the user's locale. */
static void complain(const char *words)
{
    setlocale(LC_CTYPE, "");
    fprintf(stderr, "ringctl: %s: ", node);
    text_print_safe(stderr, words, strlen(words));
    fputc('\n', stderr);
    setlocale(LC_CTYPE, "C");
}

int main(int argc, char **argv)
{
    if (argc != 5 || isatty(STDIN_FILENO))
        errx(UNPACK_BROKEN, "this is a part of ringd; see \"ringctl fetch --help\"");
    node = argv[4];
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (chdir(argv[3]) < 0)
        err(UNPACK_BROKEN, "cannot enter %s", argv[3]);
    bool is_sweep = strcmp(argv[2], "sweep") == 0;
    if (strcmp(argv[1], "pack") == 0)
        return pack_tree(STDIN_FILENO, is_sweep) ? EXIT_SUCCESS : EXIT_FAILURE;
    return (int)unpack_tree(STDIN_FILENO, is_sweep, complain);
}
