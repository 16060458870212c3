/*
 * What every test shares. Call scratch_enter() first (as the suite's .init, with scratch_leave()
 * as its .fini): the test then runs in an empty folder of its own, with HOME inside it, and with
 * `ringspool` and the workloads on PATH. $SOURCE is the source tree and $BUILD the build folder.
 */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include "core/base/common.h"

#include <criterion/criterion.h>
#include <json-c/json.h>

void scratch_enter(void);
void scratch_leave(void);
#define SCRATCH_SUITE(name) TestSuite(name, .init = scratch_enter, .fini = scratch_leave)

/* Shell of more than a line or two is in files there, which shellcheck sees. */
#define SCRIPTS "\"$SOURCE\"/tests/scripts/"

/* Goes before a recorder whose workload must have a small stack, which holds the environment. */
#define BARE_ENVIRONMENT                                                                           \
	"env -i PATH=\"$PATH\" HOME=\"$HOME\" ASAN_OPTIONS=\"$ASAN_OPTIONS\" "                     \
	"UBSAN_OPTIONS=\"$UBSAN_OPTIONS\" TSAN_OPTIONS=\"$TSAN_OPTIONS\" "

/* The text lives until the test ends. */
struct run {
	int status;
	const char *out;
	const char *err;
};

/* Runs a bash command line with pipefail. */
struct run sh(const char *format, ...) RS_PRINTF(1, 2);
/* The same, but the test fails unless it exits 0. */
struct run sh_ok(const char *format, ...) RS_PRINTF(1, 2);
/* The number, or the JSON, that a command line prints; it must exit 0. */
uint64_t sh_number(const char *format, ...) RS_PRINTF(1, 2);
struct json_object *sh_json(const char *format, ...) RS_PRINTF(1, 2);

/* The value at a JSON pointer such as "/workers/0/samples", which must exist. */
struct json_object *json_at(struct json_object *object, const char *pointer);
#define json_number_at(object, pointer) json_object_get_uint64(json_at(object, pointer))
#define json_string_at(object, pointer) json_object_get_string(json_at(object, pointer))
#define json_bool_at(object, pointer) json_object_get_boolean(json_at(object, pointer))

#define assert_contains(text, part)                                                                \
	cr_assert(strstr(text, part), "'%s' is missing from:\n%.2000s", part, text)
#define assert_lacks(text, part) cr_assert(!strstr(text, part), "'%s' is in:\n%.2000s", part, text)

/* Skips the test with the reason, or fails it where CI is set. */
void require(bool supported, const char *reason);
void require_root(void);
void require_tracepoints(void);

/* The next number of a seeded sequence. */
uint64_t seeded_next(uint64_t *state);

#endif
