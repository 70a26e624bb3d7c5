/* A file view: which bytes of the file one rank sees. */
#include "io/model/view.h"

#include <assert.h>
#include <stdlib.h>

/* `count` copies of a shape, or with no shape `count` adjacent bytes. Never empty. */
struct part {
    int64_t offset;
    int64_t count;
    int64_t stride;
    const struct io_shape *shape;
    int64_t before; /* data bytes in the earlier parts */
};

struct io_shape {
    struct io_shape *next; /* in the view's list */
    int64_t size;          /* data bytes */
    int64_t low;           /* the lowest and highest of them */
    int64_t high;
    size_t count;
    size_t capacity;
    struct part parts[];
};

struct io_view {
    unsigned references;
    size_t memory;
    struct io_shape *shapes;
    struct part tiles; /* the filetype, repeated without end; bytes if it has no gaps */
    bool contiguous;
    bool blind; /* the filetype has no data */
};

struct io_view *io_view_create(void)
{
    struct io_view *view = calloc(1, sizeof *view);
    if (view != NULL)
        view->references = 1;
    return view;
}

struct io_view *io_view_hold(struct io_view *view)
{
    view->references++;
    return view;
}

void io_view_release(struct io_view *view)
{
    if (view == NULL || --view->references > 0)
        return;
    while (view->shapes != NULL) {
        struct io_shape *shape = view->shapes;
        view->shapes = shape->next;
        free(shape);
    }
    free(view);
}

size_t io_view_memory(const struct io_view *view)
{
    return sizeof *view + view->memory;
}

struct io_shape *io_shape_create(struct io_view *view, size_t parts)
{
    if (parts > IO_VIEW_MEMORY_MAX / sizeof(struct part))
        return NULL;
    size_t memory = sizeof(struct io_shape) + parts * sizeof(struct part);
    struct io_shape *shape = view->memory + memory > IO_VIEW_MEMORY_MAX ? NULL : malloc(memory);
    if (shape == NULL)
        return NULL;
    *shape = (struct io_shape){ .next = view->shapes, .capacity = parts };
    view->shapes = shape;
    view->memory += memory;
    return shape;
}

static bool is_one_run(const struct io_shape *shape)
{
    return shape->count == 1 && shape->parts[0].shape == NULL;
}

static void append(struct io_shape *shape, struct part part, struct io_load data)
{
    struct part *last = shape->count > 0 ? &shape->parts[shape->count - 1] : NULL;
    shape->low = last == NULL ? data.first : MIN(shape->low, data.first);
    shape->high = last == NULL ? data.last : MAX(shape->high, data.last);
    part.before = shape->size;
    shape->size += data.bytes;
    if (last != NULL && last->shape == NULL && part.shape == NULL &&
        last->offset + last->count == part.offset) {
        last->count += part.count;
        return;
    }
    assert(shape->count < shape->capacity);
    shape->parts[shape->count++] = part;
}

void io_shape_add_bytes(struct io_shape *shape, int64_t offset, int64_t count)
{
    if (count > 0)
        append(shape, (struct part){ .offset = offset, .count = count },
               (struct io_load){ count, offset, offset + count - 1 });
}

void io_shape_add_copies(struct io_shape *shape, int64_t offset, int64_t count, int64_t stride,
                         const struct io_shape *copied)
{
    if (count <= 0 || copied->size == 0)
        return;
    if (is_one_run(copied) && (count == 1 || stride == copied->size)) {
        io_shape_add_bytes(shape, offset + copied->low, count * copied->size);
        return;
    }
    int64_t reach = (count - 1) * stride;
    append(shape,
           (struct part){ .offset = offset, .count = count, .stride = stride, .shape = copied },
           (struct io_load){ count * copied->size, offset + copied->low + MIN(reach, 0),
                             offset + copied->high + MAX(reach, 0) });
}

void io_view_set(struct io_view *view, int64_t displacement, const struct io_shape *filetype,
                 int64_t extent)
{
    bool gapless = is_one_run(filetype) && filetype->size == extent;
    view->blind = filetype->size == 0;
    /* ROMIO takes a gapless type that starts late for a strided one. */
    view->contiguous = view->blind || (gapless && filetype->low == 0);
    if (view->blind || gapless)
        view->tiles = (struct part){ .offset = displacement + filetype->low };
    else
        view->tiles = (struct part){ .offset = displacement, .stride = extent, .shape = filetype };
}

bool io_view_is_contiguous(const struct io_view *view)
{
    return view->contiguous;
}

/* The part that holds a shape's data byte number `index`. */
static const struct part *part_at(const struct io_shape *shape, int64_t index)
{
    size_t below = 0;
    size_t above = shape->count;
    while (above - below > 1) {
        size_t middle = below + (above - below) / 2;
        if (shape->parts[middle].before <= index)
            below = middle;
        else
            above = middle;
    }
    return &shape->parts[below];
}

/* Where in the file the visible byte number `index` lies, or -1 if that is out of range. */
static int64_t locate(const struct io_view *view, int64_t index)
{
    const struct part *part = &view->tiles;
    int64_t offset = 0;
    while (part->shape != NULL) {
        int64_t reach;
        if (__builtin_mul_overflow(index / part->shape->size, part->stride, &reach) ||
            __builtin_add_overflow(offset, reach, &offset) ||
            __builtin_add_overflow(offset, part->offset, &offset))
            return -1;
        index %= part->shape->size;
        part = part_at(part->shape, index);
        index -= part->before;
    }
    if (__builtin_add_overflow(offset, part->offset, &offset) || offset > IO_OFFSET_MAX - index)
        return -1;
    return offset + index;
}

struct io_request io_view_request(const struct io_view *view, int64_t skipped, int64_t bytes)
{
    const struct io_request unknown = { .bytes = IO_REQUEST_UNKNOWN };
    if (skipped < 0 || bytes < 0 || skipped > IO_OFFSET_MAX - bytes)
        return unknown;
    int64_t start = locate(view, skipped);
    if (start < 0)
        return unknown;
    if (bytes == 0 || view->blind)
        return (struct io_request){ start, view->contiguous ? start - 1 : 0, 0 };
    int64_t end = locate(view, skipped + bytes - 1);
    return end < 0 ? unknown : (struct io_request){ start, end, bytes };
}

struct spread {
    const struct io_division *division;
    struct io_load *loads;
    struct io_load *load; /* of the domain last entered, which has the bytes first..last */
    int64_t first;
    int64_t last;
};

/* Overlapping blocks, which a read may have, can pass the ends: the outer domains take those. */
static void enter_domain(struct spread *spread, int64_t offset)
{
    if (spread->load != NULL && offset >= spread->first && offset <= spread->last)
        return;
    const struct io_division *division = spread->division;
    int index = io_domain_of(division, offset);
    spread->load = &spread->loads[index];
    spread->first = MIN(offset, io_domain_start(division, index));
    spread->last =
        index == division->count - 1 ? 2 * IO_OFFSET_MAX : io_domain_start(division, index + 1) - 1;
}

static void spread_bytes(struct spread *spread, int64_t first, int64_t last)
{
    while (first <= last) {
        enter_domain(spread, first);
        int64_t stop = MIN(last, spread->last);
        io_load_add(spread->load, (struct io_load){ stop - first + 1, first, stop });
        first = stop + 1;
    }
}

/* Count at once as many of a part's whole copies, the first at `origin`, as lie in one domain.
 * Returns how many; 0 if the first one crosses a boundary. */
static int64_t spread_copies(struct spread *spread, const struct part *part, int64_t origin,
                             int64_t copies)
{
    const struct io_shape *shape = part->shape;
    enter_domain(spread, origin + shape->low);
    int64_t room = spread->last - (origin + shape->high);
    if (room < 0)
        return 0;
    if (part->stride != 0)
        copies = part->stride < 0 ? 1 : MIN(copies, room / part->stride + 1);
    io_load_add(spread->load,
                (struct io_load){ copies * shape->size, origin + shape->low,
                                  origin + (copies - 1) * part->stride + shape->high });
    return copies;
}

/* Spread a part's data bytes from..to-1. Recurses once for each level of the filetype. */
// NOLINTNEXTLINE(misc-no-recursion)
static void spread_part(struct spread *spread, const struct part *part, int64_t base, int64_t from,
                        int64_t to)
{
    const struct io_shape *shape = part->shape;
    base += part->offset;
    if (shape == NULL) {
        spread_bytes(spread, base + from, base + to - 1);
        return;
    }
    while (from < to) {
        int64_t origin = base + from / shape->size * part->stride;
        int64_t index = from % shape->size;
        int64_t whole = index == 0 ? (to - from) / shape->size : 0;
        int64_t counted = whole > 0 ? spread_copies(spread, part, origin, whole) : 0;
        if (counted > 0) {
            from += counted * shape->size;
            continue;
        }
        int64_t stop = MIN(shape->size, index + to - from);
        from += stop - index;
        for (const struct part *inner = part_at(shape, index); index < stop; inner++) {
            int64_t size = inner->count * (inner->shape == NULL ? 1 : inner->shape->size);
            int64_t next = MIN(stop, inner->before + size);
            spread_part(spread, inner, origin, index - inner->before, next - inner->before);
            index = next;
        }
    }
}

void io_view_spread(const struct io_view *view, int64_t skipped, int64_t bytes,
                    const struct io_division *division, struct io_load *loads)
{
    struct spread spread = { .division = division, .loads = loads };
    if (!view->blind)
        spread_part(&spread, &view->tiles, 0, skipped, skipped + bytes);
}
