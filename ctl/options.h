/* The command line as all commands read it, and their complaints. This knows no command. */
#ifndef CTL_OPTIONS_H
#define CTL_OPTIONS_H

#include <getopt.h>

enum {
    CTL_DONE = 0,
    CTL_FAILED = 1,
    CTL_USAGE = 2,
};

struct ctl_command {
    const char *name;
    const char *summary;               /* one line, for the list of commands */
    const char *usage;                 /* what follows "ringctl NAME " */
    const char *help;                  /* description, options and examples, for --help */
    int (*run)(int argc, char **argv); /* argv[0] is the name; returns the exit status */
};

/* For main(): what --help prints while no command has been chosen, and then the choice. */
void ctl_set_overview(void (*print)(void));
void ctl_set_command(const struct ctl_command *command);

/* Print the chosen command's help, or else the overview. */
void ctl_print_help(void);

/* The name before each complaint: "ringctl", unless another is set. */
void ctl_set_program(const char *name);
const char *ctl_program(void);

/* The path given by --socket, or NULL. */
void ctl_set_socket(const char *typed);
const char *ctl_socket(void);

/* getopt_long() that stops at "--", and that itself handles --help and --socket, and reports an
 * unknown or incomplete option, by exiting. Returns the option's `val`, or -1 after the last. */
int ctl_option(int argc, char **argv, const char *short_options, const struct option *options);

/* Print "ringctl: ..." to standard error, safe for a terminal. They return the exit status:
 * CTL_FAILED, or CTL_USAGE after the running command's usage line. */
int ctl_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
int ctl_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
