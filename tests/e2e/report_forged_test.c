/* Reports of made-up recordings, which put samples where real ones fall only by luck. */
#include "core/format/task_records.h"
#include "tests/support/forge.h"
#include "tests/support/harness.h"

#include <inttypes.h>
#include <sys/mman.h>

#define PROGRAM UINT64_C(0x550000000000)
#define KERNEL UINT64_C(0xffffffff81000000)
#define MODULES UINT64_C(0xffffffffc0000000)

/* A table's rows, from the number of samples on. */
#define ROWS " | awk '/%%/ && !/^#/ { $1 = \"\"; print substr($0, 2) }' | LC_ALL=C sort"

SCRATCH_SUITE(report_forged);

static void put_mapping(struct rs_buffer *out, const char *path, uint64_t start, uint64_t size,
			uint64_t offset)
{
	const bool kernel = start >= KERNEL;
	struct rs_header header = forge_header();

	rs_mmap_put(out, &header.events[0].attr, &(struct rs_sample_id){ .id = FORGED_DUMMY_ID },
		    &(struct rs_mmap_record){ .misc = kernel ? PERF_RECORD_MISC_KERNEL
							     : PERF_RECORD_MISC_USER,
					      .pid = kernel ? -1 : 1,
					      .tid = kernel ? 0 : 1,
					      .start = start,
					      .size = size,
					      .file_offset = offset,
					      .prot = PROT_EXEC,
					      .path = path });
	rs_header_deinit(&header);
}

/* Of pid 1, on the CPU that the address's lowest bit gives. */
static void put_sample(struct rs_buffer *out, uint64_t time, uint64_t address)
{
	const size_t start = out->size;

	forge_sample(out, time, address, 0);
	((struct perf_event_header *)(out->data + start))->misc =
		address >= KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

static void save(const struct rs_buffer *records)
{
	struct rs_header header = forge_header();

	forge_file("perf.data", &header, records);
	rs_header_deinit(&header);
}

Test(report_forged, names_every_plt_stub_as_objdump_does)
{
	const char *const links[] = {
		"-Wl,-z,lazy",
		"-Wl,-z,now",
#ifdef __x86_64__
		"-fcf-protection -Wl,-z,ibtplt",
#endif
	};

	for (size_t i = 0; i < RS_COUNT(links); i++) {
		RS_AUTO_BUFFER struct rs_buffer records = { 0 };

		sh_ok("cc -fPIE -pie %s -o program $SOURCE/tests/workloads/spin.c && objdump -dF "
		      "program | "
		      "sed -n 's/^.* <\\(.*@plt\\)> (File Offset: \\(.*\\)):$/\\2 \\1/p' > stubs",
		      links[i]);
		char *offsets = (char *)sh_ok("cut -d' ' -f1 stubs").out;

		put_mapping(&records, sh_ok("printf %%s $PWD/program").out, PROGRAM, RS_MIB, 0);
		for (uint64_t offset; (offset = strtoull(offsets, &offsets, 16));) {
			put_sample(&records, 1, PROGRAM + offset);
			put_sample(&records, 1, PROGRAM + offset + 7);
		}
		save(&records);
		const char *ours = sh_ok("ringspool report --sort symbol" ROWS).out;

		assert_contains(ours, "2 [.] clock@plt\n");
		cr_assert_str_eq(ours, sh_ok("sed 's/^[^ ]*/2 [.]/' stubs | LC_ALL=C sort").out);
	}
}

static void write_kallsyms(uint64_t kernel, uint64_t sound, uint64_t disk)
{
	/* The kernel lists a module's symbols in no order, with its data among them. */
	sh_ok("printf '%%x %%b\\n' %#" PRIx64 " 'T _text' %#" PRIx64 " 'T in_kernel' "
	      "%#" PRIx64 " 't mix\\t[snd_pcm]' %#" PRIx64 " 'T play\\t[snd_pcm]' "
	      "%#" PRIx64 " 'd volume\\t[snd_pcm]' %#" PRIx64 " 't seek\\t[disk]' > kallsyms",
	      kernel, kernel + 0x100, sound + 0x80, sound + 0x10, sound + 0x2000, disk);
}

Test(report_forged, names_modules_by_the_kallsyms_of_this_boot_or_another)
{
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	const uint64_t addresses[] = { KERNEL + 0x110, MODULES + 0x7f,    MODULES + 0x80,
				       MODULES + 0x90, MODULES + 0x10010, MODULES + 0x20010 };

	put_mapping(&records, "[kernel.kallsyms]_text", KERNEL, RS_MIB, KERNEL);
	/* As perf names a module, and as we do. */
	put_mapping(&records, "/lib/modules/6.1.0/snd-pcm.ko.xz", MODULES, 0x4000, 0);
	put_mapping(&records, "[disk]", MODULES + 0x10000, 0x4000, 0);
	put_mapping(&records, "[unloaded]", MODULES + 0x20000, 0x4000, 0);
	for (size_t i = 0; i < RS_COUNT(addresses); i++)
		put_sample(&records, 1, addresses[i]);
	save(&records);
	const uint64_t boots[][3] = {
		{ KERNEL, MODULES, MODULES + 0x10000 },
		{ KERNEL + 2 * RS_MIB, MODULES + 0x10000, MODULES },
		{ KERNEL, MODULES + 0x8000, MODULES + 0x40000 },
	};

	for (size_t i = 0; i < RS_COUNT(boots); i++) {
		write_kallsyms(boots[i][0], boots[i][1], boots[i][2]);
		const struct run run =
			sh_ok("ringspool report --kallsyms kallsyms --sort dso,symbol" ROWS);

		cr_assert_str_eq(run.out,
				 "1 [disk] [k] seek\n"
				 "1 [kernel.kallsyms] [k] in_kernel\n"
				 "1 [snd_pcm] [k] play\n"
				 "1 [unloaded] [k] 0x0000000000000010\n"
				 "2 [snd_pcm] [k] mix\n",
				 "boot %zu:\n%s", i, run.out);
		assert_contains(run.err, "16.67% of the samples: [unloaded] (not in kallsyms)");
	}
}

Test(report_forged, every_view_takes_only_the_time_and_cpus_asked_for)
{
	static const struct {
		const char *options;
		uint64_t samples;
	} slices[] = {
		{ "", 100 },
		{ "--cpu 1", 25 },
		{ "-C 0-1", 100 },
		{ "--cpu 5", 0 },
		{ "--time 11,20", 10 },
		{ "--time '1,2 99,'", 4 },
		{ "--time 0%-10%", 10 },
		{ "--time last:4.5s", 5 },
		{ "--time 11,20 --cpu 0", 7 },
	};
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };

	for (uint64_t second = 1; second <= 100; second++)
		put_sample(&records, second * RS_SECOND, PROGRAM + (second % 4 == 0));
	save(&records);
	for (size_t i = 0; i < RS_COUNT(slices); i++) {
		const char *options = slices[i].options;
		const uint64_t samples = slices[i].samples;

		cr_expect_eq(sh_number("ringspool report -f %s | awk '!/^#/ { n += $2 } END { "
				       "print n + 0 }'",
				       options),
			     samples, "%s", options);
		cr_expect_eq(sh_number("ringspool report --folded %s | awk '{ n += $NF } END { "
				       "print n + 0 }'",
				       options),
			     samples, "%s", options);
		cr_expect_eq(sh_number("ringspool report --html - %s | sed -n "
				       "'s/.*json\">\\(.*\\)<.script>/\\1/p' | "
				       "jq '[.events[] | .samples[], .timeline.cpus[].samples[]] | "
				       "add + 0'",
				       options),
			     2 * samples, "%s", options);
	}
	assert_contains(sh_ok("ringspool report --cpu 5").err, "no samples in the part");
	cr_assert_eq(sh("ringspool report --time soon").status, 2);
	cr_assert_eq(sh("ringspool report --cpu first").status, 2);
}
