/* The picture of one call: the ranks' requests above the file, and the aggregators below it. */
#include "io/report/picture.h"

#include <string.h>

#include "io/report/words.h"
#include "lib/base/object.h"
#include "lib/base/util.h"

/* In the units of the viewBox. */
enum {
    WIDTH = 1000,
    LEFT = 140, /* the labels' column */
    PLOT = WIDTH - LEFT - 4,
    TOP = 24,
    ROW = 18,
    ROWS_HEIGHT_MAX = 32 * ROW, /* more rows than this grow thin, and lose their labels */
    FILE_HEIGHT = 26,
    LINK_HEIGHT = 40,
    BOX_HEIGHT = 52,
    BOX_LABEL_MIN = 66, /* narrower boxes have only a rank, or a tooltip */
    BOX_RANK_MIN = 24,
    NAME_BYTES_MAX = 11,
};

struct canvas {
    FILE *out;
    const json_t *nodes;
    struct span span;
    double row_height;
    double file_y;
};

void html_text(FILE *out, const char *text)
{
    for (; text != NULL && *text != '\0'; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte < ' ' || byte == 0x7f)
            fprintf(out, "\\x%02x", byte);
        else if (byte == '<' || byte == '>' || byte == '&' || byte == '"' || byte == '\'')
            fprintf(out, "&#%d;", byte);
        else
            fputc(byte, out);
    }
}

void html_short_name(FILE *out, const char *name)
{
    size_t length = strlen(name);
    if (length > NAME_BYTES_MAX) {
        name += length - (NAME_BYTES_MAX - 1);
        while ((*name & 0xc0) == 0x80)
            name++;
        fputs("&#8230;", out);
    }
    html_text(out, name);
}

static double x_of(const struct canvas *canvas, double offset)
{
    double bytes = (double)canvas->span.last - (double)canvas->span.first + 1;
    return LEFT + (offset - (double)canvas->span.first) / bytes * PLOT;
}

static void write_bar(const struct canvas *canvas, const char *class, struct span bytes, double y,
                      double height)
{
    double x = x_of(canvas, (double)bytes.first);
    fprintf(canvas->out, "<rect class='%s' x='%.1f' y='%.1f' width='%.1f' height='%.1f'/>", class,
            x, y, MAX(x_of(canvas, (double)bytes.last + 1) - x, 1), height);
}

static struct span span_at(const json_t *row, const char *first, const char *last)
{
    return (struct span){ number_at(row, first), number_at(row, last) };
}

static const char *density_of(const json_t *row)
{
    return number_at(row, "bytes") > number_at(row, "last") - number_at(row, "first") ? "solid"
                                                                                      : "holes";
}

/* Open a group with its tooltip. `row` is NULL for an idle aggregator. */
static void open_group(const struct canvas *canvas, int colour, long long rank, const json_t *row)
{
    fprintf(canvas->out, "<g class='c%d'><title>rank %lld on ", colour, rank);
    html_text(canvas->out, node_of(canvas->nodes, rank));
    if (row == NULL)
        fputs(": idle</title>", canvas->out);
    else
        fprintf(canvas->out, ": %lld bytes in %lld-%lld</title>", number_at(row, "bytes"),
                number_at(row, "first"), number_at(row, "last"));
}

static void write_requests(const struct canvas *canvas, const json_t *requests, bool independent)
{
    size_t i;
    json_t *request;
    json_array_foreach (requests, i, request) {
        long long rank = number_at(request, "rank");
        double y = TOP + (double)i * canvas->row_height;
        struct span bytes = span_at(request, "first", "last");
        open_group(canvas, independent ? colour_of(i) : -1, rank, request);
        write_bar(canvas, density_of(request), bytes, y + canvas->row_height * 0.2,
                  canvas->row_height * 0.6);
        if (independent)
            write_bar(canvas, density_of(request), bytes, canvas->file_y, FILE_HEIGHT);
        if (canvas->row_height >= ROW) {
            fprintf(canvas->out, "<text x='0' y='%.1f'>rank %lld <tspan class='dim'>", y + 13,
                    rank);
            html_short_name(canvas->out, node_of(canvas->nodes, rank));
            fputs("</tspan></text>", canvas->out);
        }
        fputs("</g>\n", canvas->out);
    }
    if (canvas->row_height < ROW)
        fprintf(canvas->out, "<text x='0' y='%d'>%zu ranks</text>", TOP + 13, i);
}

/* An aggregator's box at `x`, and if it has a domain, that and the link between the two. */
static void write_aggregator(const struct canvas *canvas, size_t index, long long rank,
                             const json_t *domain, double x, double width)
{
    FILE *out = canvas->out;
    double link_y = canvas->file_y + FILE_HEIGHT;
    double y = link_y + LINK_HEIGHT;
    open_group(canvas, colour_of(index), rank, domain);
    if (domain != NULL) {
        struct span touched = span_at(domain, "first", "last");
        write_bar(canvas, "tint", span_at(domain, "assigned_first", "assigned_last"), TOP,
                  link_y - TOP);
        write_bar(canvas, density_of(domain), touched, canvas->file_y, FILE_HEIGHT);
        fprintf(out, "<path class='tint' d='M%.1f %.1fH%.1fL%.1f %.1fH%.1fz'/>",
                x_of(canvas, (double)touched.first), link_y, x_of(canvas, (double)touched.last + 1),
                x + width, y, x);
    }
    fprintf(out, "<rect class='%s' x='%.1f' y='%.1f' width='%.1f' height='%d' rx='3'/>",
            domain == NULL ? "idle" : "box", x, y, width, BOX_HEIGHT);
    double middle = x + width / 2;
    if (width >= BOX_LABEL_MIN) {
        fprintf(out, "<text class='mid' x='%.1f' y='%.1f'>rank %lld</text>", middle, y + 16, rank);
        fprintf(out, "<text class='mid dim' x='%.1f' y='%.1f'>", middle, y + 31);
        html_short_name(out, node_of(canvas->nodes, rank));
        fprintf(out, "</text><text class='mid dim' x='%.1f' y='%.1f'>%s</text>", middle, y + 45,
                domain == NULL ? "idle" : words_for_bytes(number_at(domain, "bytes")).text);
    } else if (width >= BOX_RANK_MIN) {
        fprintf(out, "<text class='mid' x='%.1f' y='%.1f'>%lld</text>", middle, y + 30, rank);
    }
    fputs("</g>\n", out);
}

/* The domains are in the aggregators' order, less those that are idle. */
static void write_aggregators(const struct canvas *canvas, const json_t *aggregators,
                              const json_t *domains)
{
    double pitch = (double)PLOT / (double)MAX(json_array_size(aggregators), 1);
    double width = MIN(pitch * 0.9, 160);
    size_t next = 0;
    size_t i;
    json_t *aggregator;
    json_array_foreach (aggregators, i, aggregator) {
        long long rank = number_at(aggregator, "rank");
        const json_t *domain = json_array_get(domains, next);
        bool busy = domain != NULL && number_at(domain, "rank") == rank;
        next += busy;
        write_aggregator(canvas, i, rank, busy ? domain : NULL,
                         LEFT + pitch * ((double)i + 0.5) - width / 2, width);
    }
    fprintf(canvas->out, "<text x='0' y='%.1f'>aggregators</text>",
            canvas->file_y + FILE_HEIGHT + LINK_HEIGHT + 30);
}

void picture_write(FILE *out, const json_t *file, const json_t *nodes, const json_t *call)
{
    const json_t *domains = json_object_get(call, "domains");
    /* Without domains, the ranks' bars are what they touched. */
    const json_t *requests =
        json_array_size(domains) > 0 ? json_object_get(call, "requests") : rows_of_call(call);
    struct canvas canvas = { .out = out, .nodes = nodes, .span = span_of_call(call) };
    if (canvas.span.last < canvas.span.first)
        return;
    size_t i;
    json_t *domain;
    json_array_foreach (domains, i, domain) {
        canvas.span.first = MIN(canvas.span.first, number_at(domain, "assigned_first"));
        canvas.span.last = MAX(canvas.span.last, number_at(domain, "assigned_last"));
    }
    double rows = (double)json_array_size(requests);
    canvas.row_height = MIN(ROW, ROWS_HEIGHT_MAX / MAX(rows, 1));
    canvas.file_y = TOP + rows * canvas.row_height + 8;
    bool two_phase = json_array_size(domains) > 0;

    fprintf(out,
            "<svg viewBox='0 0 %d %.0f' role='img' aria-label='Ranks, file regions and "
            "aggregators of call %lld'>\n",
            WIDTH, canvas.file_y + FILE_HEIGHT + 4 + (two_phase ? LINK_HEIGHT + BOX_HEIGHT : 0),
            number_at(call, "number"));
    fprintf(out,
            "<text class='dim' x='%d' y='15'>byte %lld</text>"
            "<text class='dim end' x='%d' y='15'>%lld</text><text x='0' y='%.1f'>file</text>",
            LEFT, canvas.span.first, LEFT + PLOT, canvas.span.last, canvas.file_y + 17);
    write_bar(&canvas, "file", canvas.span, canvas.file_y, FILE_HEIGHT);
    if (two_phase)
        write_aggregators(&canvas, json_object_get(file, "aggregators"), domains);
    write_requests(&canvas, requests, !two_phase);
    fputs("</svg>\n", out);
}
