/* Pages in a real browser. Any message on its console fails the test. */
#ifndef TESTS_BROWSER_H
#define TESTS_BROWSER_H

#include "tests/support/harness.h"

/* Appends a script from tests/e2e to the page, and gives what its function check() returns. */
struct json_object *browser_run(const char *page, const char *script);

/* Gives a list with the figures on each page. `addresses` has spaces between them. */
struct json_object *browser_look_at(const char *addresses);

#define assert_saw(seen, key, part) assert_contains(json_string_at(seen, "/" key), part)

#endif
