/* The picture of a file's time. */
#include "io/report/timeline.h"

#include <string.h>

#include "io/model/lane.h"
#include "io/report/picture.h"
#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

/* In the units of the viewBox. */
enum {
    WIDTH = 1000,
    LEFT = 150, /* the labels' column */
    PLOT = WIDTH - LEFT - 4,
    TOP = 22,
    LANE_MAX = 27,
    LANES_HEIGHT = 700, /* unless each would then be under 1 */
    LABEL_HEIGHT = 14,
    STACKED_MIN = 9, /* a thinner lane shows only which kind each cell had most of */
    TICKS = 4,
};

/* From the bottom of a lane up. */
enum kind {
    DISK,
    REST,
    WAIT,
    KINDS,
};

static const char *const classes[KINDS] = { "disk", "exchange", "wait" };

/* The ninths of a cell that a kind takes. */
struct band {
    int bottom;
    int height;
};

static int ninths(const json_t *lane, const char *field, size_t cell)
{
    const json_t *digits = json_object_get(lane, field);
    int digit = cell < json_string_length(digits) ? json_string_value(digits)[cell] - '0' : 0;
    return MIN(MAX(digit, 0), 9);
}

static struct band band_of(const json_t *lane, size_t cell, enum kind kind, bool stacked)
{
    int all = ninths(lane, "mpi", cell);
    int parts[KINDS] = { [DISK] = MIN(ninths(lane, "disk", cell), all) };
    parts[WAIT] = MIN(ninths(lane, "wait", cell), all - parts[DISK]);
    parts[REST] = all - parts[DISK] - parts[WAIT];
    struct band band = { 0, parts[kind] };
    enum kind most = DISK;
    for (enum kind other = DISK; other < KINDS; other++) {
        band.bottom += other < kind ? parts[other] : 0;
        most = parts[other] > parts[most] ? other : most;
    }
    return stacked ? band : (struct band){ 0, kind == most && all > 0 ? 9 : 0 };
}

/* One path for a kind, in units of cells and ninths. Cells that are alike make one rectangle. */
static void write_bands(FILE *out, const json_t *lane, size_t cells, enum kind kind, bool stacked)
{
    fprintf(out, "<path class='%s' d='", classes[kind]);
    for (size_t from = 0, to = 0; from < cells; from = to) {
        struct band band = band_of(lane, from, kind, stacked);
        for (to++; to < cells; to++) {
            struct band next = band_of(lane, to, kind, stacked);
            if (next.bottom != band.bottom || next.height != band.height)
                break;
        }
        if (band.height > 0)
            fprintf(out, "M%zu %dH%zuv-%dH%zuz", from, 9 - band.bottom, to, band.height, from);
    }
    fputs("'/>", out);
}

static bool is_culprit(const json_t *file, const json_t *lane)
{
    size_t i;
    json_t *culprit;
    json_array_foreach (json_object_get(json_object_get(file, "summary"), "culprits"), i, culprit) {
        const char *field = json_is_integer(json_object_get(culprit, "rank")) ? "rank" : "node";
        if (json_equal(json_object_get(culprit, field), json_object_get(lane, field)))
            return true;
    }
    return false;
}

static void write_axis(FILE *out, double seconds, double bottom)
{
    for (int tick = 0; tick <= TICKS; tick++) {
        int x = LEFT + PLOT * tick / TICKS;
        const char *anchor = tick == 0 ? "" : tick == TICKS ? " end" : " mid";
        fprintf(out, "<text class='dim%s' x='%d' y='13'>%s</text>", anchor, x,
                words_for_seconds(seconds * tick / TICKS).text);
        fprintf(out, "<path class='tick' d='M%d %dV%.0f'/>\n", x, TOP - 4, bottom);
    }
}

void timeline_write(FILE *out, const json_t *file)
{
    const json_t *timeline = json_object_get(file, "timeline");
    const json_t *lanes = json_object_get(timeline, "lanes");
    size_t count = json_array_size(lanes);
    size_t cells = MIN(strlen(text_at(json_array_get(lanes, 0), "mpi")), (size_t)IO_LANE_CELLS);
    if (cells == 0)
        return;
    int pitch = (int)MAX(MIN(LANES_HEIGHT / count, (size_t)LANE_MAX), 1U);
    bool stacked = pitch >= STACKED_MIN;
    double bottom = TOP + (double)count * pitch;
    fprintf(out,
            "<h3>Timeline</h3>\n<p class='dim'>A lane for each rank that read or wrote, from the "
            "opening on; a mark is beside any that held the others up.<br><i class='disk'></i>disk "
            "<i class='exchange'></i>exchange, or another rank's disk <i class='wait'></i>waiting "
            "for late ranks <i class='file'></i>outside MPI-IO</p>\n"
            "<svg viewBox='0 0 %d %.0f' role='img' aria-label='The time of %zu ranks' "
            "shape-rendering='crispEdges'>\n",
            WIDTH, bottom + LABEL_HEIGHT, count);
    write_axis(out, (double)cells * real_at(timeline, "cell_seconds"), bottom);
    size_t every = pitch >= LABEL_HEIGHT ? 1 : (size_t)(3 * LABEL_HEIGHT / pitch);
    size_t i;
    json_t *lane;
    json_array_foreach (lanes, i, lane) {
        double y = TOP + (double)i * pitch;
        double height = stacked ? pitch * 0.85 : pitch;
        long long rank = number_at(lane, "rank");
        if (i % every == 0) {
            fprintf(out, "<text x='0' y='%.1f'>rank %lld <tspan class='dim'>", y + height / 2 + 4,
                    rank);
            html_short_name(out, text_at(lane, "node"));
            fputs("</tspan></text>", out);
        }
        if (is_culprit(file, lane))
            fprintf(out, "<path class='mark' d='M%d %.1fl-9 -5v10z'/>", LEFT - 2, y + height / 2);
        fprintf(out, "<g transform='translate(%d %.0f) scale(%.4f %.4f)'><title>rank %lld on ",
                LEFT, y, (double)PLOT / (double)cells, height / 9, rank);
        html_text(out, text_at(lane, "node"));
        fprintf(out, "</title><path class='file' d='M0 0H%zuV9H0z'/>", cells);
        for (enum kind kind = DISK; kind < KINDS; kind++)
            write_bands(out, lane, cells, kind, stacked);
        fputs("</g>\n", out);
    }
    fputs("</svg>\n", out);
}
