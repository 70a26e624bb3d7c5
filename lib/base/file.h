/* Small files, read whole and replaced atomically. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <dirent.h>
#include <stddef.h>
#include <sys/stat.h>

/* Read a file of at most `max_bytes`, and add a NUL. Returns memory to free(), or NULL with errno
 * set: EFBIG if the file is longer. `status` may be NULL. */
char *file_read(const char *path, size_t max_bytes, size_t *size, struct stat *status);

/* Replace a file with one that only its owner can read, so that a crash leaves either the old or
 * the new. Returns 0 once it is on disk, or -1 with errno set. */
int file_replace(const char *path, const void *bytes, size_t size);

/* The same, but the old file becomes PATH.new and is overwritten the next time, and both are given
 * `room` on the disk. So from the second call on, a full disk does not matter. A shorter text is
 * filled up with spaces. */
int file_swap(const char *path, const char *text, size_t size, size_t room);

/* Make a file end with these bytes at `offset`. Returns 0 once they are on disk, or -1 with errno
 * set. */
int file_write_end(const char *path, off_t offset, const void *bytes, size_t size);

/* Make a directory and its parents, as far as they are missing. Returns 0, or -1 with errno set. */
int file_make_directory(const char *path, mode_t mode);

/* The same, for the directory that is to hold a file. */
int file_make_parent(const char *path, mode_t mode);

/* Wait until a file or directory is on disk. Returns 0, or -1 with errno set. */
int file_sync(const char *path);

/* Remove whatever is at a path, with all that it holds, as far as possible. No link is followed. */
void file_remove_tree(const char *path);

/* scandir() of all but "." and "..", in the order of their bytes. */
int file_list(const char *directory, struct dirent ***children);

/* "DIRECTORY/NAME", or just the name if the directory is "". Returns text to free(). */
char *file_join(const char *directory, const char *name);

/* Text after its UTF-8 byte-order mark, if it has one. */
char *file_skip_bom(char *text);

#endif
