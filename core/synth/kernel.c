/* Records for the kernel's own code. */
#include "core/base/files.h"
#include "core/binfile/build_id.h"
#include "core/events/privileges.h"
#include "core/synth/synth.h"

#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

/* An upper bound. The real size is near the end of kallsyms, which takes 0.1 s to read. */
#define KERNEL_TEXT_SIZE (64 * RS_MIB)

/* 0 if addresses are hidden from us. */
static uint64_t find_text(const char **name)
{
	FILE *symbols = fopen("/proc/kallsyms", "re");
	uint64_t address = 0;
	char line[640];

	*name = NULL;
	while (symbols && !*name && fgets(line, sizeof(line), symbols)) {
		char *rest;

		address = strtoull(line, &rest, 16);
		if (strlen(rest) > 3 && !strcmp(rest + 3, "_text\n"))
			*name = "[kernel.kallsyms]_text";
		else if (strlen(rest) > 3 && !strcmp(rest + 3, "_stext\n"))
			*name = "[kernel.kallsyms]_stext";
	}
	/* Prefer _text if it has the same address as _stext: some viewers know only that name. */
	for (int i = 0; *name && i < 4 && fgets(line, sizeof(line), symbols); i++)
		if (strstr(line, " _text\n") && strtoull(line, NULL, 16) == address)
			*name = "[kernel.kallsyms]_text";
	if (symbols)
		fclose(symbols);
	return *name ? address : 0;
}

/* A line of /proc/modules: name, size, users, dependents, state, address. */
static bool parse_module(char *line, const char **name, struct rs_mmap_record *mapping)
{
	const char *fields[6];
	char *rest;

	for (size_t i = 0; i < RS_COUNT(fields); i++)
		if (!(fields[i] = strtok_r(i ? NULL : line, " ", &rest)))
			return false;
	*name = fields[0];
	mapping->size = strtoull(fields[1], NULL, 10);
	mapping->start = strtoull(fields[5], NULL, 16);
	return mapping->start != 0;
}

/* Also ends the kernel's mapping before the first module. */
static void put_modules(const struct rs_synth *synth, struct rs_mmap_record *kernel,
			struct rs_buffer *out)
{
	const struct rs_sample_id where = rs_synth_where(synth, -1, 0);
	RS_AUTO_BUFFER struct rs_buffer modules = { 0 };
	char *rest;

	if (rs_read_file(AT_FDCWD, "/proc/modules", &modules))
		return;
	for (char *line = strtok_r((char *)modules.data, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		char path[NAME_MAX];
		struct rs_mmap_record mapping = {
			.misc = PERF_RECORD_MISC_KERNEL, .pid = -1, .prot = PROT_EXEC, .path = path
		};
		const char *name;

		if (!parse_module(line, &name, &mapping))
			continue;
		snprintf(path, sizeof(path), "[%s]", name);
		if (mapping.start > kernel->start)
			kernel->size = rs_min(kernel->size, mapping.start - kernel->start);
		if (synth->attr->build_id && !rs_build_id_of_module(name, &mapping.build_id))
			rs_mmap2_put(out, synth->attr, &where, &mapping);
		else
			rs_mmap_put(out, synth->attr, &where, &mapping);
	}
}

int rs_synth_kernel(const struct rs_synth *synth)
{
	const struct rs_sample_id where = rs_synth_where(synth, -1, 0);
	RS_AUTO_BUFFER struct rs_buffer modules = { 0 };
	struct rs_mmap_record kernel = { .misc = PERF_RECORD_MISC_KERNEL,
					 .pid = -1,
					 .size = KERNEL_TEXT_SIZE };

	kernel.start = kernel.file_offset = find_text(&kernel.path);
	if (!kernel.start) {
		rs_notify(
			synth->notices, RS_NOTICE_WARNING,
			"kernel addresses are hidden, so kernel samples will have no names. %s: %s",
			rs_read_number(0, "/proc/sys/kernel/kptr_restrict") < 2
				? "Run as root or with CAP_SYSLOG, or"
				: "To show them",
			rs_kernel_addresses_remedy());
		return 0;
	}
	put_modules(synth, &kernel, &modules);
	rs_mmap_put(synth->out, synth->attr, &where, &kernel);
	rs_buffer_put(synth->out, modules.data, modules.size);
	return modules.failed ? -ENOMEM : rs_synth_bpf(synth);
}
