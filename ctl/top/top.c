/* ringctl top: the options, the rhythm of the rounds, and the terminal. */
#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "ctl/commands.h"
#include "ctl/top/survey.h"
#include "ctl/top/table.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/base/util.h"

#define CURSOR_HOME "\033[H"
#define ERASE_LINE "\033[2K"
#define ERASE_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum {
    INTERVAL_LEAST_MS = 100,
    ROWS_DEFAULT = 24,
};

static struct termios found_mode; /* of standard input; set before any handler is */

static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &found_mode);
}

static void on_fatal_signal(int number)
{
    restore_terminal();
    raise(number);
}

static void on_redraw_signal(int number)
{
    (void)number; /* it only ends the wait in poll() */
}

static void catch_signals(void)
{
    struct sigaction fatal = { .sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND };
    struct sigaction redraw = { .sa_handler = on_redraw_signal, .sa_flags = SA_RESTART };
    sigaction(SIGINT, &fatal, NULL);
    sigaction(SIGQUIT, &fatal, NULL);
    sigaction(SIGTERM, &fatal, NULL);
    sigaction(SIGWINCH, &redraw, NULL);
    sigaction(SIGCONT, &redraw, NULL);
}

/* Colours take no room. Nor do the later bytes of a UTF-8 character; a wide one is left to
 * WRAP_OFF. */
static void draw_line(const char *line, size_t columns)
{
    fputs(ERASE_LINE, stdout);
    bool in_colour = false;
    for (size_t column = 0; *line != '\0'; line++) {
        in_colour = in_colour || *line == '\033';
        column += !in_colour && (*line & 0xc0) != 0x80;
        if (in_colour || column <= columns)
            putchar(*line);
        in_colour = in_colour && *line != 'm';
    }
    putchar('\n');
}

/* Lines are replaced in place, so nothing flickers. */
static void draw(const json_t *report, const char *failure)
{
    struct winsize window = { 0 };
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    size_t rows = (window.ws_row > 1 ? window.ws_row : ROWS_DEFAULT) - 1;
    char *text = NULL;
    size_t size = 0;
    FILE *page = open_memstream(&text, &size);
    if (!page)
        return;
    if (report)
        table_print(page, report, rows);
    else
        text_print_safe(page, failure, strlen(failure));
    fclose(page);

    fputs(CURSOR_HOME WRAP_OFF, stdout);
    char *rest = text;
    for (size_t row = 0; row < rows && rest && *rest != '\0'; row++)
        draw_line(strsep(&rest, "\n"), window.ws_col > 0 ? window.ws_col : SIZE_MAX);
    fputs(ERASE_BELOW WRAP_ON, stdout);
    fflush(stdout);
    free(text);
}

/* Keep a page on the screen for a while. Returns false once the user quits. */
static bool show(const json_t *report, const char *failure, int interval_ms)
{
    struct termios mode = found_mode;
    mode.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    mode.c_cc[VMIN] = 1;
    uint64_t deadline_ms = clock_deadline_ms(interval_ms);
    do {
        tcsetattr(STDIN_FILENO, TCSANOW, &mode); /* anew, since a suspension undoes it */
        draw(report, failure);
        unsigned char key = 0;
        if (poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, clock_left_ms(deadline_ms)) > 0 &&
            (read(STDIN_FILENO, &key, 1) != 1 || tolower(key) == 'q'))
            return false;
    } while (clock_left_ms(deadline_ms) > 0);
    return true;
}

/* It outlasts a restart of the daemon. Takes the reference to `now`. */
static void watch(json_t *now, int interval_ms)
{
    catch_signals();
    json_t *before = NULL;
    for (;;) {
        json_t *report = now ? survey_compare(before, now) : NULL;
        bool going = show(report, ring_error_text(), interval_ms);
        json_decref(report);
        json_decref(before);
        before = now;
        if (!going)
            break;
        now = survey_take();
    }
    json_decref(before);
    restore_terminal();
}

/* Takes the reference to `before`. */
static int print_reports(json_t *before, int interval_ms, uint64_t count, bool json)
{
    for (uint64_t done = 0; done < count && fflush(stdout) == 0; done++) {
        poll(NULL, 0, interval_ms);
        json_t *now = survey_take();
        json_t *report = now ? survey_compare(before, now) : NULL;
        json_decref(before);
        before = now;
        if (!report)
            return ctl_fail("%s", ring_error_text());
        if (json) {
            ctl_print_json(report);
        } else {
            fputs(done > 0 ? "\n" : "", stdout);
            table_print(stdout, report, SIZE_MAX);
        }
        json_decref(report);
    }
    json_decref(before);
    return CTL_DONE;
}

static bool can_be_live(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0 &&
           tcgetattr(STDIN_FILENO, &found_mode) == 0;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {
        { "interval", required_argument, NULL, 'i' },
        { "count", required_argument, NULL, 'n' },
        { "json", no_argument, NULL, 'j' },
        { 0 },
    };
    int interval_ms = 1000;
    uint64_t count = 0;
    bool json = false;
    for (int option; (option = ctl_option(argc, argv, "", options)) != -1;) {
        if (option == 'i')
            interval_ms = ctl_timeout_ms("--interval", optarg);
        else if (option == 'n')
            count = ctl_number("--count", optarg, 1, INT64_MAX);
        else
            json = true;
    }
    if (optind < argc)
        return ctl_usage("unexpected argument \"%s\"", argv[optind]);
    if (interval_ms < INTERVAL_LEAST_MS)
        return ctl_usage("--interval is too short; use at least %g", INTERVAL_LEAST_MS / 1000.0);

    json_t *first = survey_take();
    if (!first)
        return ctl_fail("%s", ring_error_text());
    if (json || count > 0 || !can_be_live())
        return print_reports(first, interval_ms, MAX(count, 1U), json);
    watch(first, interval_ms);
    return CTL_DONE;
}

const struct ctl_command ctl_top = {
    .name = "top",
    .summary = "Watch each node's rates, latency, load and jobs",
    .usage = "[--interval SECONDS] [--count N] [--json]",
    .help =
        "Show what each node sends and delivers in a second, the round trip to it from here,\n"
        "its load and its jobs; then the jobs, with the I/O rate of those that are traced, and\n"
        "the latest changes of view. On a terminal the display is live until you press q.\n"
        "Elsewhere it prints one report.\n"
        "\n"
        "  --interval SECONDS  the time over which rates are measured (default 1)\n"
        "  --count N           print N reports, one after another, and exit\n"
        "  --json              print each report as one object\n"
        "\n"
        "Examples:\n"
        "  ringctl top\n"
        "  ringctl top --interval 10 --count 360 --json >an-hour.json\n",
    .run = run,
};
