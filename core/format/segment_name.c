#include "core/format/directory.h"

bool rs_segment_name_parse(const char *name, const char *output, uint64_t *stamp, bool *kept)
{
	if (!rs_starts_with(name, output))
		return false;
	const char *suffix = name + strlen(output);

	if (suffix[0] != '.' || strspn(suffix + 1, "0123456789") != RS_STAMP_DIGITS)
		return false;
	const char *ending = suffix + 1 + RS_STAMP_DIGITS;

	*stamp = strtoull(suffix + 1, NULL, 10);
	*kept = !strcmp(ending, RS_KEPT_ENDING);
	return *stamp && (*kept || !*ending);
}
