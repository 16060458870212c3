/* ringspool report: where the samples fell. */
#include "core/base/units.h"
#include "tools/common/terminal.h"
#include "tools/report/options.h"

#include <fcntl.h>
#include <sys/stat.h>

#define MOST_MISSING_SHOWN 20

struct report {
	struct report_options options;
	struct rs_reader *reader;
	struct rs_slice slice;
	bool *events; /* which of the header's are reported */
	struct rs_profile *profile;
	struct rs_sampled_binaries binaries;
};

#define warn(...) rs_notify(&terminal_notices, RS_NOTICE_WARNING, __VA_ARGS__)

static bool takes_samples(const struct rs_header_event *event)
{
	return event->attr.type != PERF_TYPE_SOFTWARE || event->attr.config != PERF_COUNT_SW_DUMMY;
}

/* With `loosely`, "cycles" also stands for "cycles:u" and "cycles/period=9/". */
static size_t mark_events(struct report *report, bool loosely)
{
	const struct rs_header *header = rs_reader_header(report->reader);
	const char *wanted = report->options.event;
	size_t count = 0;

	for (size_t i = 0; i < header->event_count; i++) {
		const struct rs_event_name name = rs_header_event_name(&header->events[i]);

		report->events[i] =
			!wanted || (!strncmp(name.text, wanted, strlen(wanted)) &&
				    strchr(loosely ? ":/" : "", name.text[strlen(wanted)]));
		count += report->events[i] && (wanted || takes_samples(&header->events[i]));
	}
	return count;
}

static int choose_events(struct report *report, struct ringspool_error *error)
{
	const struct rs_header *header = rs_reader_header(report->reader);
	RS_AUTO_BUFFER struct rs_buffer names = { 0 };

	if (!(report->events = calloc(header->event_count + 1, sizeof(*report->events))))
		return rs_out_of_memory(error);
	size_t count = mark_events(report, false);

	if (!count)
		count = mark_events(report, true);
	report->options.stacks.names_events = count > 1;
	if (count || !report->options.event)
		return 0;
	for (size_t i = 0; i < header->event_count; i++)
		if (takes_samples(&header->events[i]))
			rs_buffer_printf(&names, "%s%s", names.size ? ", " : "",
					 rs_header_event_name(&header->events[i]).text);
	return rs_refuse(error, "--event: the recording has no '%.100s'. It has %.300s.",
			 report->options.event, names.size ? (char *)names.data : "no events");
}

static int gather(struct report *report, struct ringspool_error *error)
{
	struct report_options *options = &report->options;
	struct rs_profile_options wanted = {
		.shape = options->children ? RS_PROFILE_ROWS_WITH_CHILDREN : RS_PROFILE_ROWS,
		.inlines = !options->no_inlines,
		.timeline = options->html,
		.events = options->event ? report->events : NULL,
		.slice = options->cpus || options->times ? &report->slice : NULL,
		.search = options->search,
		.spill = options->folded ? report_print_folded : NULL,
		.context = &options->stacks,
	};

	if (options->folded || options->html)
		wanted.shape = RS_PROFILE_TREE;
	for (size_t i = 0; i < options->table.key_count; i++)
		wanted.keys |= 1U << options->table.keys[i];
	const int result = rs_profile_create(report->reader, &wanted, &report->profile, error);

	if (result || (wanted.shape == RS_PROFILE_ROWS && !(wanted.keys & 1 << RS_KEY_SYMBOL)))
		return result;
	if (rs_usage_list(&report->profile->counts.usage, report->profile->history.catalog,
			  &report->binaries))
		return rs_out_of_memory(error);
	return 0;
}

/* Whether the file is the recording or a part of it, which a typing slip must not destroy. */
static bool is_recording(const struct report *report, const char *path)
{
	const char *input = report->options.search.recording;
	RS_AUTO_CLOSE int folder = open(input, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat target, file;

	if (stat(path, &target) || !S_ISREG(target.st_mode))
		return false;
	for (size_t i = 0; i < rs_reader_stream_count(report->reader); i++) {
		const char *name = basename(rs_reader_stream_name(report->reader, i));
		const int failed = folder >= 0           ? fstatat(folder, name, &file, 0)
				   : !strcmp(input, "-") ? fstat(STDIN_FILENO, &file)
							 : stat(input, &file);

		if (!failed && file.st_dev == target.st_dev && file.st_ino == target.st_ino)
			return true;
	}
	return false;
}

static int write_html(struct report *report, struct ringspool_error *error)
{
	const char *path = report->options.html;
	const bool to_stdout = !strcmp(path, "-");
	FILE *out = to_stdout ? stdout : fopen(path, "we");
	int result = out ? report_write_html(report->profile, &report->binaries, out) : -errno;

	if (out && !to_stdout && fclose(out) && !result)
		result = -errno;
	if (!result && !to_stdout)
		rs_notify(&terminal_notices, RS_NOTICE_INFO, "wrote %s.", path);
	if (!result || (to_stdout && ferror(stdout)))
		return 0;
	return rs_fail(error, result, "cannot write %s: %m", path);
}

static int show(struct report *report, struct ringspool_error *error)
{
	if (report->options.html)
		return write_html(report, error);
	const int result = report->options.folded
				   ? report_print_folded(&report->options.stacks, report->profile)
				   : report_print_tables(report->profile, &report->options.table);

	return result ? rs_out_of_memory(error) : 0;
}

static void warn_of_gaps(const struct report *report)
{
	const struct rs_profile *profile = report->profile;
	const struct rs_profile_counts *counts = &profile->counts;
	const uint64_t lost_tasks = rs_lost_task_records(profile->header, &counts->loss);

	if (!counts->usage.samples)
		warn("%s has no samples%s.", report->options.search.recording,
		     profile->options.slice || profile->options.events
			     ? " in the part that was asked for"
			     : "");
	if (rs_lost_samples(profile->header, &counts->loss))
		warn("the recording lost %s samples, which this report lacks. See ringspool stats.",
		     rs_format_count(rs_lost_samples(profile->header, &counts->loss)).text);
	if (lost_tasks)
		warn("the recording lost %s task records, so some names may be missing or wrong.",
		     rs_format_count(lost_tasks).text);
	if (counts->unreadable)
		warn("%s samples are damaged or of an unknown event, and are left out.",
		     rs_format_count(counts->unreadable).text);
	if (profile->options.shape != RS_PROFILE_ROWS &&
	    rs_catalog_has_foreign_dumps(profile->history.catalog))
		warn("stacks lack their user part: only dumps from x86-64 and aarch64 can be "
		     "unwound.");
	if (report->options.folded && report->options.stacks.names_events)
		warn("the recording has several events, so each stack starts with its event. "
		     "Choose one with --event.");
}

static void warn_of_missing(const struct rs_sampled_binaries *binaries)
{
	size_t missing = 0;

	for (size_t i = 0; i < binaries->count; i++) {
		const struct rs_sampled_binary *binary = &binaries->items[i];

		if (binary->problem && missing++ < MOST_MISSING_SHOWN)
			warn("no symbols for %.2f%% of the samples: %s (%s)",
			     100.0 * (double)binary->samples / (double)binaries->samples,
			     binary->path, binary->problem);
	}
	if (missing > MOST_MISSING_SHOWN)
		warn("no symbols for %zu more binaries, with smaller shares.",
		     missing - MOST_MISSING_SHOWN);
	if (missing)
		warn("to name them, use --symfs or --kallsyms, or run ringspool archive where they "
		     "are.");
}

static int run(struct report *report, struct ringspool_error *error)
{
	const struct report_options *options = &report->options;
	const struct rs_reader_options reading = { .notices = &terminal_notices,
						   .progress = terminal_progress,
						   .context = (void *)"Reading" };
	int result = rs_reader_open(options->search.recording, &reading, &report->reader, error);

	if (!result && options->html && is_recording(report, options->html))
		result =
			rs_refuse(error, "--html: %s is the recording itself. Choose another name.",
				  options->html);
	if (!result)
		result = choose_events(report, error);
	if (!result)
		result = rs_slice_init(&report->slice, report->reader, options->cpus,
				       options->times, error);
	if (!result)
		result = gather(report, error);
	terminal_live_line("%s", "");
	if (!result)
		result = show(report, error);
	if (result)
		return result;
	fflush(stdout);
	warn_of_gaps(report);
	warn_of_missing(&report->binaries);
	return 0;
}

int report_main(int argc, char **argv)
{
	struct report report = { 0 };
	struct ringspool_error error;
	int result = report_options_parse(&report.options, argc, argv, &error);

	if (!result)
		result = run(&report, &error);
	rs_sampled_binaries_deinit(&report.binaries);
	rs_profile_destroy(report.profile);
	rs_reader_close(report.reader);
	free(report.events);
	return result ? command_fail(&error) : EXIT_OK;
}
