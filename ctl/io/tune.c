/* ringctl io tune: running a program under several sets of hints, and keeping the fastest.
 *
 * The first run's report suggests the sets, and each is then screened. The best of several is
 * flattered by chance, so the verdict rests on fresh runs alone, with and without it in turn. */
#include "ctl/io/tune.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/ctl.h"
#include "ctl/io/trial.h"
#include "ctl/job/run_options.h"
#include "io/report/report.h"
#include "io/report/trials.h"
#include "io/report/words.h"
#include "lib/base/alloc.h"
#include "lib/base/object.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"

enum {
    OPTION_OUT = RUN_OPTION_END,
    OPTION_SETS,
    OPTION_REPEATS,
    OPTION_DRY_RUN,
    OPTION_JSON,
    SETS_DEFAULT = 6,
    SETS_MAX = 16,
    REPEATS_MAX = 50,
    SCREENINGS = 2, /* of each set */
};

struct tuning {
    struct trial trial;
    const char *out;
    size_t sets;
    size_t repeats;
    bool dry_run;
    bool json;
    size_t runs;
    size_t runs_max;
};

static int parse(int argc, char **argv, struct tuning *tuning, struct run_options *run)
{
    static const struct option table[] = {
        RUN_OPTIONS,
        { "out", required_argument, NULL, OPTION_OUT },
        { "sets", required_argument, NULL, OPTION_SETS },
        { "repeats", required_argument, NULL, OPTION_REPEATS },
        { "dry-run", no_argument, NULL, OPTION_DRY_RUN },
        { "json", no_argument, NULL, OPTION_JSON },
        { 0 },
    };
    for (int from = 1, option; (option = ctl_option(argc, argv, "+n:", table)) != -1;
         from = optind) {
        if (option == OPTION_OUT) {
            tuning->out = optarg;
        } else if (option == OPTION_SETS) {
            tuning->sets = ctl_number("--sets", optarg, 1, SETS_MAX);
        } else if (option == OPTION_REPEATS) {
            tuning->repeats = ctl_number("--repeats", optarg, TRIALS_REPEATS_MIN, REPEATS_MAX);
        } else if (option == OPTION_DRY_RUN) {
            tuning->dry_run = true;
        } else if (option == OPTION_JSON) {
            tuning->json = true;
        } else {
            run_options_take(run, option, argc, argv);
            while (from < optind)
                trial_add_option(&tuning->trial, argv[from++]);
        }
    }
    if (argv[optind] == NULL)
        return ctl_usage("no program is given");
    if (run->spec.detach || run->spec.name != NULL)
        return ctl_usage("tuning names its jobs and waits for each; leave out --name and --detach");
    tuning->trial.program = argv + optind;
    tuning->runs_max = 1 + SCREENINGS * tuning->sets + 2 * tuning->repeats;
    return CTL_DONE;
}

static struct words words_for_hints(json_t *hints)
{
    struct words words = { "" };
    const char *key;
    json_t *value;
    json_object_foreach (hints, key, value)
        text_append(words.text, sizeof words.text, "%s%s=%s", words.text[0] ? " " : "", key,
                    json_string_value(value));
    return words.text[0] ? words : (struct words){ "no new hints" };
}

/* Run once, and add the time in I/O to `seconds`. Returns a new report, or NULL if it has none. */
static json_t *run_once(struct tuning *tuning, json_t *hints, json_t *seconds)
{
    json_t *report = trial_run(&tuning->trial, hints);
    json_t *took = json_object_get(json_object_get(report, "summary"), "io_seconds");
    tuning->runs++;
    if (took == NULL) {
        words_print(stderr, "run %zu: %s with %s", tuning->runs,
                    report == NULL ? "failed" : "no MPI-IO was seen", words_for_hints(hints).text);
        json_decref(report);
        return NULL;
    }
    words_print(stderr, "run %zu, job %lld: %s of I/O with %s", tuning->runs,
                number_at(report, "job"), words_for_seconds(json_real_value(took)).text,
                words_for_hints(hints).text);
    json_array_append(seconds, took);
    return report;
}

/* A hint that the program gives at open beats one from a file. Open MPI does not tell. */
static bool changes_anything(const json_t *first, const json_t *report)
{
    const json_t *sources = json_object_get(report_main_file(first), "sources");
    return strcmp(text_at(sources, "aggregators"), "seen") == 0 ||
           !json_equal(json_object_get(report_main_file(first), "hints"),
                       json_object_get(report_main_file(report), "hints"));
}

/* Adds each set to `tried`. Returns the hints of the fastest, or NULL. */
static json_t *screen(struct tuning *tuning, const json_t *first, json_t *tried)
{
    json_t *sets = trials_suggest(first, tuning->sets);
    json_t *best = NULL;
    double best_seconds = 0;
    size_t i;
    json_t *hints;
    json_array_foreach (sets, i, hints) {
        json_t *seconds = json_array();
        const char *outcome = NULL;
        while (outcome == NULL) {
            json_t *report = run_once(tuning, hints, seconds);
            if (report == NULL)
                outcome = "failed";
            else if (!changes_anything(first, report))
                outcome = "overridden";
            else if (json_array_size(seconds) == SCREENINGS)
                outcome = "measured";
            json_decref(report);
        }
        if (strcmp(outcome, "overridden") == 0)
            words_print(stderr, "Those hints had no effect; the program may set its own.");
        if (strcmp(outcome, "measured") == 0 && (!best || trials_median(seconds) < best_seconds)) {
            best = hints;
            best_seconds = trials_median(seconds);
        }
        json_array_append_new(tried, must(json_pack("{s:O, s:s, s:o}", "hints", hints, "outcome",
                                                    outcome, "seconds", seconds)));
    }
    json_decref(sets);
    return best;
}

/* Each of a pair goes first in turn, so that a drift favours neither. Returns whether all ran. */
static bool confirm(struct tuning *tuning, json_t *hints, json_t *without, json_t *with)
{
    for (size_t run = 0; run < 2 * tuning->repeats; run++) {
        bool hinted = run % 4 == 1 || run % 4 == 2;
        json_t *report = run_once(tuning, hinted ? hints : NULL, hinted ? with : without);
        if (report == NULL)
            return false;
        json_decref(report);
    }
    return true;
}

static int write_hints(const struct tuning *tuning, json_t *hints)
{
    char *text = trial_hints_text(&tuning->trial, hints);
    FILE *file = fopen(tuning->out, "we");
    bool written = file != NULL && fputs(text, file) >= 0;
    written = (file == NULL || fclose(file) == 0) && written;
    free(text);
    if (!written)
        return ctl_fail("cannot write %s: %s; put these in a file, as KEY VALUE on each line: %s",
                        tuning->out, strerror(errno), words_for_hints(hints).text);
    return CTL_DONE;
}

static void print_verdict(const json_t *result)
{
    json_t *best = json_object_get(result, "best");
    if (!json_is_object(best)) {
        words_print(stdout,
                    "None of the %zu sets of hints beat the default by more than noise, so "
                    "no file is written.",
                    json_array_size(json_object_get(result, "tried")));
        return;
    }
    const json_t *with = json_object_get(result, "best_seconds");
    words_print(stdout,
                "With %s, I/O is %.1f times as fast: %s against %s, the medians of %zu runs.",
                words_for_hints(best).text, real_at(result, "speedup"),
                words_for_seconds(trials_median(with)).text,
                words_for_seconds(trials_median(json_object_get(result, "default_seconds"))).text,
                json_array_size(with));
    words_print(stdout,
                "Wrote %s. Put it where the nodes can read it, and run with --env "
                "ROMIO_HINTS=PATH.",
                text_at(result, "out"));
}

/* `first` is the report of the first run. Fills in `result`. */
static int search(struct tuning *tuning, const json_t *first, json_t *result)
{
    if (!report_takes_hints(report_main_file(first)))
        return ctl_fail("the program's MPI-IO is not ROMIO, and so reads no ROMIO_HINTS; under "
                        "Open MPI, choose ROMIO with --env OMPI_MCA_io=^ompio");
    json_t *best = screen(tuning, first, json_object_get(result, "tried"));
    json_t *without = json_object_get(result, "default_seconds");
    json_t *with = json_object_get(result, "best_seconds");
    if (best == NULL)
        return CTL_DONE;
    if (!confirm(tuning, best, without, with))
        return ctl_fail(
            "a run failed that had worked before; see that the program can be repeated");
    if (!trials_is_gain(without, with, real_at(json_object_get(first, "summary"), "job_seconds")))
        return CTL_DONE;
    json_object_update_new(result, json_pack("{s:O, s:f, s:o}", "best", best, "speedup",
                                             trials_median(without) / trials_median(with), "out",
                                             utf8_json_string(tuning->out)));
    return write_hints(tuning, best);
}

static int check_out(const char *path)
{
    char *copy = must(strdup(path));
    bool writable =
        access(path, F_OK) == 0 ? access(path, W_OK) == 0 : access(dirname(copy), W_OK | X_OK) == 0;
    free(copy);
    return writable
               ? CTL_DONE
               : ctl_fail("cannot write %s: %s; give --out another path", path, strerror(errno));
}

static int tune(struct tuning *tuning)
{
    words_print(
        tuning->dry_run && !tuning->json ? stdout : stderr,
        "Tuning runs the program at most %zu times: once as it is, %d times with each of up "
        "to %zu sets of hints, then %zu times each with and without the best.",
        tuning->runs_max, SCREENINGS, tuning->sets, tuning->repeats);
    json_t *result = must(json_pack("{s:I, s:n, s:n, s:n, s:[], s:[], s:[]}", "runs_max",
                                    (json_int_t)tuning->runs_max, "best", "speedup", "out", "tried",
                                    "default_seconds", "best_seconds"));
    int status = CTL_DONE;
    if (!tuning->dry_run) {
        json_t *first = run_once(tuning, NULL, NULL);
        status = first != NULL ? search(tuning, first, result)
                               : ctl_fail("there is nothing to tune; try the program with "
                                          "\"ringctl run --trace-io\" first");
        json_decref(first);
    }
    add_at(result, "runs", (long long)tuning->runs);
    if (status == CTL_DONE && tuning->json)
        ctl_print_json(result);
    else if (status == CTL_DONE && !tuning->dry_run)
        print_verdict(result);
    json_decref(result);
    return status;
}

int io_tune(int argc, char **argv)
{
    struct tuning tuning = { .out = "romio-hints",
                             .sets = SETS_DEFAULT,
                             .repeats = TRIALS_REPEATS_MIN };
    struct run_options run = { .spec = JOB_SPEC(JOB_RUN) };
    int status = parse(argc, argv, &tuning, &run);
    if (status == CTL_DONE)
        status = check_out(tuning.out);
    if (status == CTL_DONE)
        status = trial_read_hints(&tuning.trial, &run.spec);
    if (status == CTL_DONE)
        status = tune(&tuning);
    trial_clear(&tuning.trial);
    job_spec_clear(&run.spec);
    return status;
}
