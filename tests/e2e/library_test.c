/* libringspool, called in the test's own process. */
#include "core/base/files.h"
#include "tests/support/harness.h"

#include <pthread.h>
#include <ringspool/reader.h>
#include <ringspool/recorder.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

SCRATCH_SUITE(library);

/* In a syscalls:sys_enter_lseek sample, after the common fields, the call's number and the fd. */
#define OFFSET_FIELD 24

static const struct ringspool_recorder_options numbered = {
	.size = sizeof(numbered),
	.events = "syscalls:sys_enter_lseek",
	.period = 1,
};

static void emit(off_t first, off_t count)
{
	for (off_t number = first; number < first + count; number++)
		lseek(-1, number, SEEK_SET);
}

static struct ringspool_recorder *start(const struct ringspool_recorder_options *options)
{
	struct ringspool_recorder *recorder;
	struct ringspool_error error;

	cr_assert_eq(ringspool_recorder_start(options, &recorder, &error), 0, "%s", error.message);
	return recorder;
}

static struct ringspool_summary stop(struct ringspool_recorder *recorder)
{
	struct ringspool_summary summary = { .size = sizeof(summary) };
	struct ringspool_error error;

	cr_assert_eq(ringspool_recorder_stop(recorder, &summary, &error), 0, "%s", error.message);
	cr_assert(summary.finished);
	return summary;
}

/* The samples are this process's, and are numbered from `first` on. */
static void assert_numbered(const char *path, uint64_t first, uint64_t count)
{
	const struct ringspool_record *record;
	struct ringspool_reader *reader;
	uint64_t expected = first, number;

	cr_assert_eq(ringspool_reader_open(path, NULL, &reader, NULL), 0);
	while (ringspool_reader_next(reader, &record, NULL) > 0) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		memcpy(&number, (const char *)record->raw + OFFSET_FIELD, sizeof(number));
		if (number != expected++ || record->pid != getpid() ||
		    strcmp(record->event, numbered.events) != 0)
			cr_assert_fail("%s %lu came in place of %lu", record->event, number,
				       expected - 1);
	}
	cr_assert_eq(expected, first + count);
	cr_assert_eq(ringspool_reader_lost_samples(reader), 0);
	ringspool_reader_close(reader);
}

static void *emit_on_thread(void *barrier)
{
	if (barrier)
		pthread_barrier_wait(barrier);
	emit(200, 100);
	return NULL;
}

Test(library, enable_and_disable_are_exact_and_new_threads_are_followed)
{
	struct ringspool_recorder_options options = numbered;
	pthread_t thread;

	require_tracepoints();
	options.flags = RINGSPOOL_START_DISABLED;
	options.compression_level = 1;
	struct ringspool_recorder *recorder = start(&options);

	emit(0, 100);
	ringspool_recorder_enable(recorder);
	emit(100, 100);
	pthread_create(&thread, NULL, emit_on_thread, NULL);
	pthread_join(thread, NULL);
	ringspool_recorder_disable(recorder);
	emit(300, 100);
	cr_assert_eq(stop(recorder).samples, 200);
	assert_numbered("perf.data", 100, 200);
}

Test(library, two_recorders_at_once_each_have_their_own_target)
{
	struct ringspool_recorder_options whole = numbered;
	pthread_barrier_t barrier;
	pthread_t thread;

	require_tracepoints();
	pthread_barrier_init(&barrier, NULL, 2);
	pthread_create(&thread, NULL, emit_on_thread, &barrier);
	whole.target = RINGSPOOL_TARGET_PROCESS;
	whole.output = "whole.data";
	whole.flags = RINGSPOOL_START_DISABLED;
	struct ringspool_recorder *of_process = start(&whole), *of_thread = start(&numbered);

	ringspool_recorder_enable(of_process);
	emit(100, 100);
	pthread_barrier_wait(&barrier);
	pthread_join(thread, NULL);
	ringspool_recorder_disable(of_process);
	stop(of_thread);
	stop(of_process);
	assert_numbered("perf.data", 100, 100);
	assert_numbered("whole.data", 100, 200);
}

Test(library, a_flight_recorder_keeps_the_newest_samples)
{
	struct ringspool_recorder_options options = numbered;

	require_tracepoints();
	options.flags = RINGSPOOL_OVERWRITE;
	options.ring_size = 60000; /* is rounded up */
	struct ringspool_recorder *recorder = start(&options);

	emit(0, 0x8000);
	ringspool_recorder_snapshot(recorder);
	const struct ringspool_summary summary = stop(recorder);

	cr_assert(summary.samples > 100 && summary.samples < 0x8000 && !summary.lost_samples);
	assert_contains(sh("perf script | tail -1").out, "offset: 0x00007fff");
}

Test(library, a_recording_that_fails_midway_says_so_when_it_is_stopped)
{
	struct ringspool_summary summary = { .size = sizeof(summary) };
	struct ringspool_error error;
	struct rlimit limit;

	require_tracepoints();
	struct ringspool_recorder *recorder = start(&numbered);

	/* SIGXFSZ would end the test, were it not blocked in the library's threads. */
	getrlimit(RLIMIT_FSIZE, &limit);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 128 * RS_KIB, limit.rlim_max });
	emit(0, 20000);
	const int result = ringspool_recorder_stop(recorder, &summary, &error);

	setrlimit(RLIMIT_FSIZE, &limit);
	cr_assert(result == -EFBIG && error.code == -EFBIG, "%d", result);
	cr_assert(summary.samples < 20000 && summary.lost_samples > 0);
}

Test(library, structs_of_other_releases_are_accepted)
{
	struct {
		struct ringspool_recorder_options known;
		uint64_t added;
	} later = { .known = { .size = sizeof(later), .output = "later.data" } };
	struct {
		struct ringspool_summary known;
		uint64_t added;
	} summary = { .known.size = sizeof(summary), .added = 7 };
	const struct ringspool_recorder_options earlier = {
		.size = offsetof(struct ringspool_recorder_options, events),
		.output = "earlier.data",
		.events = "beyond its size",
	};
	struct ringspool_recorder *recorder;

	cr_assert_eq(ringspool_recorder_stop(start(&later.known), &summary.known, NULL), 0);
	cr_assert(summary.known.size == sizeof(summary) && summary.known.finished &&
		  !summary.added);

	summary.known.size = offsetof(struct ringspool_summary, finished);
	summary.known.finished = 7;
	cr_assert_eq(ringspool_recorder_stop(start(&earlier), &summary.known, NULL), 0);
	cr_assert(summary.known.bytes_written && summary.known.finished == 7);
	sh_ok("test -d earlier.data -a -d later.data");

	later.added = 1;
	cr_assert_eq(ringspool_recorder_start(&later.known, &recorder, NULL), -E2BIG);
	later.known.size = 0;
	cr_assert_eq(ringspool_recorder_start(&later.known, &recorder, NULL), -EINVAL);
}

Test(library, an_attr_claims_no_more_bytes_than_it_has)
{
	const struct ringspool_record *record;
	struct ringspool_reader *reader;
	uint32_t largest = 0;

	/* Makes the first attr's size 4,224. The header has that attr's place at byte 24. */
	sh_ok("ringspool record --symbols=none -e faults -c 1 true && printf '\\x10' | dd "
	      "of=perf.data/data conv=notrunc bs=1 seek=$(($(od -An -tu8 -j24 -N8 perf.data/data) "
	      "+ 5))");
	cr_assert_eq(ringspool_reader_open("perf.data", NULL, &reader, NULL), 0);
	while (ringspool_reader_next(reader, &record, NULL) > 0)
		if (record->type == PERF_RECORD_SAMPLE)
			largest = (uint32_t)rs_max(largest, record->attr->size);
	ringspool_reader_close(reader);
	cr_assert_eq(largest, sizeof(struct perf_event_attr));
}

Test(library, a_bad_request_is_an_error_with_words_and_leaves_nothing)
{
	static const struct {
		struct ringspool_recorder_options options;
		const char *words;
	} cases[] = {
		{ { .events = "cpu-clok" }, "cpu-clok" },
		{ { .call_graph = "stack" }, "stack" },
		{ { .cpus = "3-1" }, "3-1" },
		{ { .threads = "many" }, "many" },
		{ { .output = "absent/perf.data" }, "absent" },
		{ { .frequency = 99, .period = 1 }, "Choose one" },
		{ { .compression_level = 99 }, "level" },
		{ { .ring_size = UINT64_MAX }, "ring" },
		{ { .target = 9 }, "ringspool_target" },
		{ { .id = INT32_MAX }, "no thread" },
		{ { .id = -1 }, "no thread" },
		{ { .flags = 1 << 20 }, "flag" },
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		struct ringspool_recorder_options options = cases[i].options;
		struct ringspool_error error = { 0 };
		struct ringspool_recorder *recorder;

		options.size = sizeof(options);
		const int result = ringspool_recorder_start(&options, &recorder, &error);

		cr_assert(result < 0 && result == error.code && !recorder, "%s", cases[i].words);
		assert_contains(error.message, cases[i].words);
	}
	cr_assert_str_empty(sh_ok("ls -A").out);
}

/* What a library could change in its host. */
static const char *host_settings(void)
{
	uint64_t blocked;
	sigset_t mask;

	/* Not from /proc, where it is seen to change while the shell is being started. */
	pthread_sigmask(SIG_BLOCK, NULL, &mask);
	memcpy(&blocked, &mask, sizeof(blocked));
	return sh_ok("cd /proc/%d && grep -E '^(SigIgn|SigCgt|Umask|Cpus_allowed)' task/%d/status "
		     "&& "
		     "cat limits && nice && echo %lx",
		     getpid(), gettid(), blocked)
		.out;
}

static int count_entry(void *count, int directory, const char *name)
{
	(void)directory;
	(void)name;
	++*(size_t *)count;
	return 0;
}

static size_t open_files(void)
{
	size_t count = 0;

	cr_assert(!rs_list_directory(AT_FDCWD, "/proc/self/fd", count_entry, &count));
	return count;
}

static void count_notice(void *count, enum ringspool_level level, const char *text)
{
	*(int *)count += level == RINGSPOOL_WARNING && text[0];
}

Test(library, the_host_program_is_left_as_it_was)
{
	int warnings = 0;
	const struct ringspool_reader_options options = { sizeof(options), count_notice,
							  &warnings };
	const int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
	const int printed = open("printed", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	const struct ringspool_record *record;
	struct ringspool_reader *reader;
	struct rlimit files;

	cr_assert(out >= 0 && err >= 0 && printed >= 0 && !getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max - 1;
	setrlimit(RLIMIT_NOFILE, &files);
	dup2(printed, STDOUT_FILENO);
	dup2(printed, STDERR_FILENO);
	const size_t files_before = open_files();
	const char *before = host_settings();
	struct ringspool_recorder *recorder = start(NULL);
	const char *during = host_settings();

	stop(recorder);
	sh_ok("echo damaged >>perf.data/data.0");
	cr_assert_eq(ringspool_reader_open("printed", NULL, &reader, NULL) < 0, true);
	cr_assert_eq(ringspool_reader_open("perf.data", &options, &reader, NULL), 0);
	while (ringspool_reader_next(reader, &record, NULL) > 0)
		continue;
	ringspool_reader_close(reader);
	const char *after = host_settings();

	fflush(NULL);
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
	cr_assert_eq(open_files(), files_before);
	cr_assert_str_eq(before, during, "%s\n%s", before, during);
	cr_assert_str_eq(before, after, "%s\n%s", before, after);
	cr_assert_gt(warnings, 0);
	cr_assert_str_empty(sh_ok("cat printed").out);
}

Test(library, it_unwinds_while_recording)
{
	struct ringspool_recorder_options options = numbered;

	require_tracepoints();
	options.flags = RINGSPOOL_UNWIND;
	options.output = "unwound";
	struct ringspool_recorder *recorder = start(&options);

	emit(0, 20);
	const uint64_t samples = stop(recorder).samples;

	cr_assert_geq(samples, 20);
	cr_assert_eq(sh_number("ringspool stats --json -i unwound | jq .stacks.whole"), samples);
	assert_lacks(sh_ok("perf evlist -v -i unwound").out, "STACK_USER");
}
