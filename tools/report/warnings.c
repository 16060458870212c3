/* What a profile lacks, with the cause and the remedy. */
#include "core/base/units.h"
#include "tools/common/stacks.h"
#include "tools/common/terminal.h"
#include "tools/report/query.h"

#define MOST_MISSING_SHOWN 20
/* A binary that leaves less than this share of the samples unnamed is not worth a warning. */
#define NOTICEABLE_SHARE 0.01
#define NOTICEABLE_SAMPLES 5

#define warn(...) rs_notify(&terminal_notices, RS_NOTICE_WARNING, __VA_ARGS__)

static void warn_of_gaps(const struct query_result *result)
{
	const struct rs_profile *profile = result->profile;
	const struct rs_profile_counts *counts = &profile->counts;
	RS_AUTO_BUFFER struct rs_buffer stacks = { 0 };

	if (!counts->usage.samples)
		warn("%s has no samples%s.", result->name,
		     result->is_part ? " in the part that was asked for" : "");
	if (profile->lost_samples)
		warn("%sthe recording lost %s%s samples, which this report lacks. See ringspool "
		     "stats.",
		     profile->options.slice ? "this part of " : "",
		     profile->loss_is_estimate ? "about " : "",
		     rs_format_count(profile->lost_samples).text);
	if (profile->lost_task_records)
		warn("the recording lost %s task records, so some names may be missing or wrong.",
		     rs_format_count(profile->lost_task_records).text);
	if (profile->lacks_wakeups)
		rs_notify(&terminal_notices, RS_NOTICE_INFO,
			  "blocked time includes the wait for a CPU after a wake-up. To tell them "
			  "apart, record with -a, as root on the host.");
	if (profile->skips_overwritten)
		rs_notify(
			&terminal_notices, RS_NOTICE_INFO,
			"time counts only from where the flight recorder last kept the records of "
			"every CPU. For more, use a larger -m, and a segment for each snapshot.");
	if (profile->counts_overwritten)
		warn("waits may be too long, since this flight recording does not say beforehand "
		     "where records were overwritten. If it is a finished stream, pass it through "
		     "ringspool merge first.");
	if (counts->unreadable)
		warn("%s samples are damaged or of an unknown event, and are left out.",
		     rs_format_count(counts->unreadable).text);
	if (profile->options.shape == RS_PROFILE_ROWS)
		return;
	if (rs_catalog_has_foreign_dumps(profile->history.catalog))
		warn("stacks lack their user part: only dumps from x86-64 and aarch64 can be "
		     "unwound.");
	stacks_describe(&stacks, &counts->stacks);
	if (stacks_are_poor(&counts->stacks) && !stacks.failed)
		warn("%s", (const char *)stacks.data);
}

static const char *cause_of_unnamed(const struct rs_sampled_binary *binary)
{
	if (binary->kind == RS_BINARY_JIT || binary->kind == RS_BINARY_JITDUMP)
		return "the runtime did not list that code. Have it write its map again, and "
		       "report again";
	if (binary->kind == RS_BINARY_OTHER)
		return "no mapping holds those addresses. ringspool stats shows whether task "
		       "records were lost";
	if (binary->stripped)
		return "it is stripped. Install its debug package, set DEBUGINFOD_URLS, or give "
		       "--symfs an unstripped copy";
	return "its symbols do not cover that code";
}

static void warn_of_missing(const struct rs_sampled_binaries *binaries)
{
	size_t missing = 0;

	for (size_t i = 0; i < binaries->count; i++) {
		const struct rs_sampled_binary *binary = &binaries->items[i];
		const double unnamed = (double)binary->unnamed / (double)binaries->samples;

		if (binary->problem && missing++ < MOST_MISSING_SHOWN)
			warn("no symbols for %.2f%% of the samples: %s (%s)",
			     100.0 * (double)binary->samples / (double)binaries->samples,
			     binary->path, binary->problem);
		else if (!binary->problem && unnamed >= NOTICEABLE_SHARE &&
			 binary->unnamed >= NOTICEABLE_SAMPLES)
			warn("no symbols for %.2f%% of the samples: %s (%s)", 100 * unnamed,
			     binary->path, cause_of_unnamed(binary));
	}
	if (missing > MOST_MISSING_SHOWN)
		warn("no symbols for %zu more binaries, with smaller shares.",
		     missing - MOST_MISSING_SHOWN);
	if (missing)
		warn("to name them, use --symfs or --kallsyms, or run ringspool archive where they "
		     "are.");
}

void query_warn(const struct query_result *result)
{
	fflush(stdout);
	warn_of_gaps(result);
	warn_of_missing(&result->binaries);
}
