/* A temporary directory for unit tests of files. */
#include "support/scratch.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/file.h"

static char directory[] = "/tmp/ringd-test-XXXXXX";

static void make(void)
{
    ck_assert_ptr_nonnull(mkdtemp(directory));
}

static void remove_all(void)
{
    DIR *listing = opendir(directory);
    ck_assert_ptr_nonnull(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        unlinkat(dirfd(listing), entry->d_name, 0);
    closedir(listing);
    rmdir(directory);
}

TCase *scratch_case(Suite *suite, const char *name)
{
    TCase *cases = tcase_create(name);
    tcase_add_unchecked_fixture(cases, make, remove_all);
    tcase_set_timeout(cases, 60);
    suite_add_tcase(suite, cases);
    return cases;
}

const char *scratch_directory(void)
{
    return directory;
}

const char *scratch_file(const void *bytes, size_t size)
{
    static char path[sizeof directory + sizeof "/file"];
    snprintf(path, sizeof path, "%s/file", directory);
    ck_assert_int_eq(file_replace(path, bytes, size), 0);
    return path;
}
