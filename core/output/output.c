#include "core/base/units.h"
#include "core/output/kinds.h"

#include <sys/stat.h>

static bool is_null_device(const char *path)
{
	struct stat named, null;

	return !stat(path, &named) && S_ISCHR(named.st_mode) && !stat("/dev/null", &null) &&
	       named.st_rdev == null.st_rdev;
}

static int check_stream(const struct rs_output *base, struct ringspool_error *error)
{
	const struct rs_output_config *config = base->setup.config;
	const char *needs_folder = config->timestamp_filename              ? "--timestamp-filename"
				   : base->setup.symbols == RS_SYMBOLS_ALL ? "--symbols=all"
				   : config->on_segment                    ? "--on-segment"
									   : NULL;

	if (base->rotates)
		return rs_refuse(
			error,
			"%s needs segments on a disk, and -o %s is one stream. Name a folder "
			"with -o, or bound the stream with --max-size.",
			config->keep_size   ? "--keep-size"
			: config->keep_time ? "--keep-time"
					    : "--switch-output",
			base->path);
	if (needs_folder)
		return rs_refuse(error,
				 "%s needs a folder, and -o %s is a stream. Name one with -o.",
				 needs_folder, base->path);
	return 0;
}

static int check_limits(const struct rs_output *base, struct ringspool_error *error)
{
	const struct rs_output_config *config = base->setup.config;

	if (config->switch_max_files && !base->rotates)
		return rs_refuse(error,
				 "--switch-max-files limits segments, and nothing makes any. "
				 "Add --switch-output.");
	if (config->single_file && (base->rotates || config->timestamp_filename ||
				    config->on_segment || base->setup.symbols == RS_SYMBOLS_ALL))
		return rs_refuse(
			error, "--single-file makes one file, so it has no segments and no symbols "
			       "folder. Leave it out, and use ringspool merge afterwards.");
	/* Root would go on linking files out of folders that another user can change. */
	if (config->owner && base->rotates)
		return rs_refuse(error, "--as-user cannot be used with segments. Give the user "
					"CAP_PERFMON, and record as them.");
	if (config->max_set_aside && !rs_output_has_window(config))
		return rs_refuse(error,
				 "--max-set-aside limits what snapshots take out of the window, "
				 "and there is no window. Add --keep-size or --keep-time.");
	return 0;
}

int rs_output_create(const struct rs_output_setup *setup, struct rs_output **output,
		     struct ringspool_error *error)
{
	const struct rs_output_config *config = setup->config;
	struct rs_output base = { .setup = *setup,
				  .path = config->path ?: "perf.data",
				  .directory = -1,
				  .shared_file = -1,
				  .symbols_directory = -1 };
	const bool is_stdout = !strcmp(base.path, "-");
	const bool is_stream = is_stdout || is_null_device(base.path);

	/* In a stream, a switch event can still save a flight recorder's rings. */
	base.rotates = rs_output_has_window(config) || config->switch_on_signal ||
		       config->switch_size || config->switch_time ||
		       (setup->has_trigger && !(is_stream && setup->has_overwrite));
	const int result = check_limits(&base, error) ?: is_stream ? check_stream(&base, error) : 0;

	if (result)
		return result;
	if (!is_stream && config->single_file)
		return rs_file_output_create(&base, output, error);
	if (!is_stream)
		return rs_directory_output_create(&base, output, error);
	return rs_stream_output_create(&base, is_stdout ? RS_STREAM_STDOUT : RS_STREAM_NULL, output,
				       error);
}

void *rs_output_allocate(const struct rs_output *base, const struct rs_output_ops *ops, size_t size)
{
	struct rs_output *output = aligned_alloc(_Alignof(struct rs_output), size);

	if (!output)
		return NULL;
	memset(output, 0, size);
	*output = *base;
	output->ops = ops;
	rs_budget_init(&output->budget, base->setup.config, base->setup.notices);
	return output;
}

static const char *write_remedy(int code)
{
	switch (code) {
	case -ENOSPC:
	case -EDQUOT:
		return "Free some space, or bound the recording with --max-size or --keep-size.";
	case -EFBIG:
		return "Raise ulimit -f, or keep files small with --switch-output=SIZE.";
	case -EMFILE:
		return "Raise ulimit -n, or use fewer workers with --threads=package.";
	default:
		return "Check the disk, or name another output with -o.";
	}
}

void rs_output_explain(const struct rs_output *output, int code, bool at_start,
		       struct ringspool_error *error)
{
	const struct rs_budget *budget = &output->budget;
	const uint64_t bound = rs_budget_bound(budget);

	if (code == RS_NO_ROOM)
		rs_error_set(
			error, -ENOSPC, at_start,
			"%s %s has no room for samples beside the header and the task records. "
			"Give it at least %s.",
			bound == budget->cap ? "--max-size" : "--keep-size",
			rs_format_size(bound).text, rs_format_size(rs_max(2 * bound, RS_MIB)).text);
	else if (code == RS_OUTPUT_REMOVED)
		rs_error_set(error, -ENOENT, false,
			     "%s, or a file in it, was removed while it was being written, so the "
			     "recording ends here. Leave the open recording to the recorder.",
			     output->setup.config->path ?: "perf.data");
	else if (code == -EPIPE || code == -ECONNRESET)
		rs_error_set(
			error, code, false,
			"the reader closed the pipe, so the recording ends here. Check the command "
			"that reads it.");
	else if (code == -ENOMEM)
		rs_error_set(error, code, false, "out of memory. Use smaller rings with -m.");
	else
		rs_error_set(error, code, false, "cannot write %s: %m. %s", output->path,
			     write_remedy(code));
}
