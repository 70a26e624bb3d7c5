/* A file view: which bytes of the file one rank sees.
 *
 * The filetype is kept as a tree of repeats, not as a list of its blocks. A subarray of a billion
 * rows then costs a few branches, and so does counting its bytes in each domain. */
#ifndef IO_MODEL_VIEW_H
#define IO_MODEL_VIEW_H

#include "io/model/domains.h"
#include "lib/base/util.h"

#define IO_VIEW_MEMORY_MAX (128 * MIB)

struct io_view;
struct io_shape; /* the data bytes of one datatype, in order; it belongs to its view */

/* A view with one reference, to be given shapes and then io_view_set(). NULL if memory runs out. */
struct io_view *io_view_create(void);
struct io_view *io_view_hold(struct io_view *view);
void io_view_release(struct io_view *view); /* accepts NULL */
size_t io_view_memory(const struct io_view *view);

/* An empty shape that takes up to `parts` additions. NULL if memory runs out or the view would pass
 * IO_VIEW_MEMORY_MAX. */
struct io_shape *io_shape_create(struct io_view *view, size_t parts);

/* Add `count` adjacent bytes, or `count` copies of a finished shape that lie `stride` apart. */
void io_shape_add_bytes(struct io_shape *shape, int64_t offset, int64_t count);
void io_shape_add_copies(struct io_shape *shape, int64_t offset, int64_t count, int64_t stride,
                         const struct io_shape *copied);

/* Finish the view: the filetype repeats from `displacement`, one `extent` apart. */
void io_view_set(struct io_view *view, int64_t displacement, const struct io_shape *filetype,
                 int64_t extent);

/* Whether the view shows every byte from its displacement on. */
bool io_view_is_contiguous(const struct io_view *view);

/* The request for `bytes` visible bytes after the first `skipped`. It is IO_REQUEST_UNKNOWN if it
 * lies outside 0..IO_OFFSET_MAX. */
struct io_request io_view_request(const struct io_view *view, int64_t skipped, int64_t bytes);

/* Add the data of such a request to `loads`, which has an element for each domain. */
void io_view_spread(const struct io_view *view, int64_t skipped, int64_t bytes,
                    const struct io_division *division, struct io_load *loads);

#endif
