#include "tests/support/harness.h"

SCRATCH_SUITE(report);

#define RECORD "perf record -N -q -e cpu-clock -c 500000 "
/* Named rows as "SAMPLES COMM DSO [.] SYMBOL". perf -N cannot name the vdso, nor some stubs. */
#define NAMED_ROWS                                                                                 \
	" | awk '/%%/ && !/^#/ && !/ 0x|@plt|vdso| _init *$/ { print $2, $3, $4, $5, $6 }' | sort"

static void build_spin(const char *flags, const char *output)
{
	sh_ok("cc %s -o %s $SOURCE/tests/workloads/spin.c", flags, output);
}

Test(report, agrees_with_perf_symbol_by_symbol)
{
	sh_ok(RECORD "-e page-faults sh -c 'spin 100 & seq 200000 | sort -R >/dev/null; wait'");
	const char *ours = sh_ok("ringspool report" NAMED_ROWS).out;

	assert_contains(ours, "spin spin [.] spin_hot");
	cr_assert_str_eq(ours,
			 sh_ok("perf report --stdio -n --sort comm,dso,symbol" NAMED_ROWS).out);
}

Test(report, reads_tracepoints_from_a_pipe)
{
	require_tracepoints();
	const struct run run = sh_ok("perf record -N -q -e syscalls:sys_enter_write -o - "
				     "dd if=/dev/zero of=/dev/null count=300 status=none | "
				     "ringspool report -i - --sort comm | tr -s ' '");

	assert_contains(run.out, "100.00% 300 dd\n");
}

/* Both become "STACK SAMPLES", in which whatever has no name is "?". */
#define SUM_STACKS " | awk '{ n[$1] += $2 } END { for (s in n) print s, n[s] }' | sort"

Test(report, unwinds_as_perf_does_without_frame_pointers)
{
	build_spin("-O2 -fomit-frame-pointer -fno-optimize-sibling-calls", "bare");
	sh_ok("perf record -N -q -e cpu-clock:u -c 1000000 --call-graph dwarf ./bare 150");
	const char *ours = sh_ok("ringspool report --folded --no-inline --weight samples | "
				 "grep ';spin_' | cut -d';' -f2-" SUM_STACKS)
				   .out;
	const char *theirs =
		sh_ok("perf script --no-inline -F ip,sym | awk -v RS= -F'\\n' '{ s = \"\"; "
		      "for (i = 1; i <= NF; i++) { split($i, w, \" \"); "
		      "s = (w[2] == \"[unknown]\" ? \"[libc.so.6]\" : w[2]) (i > 1 ? \";\" : \"\") "
		      "s } "
		      "print s, 1 }' | grep ';spin_'" SUM_STACKS)
			.out;

	assert_contains(ours, ";main;spin_outer;spin_hot ");
	cr_assert_str_eq(ours, theirs);
	cr_assert_gt(sh_number("ringspool report --children --sort symbol | awk '$NF == \"main\" { "
			       "print int($1) }'"),
		     80);
}

Test(report, unwinds_each_of_several_recordings_by_its_own_mappings)
{
	build_spin("-O1 -no-pie -fomit-frame-pointer", "first");
	build_spin("-O0 -no-pie -fomit-frame-pointer", "second");
	sh_ok("for name in first second; do ringspool record -e cpu-clock:u -F 999 "
	      "--call-graph dwarf -o $name.data -- taskset -c 0 ./$name 100; done");
	cr_assert_str_eq(
		sh_ok("ringspool report --folded -i first.data -i second.data | grep spin_ | sort")
			.out,
		sh_ok("for name in first second; do ringspool report --folded -i $name.data; done "
		      "| "
		      "grep spin_ | sort")
			.out);
}

Test(report, unwinds_by_debug_frame_and_reads_compressed_debug_sections)
{
	build_spin("-O1 -g -gz -fomit-frame-pointer -fno-asynchronous-unwind-tables "
		   "-fno-unwind-tables '-Dnoinline=always_inline' -Dstatic='static inline' -w",
		   "program");
	sh_ok(RECORD "--call-graph dwarf ./program 30");
	assert_contains(sh_ok("ringspool report --folded").out, ";main;spin_outer;spin_hot ");
	assert_contains(sh_ok("ringspool report --folded --no-inline | grep ';_start;'").out,
			";main ");
}

#ifdef __x86_64__
Test(report, unwinds_through_a_signal_to_the_instruction_that_it_interrupted)
{
	/* Unaligned and in order, so that the byte before `trap` is another function's. */
	sh_ok("cc -O1 -fomit-frame-pointer -fcf-protection=none -static -o bare "
	      "$SOURCE/tests/workloads/trapped.c && "
	      "ringspool record -q -e cpu-clock:u --call-graph dwarf,32768 ./bare && "
	      "ringspool merge --unwind -o chains");
	assert_contains(sh_ok("ringspool report --folded").out, ";main;trap;__restore_rt;handler ");
	assert_contains(sh_ok("ringspool report --folded -i chains").out,
			";main;trap;__restore_rt;handler ");
	assert_contains(
		sh_ok("perf script --no-inline -F ip,sym -i chains | awk '{ printf \"%%s;\", $2 }'")
			.out,
		"handler;__restore_rt;trap;main;");
}

Test(report, names_the_signal_trampoline_in_a_frame_pointer_chain)
{
	sh_ok("cc -O1 -fno-omit-frame-pointer -static -o framed $SOURCE/tests/workloads/trapped.c "
	      "&& " RECORD "-g ./framed");
	assert_contains(sh_ok("ringspool report --folded").out, ";__restore_rt;handler ");
}
#endif

Test(report, a_slice_has_the_samples_that_perf_selects)
{
	sh_ok(RECORD "--sample-cpu -g sh -c 'spin 70 & spin 70; wait'");
	const char *slice =
		sh_ok("perf script -G -F cpu,time | tr -d '[]:' | awk 'NR == 30 { printf "
		      "\"--cpu %%d --time %%s,\", $1, $2 } NR == 90 { printf \"%%s\", $2 }'")
			.out;
	const uint64_t theirs = sh_number("perf script -G -F tid %s | wc -l", slice);

	cr_assert(theirs > 0 && theirs < 90, "%s", slice);
	cr_assert_eq(sh_number("ringspool report --folded --weight samples %s | "
			       "awk '{ n += $NF } END { print n }'",
			       slice),
		     theirs);
}

Test(report, never_uses_another_build)
{
	build_spin("-O1 -Wl,--build-id", "program");
	sh_ok(RECORD "./program 50 && mkdir -p root$PWD && mv program root$PWD");
	assert_contains(sh_ok("ringspool report").err, "/program (not found)");
	sh_ok("mkfifo program");
	assert_contains(sh_ok("ringspool report").err, "/program (not a regular file)");
	sh_ok("rm program");
	build_spin("-O0 -Wl,--build-id", "program");
	const struct run run = sh_ok("ringspool report");

	assert_lacks(run.out, "spin_hot");
	assert_contains(run.err, "/program (build id differs");
	assert_contains(sh_ok("ringspool report --symfs root").out, "spin_hot");
	cr_assert_str_empty(sh_ok("ls -A $HOME | grep -i 'debug\\|cache' || true").out);
}

Test(report, names_a_deleted_binary_from_a_moved_recording)
{
	build_spin("-O1", "program");
	sh_ok("ringspool record -q --call-graph dwarf ./program 300 && rm program && mv perf.data "
	      "moved");
	assert_contains(sh_ok("ringspool report -i moved --folded").out,
			";main;spin_outer;spin_hot ");
}

Test(report, relocates_the_kallsyms_of_another_boot)
{
	require_root();
	sh_ok(RECORD "dd if=/dev/zero of=/dev/null count=100000");
	sh_ok("grep -v '\\[' /proc/kallsyms | sed 's/^ffff/fffe/' >moved");
	const char *here = sh_ok("ringspool report | grep kallsyms | grep -v ' 0x'").out;

	cr_assert_str_eq(
		sh_ok("ringspool report --kallsyms moved | grep kallsyms | grep -v ' 0x'").out,
		here);
}

Test(report, finds_separate_debug_files)
{
	build_spin("-O1 -g -Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567", "program");
	sh_ok("objcopy --only-keep-debug program names && strip program && "
	      "objcopy --add-gnu-debuglink=names program && " RECORD "./program 50");
	assert_contains(sh_ok("ringspool report").out, "spin_hot");
	sh_ok("mv names elsewhere");
	assert_lacks(sh_ok("ringspool report").out, "spin_hot");
	sh_ok("install -D elsewhere "
	      "root/usr/lib/debug/.build-id/01/23456789abcdef0123456789abcdef01234567.debug");
	assert_contains(sh_ok("ringspool report --symfs root").out, "spin_hot");
	sh_ok("rm program");
	assert_contains(sh_ok("ringspool report --symfs root").out, "spin_hot");
}

Test(report, demangles_and_shows_inlined_functions)
{
	sh_ok("echo 'namespace shop { volatile long sum;"
	      "inline __attribute__((always_inline)) void add() { for (long i = 0; i < 50000000; "
	      "i++) sum = sum + i; }"
	      "template <class T> __attribute__((noipa)) void run(T) { add(); } }"
	      "int main() { shop::run(1); }' | c++ -O1 -g -x c++ -o program - && " RECORD
	      "--call-graph dwarf ./program");
	assert_contains(sh_ok("ringspool report").out, "[.] shop::run<int>\n");
	assert_contains(sh_ok("ringspool report --folded").out, ";main;shop::run<int>;shop::add ");
	assert_lacks(sh_ok("ringspool report --folded --no-inline").out, "shop::add");
}

Test(report, keeps_hostile_names_as_text)
{
	sh_ok("objcopy --redefine-sym spin_hot=$'a;b\\nc\\e[2J</script>' $(which spin) $'x;\\ny' "
	      "&& " RECORD "-g ./x*y 50");
	const char *folded = sh_ok("ringspool report --folded").out;

	assert_contains(folded, "x\\x3b\\x0ay;");
	assert_contains(folded, ";a\\x3bb\\x0ac\\x1b[2J</script> ");
	assert_contains(sh_ok("ringspool report").out, "a;b\\x0ac\\x1b[2J");
	assert_lacks(sh_ok("ringspool report --html -").out, "[2J</script>");
	cr_assert_eq(sh("ringspool report --html perf.data").status, 2);
}

Test(report, keeps_events_apart_in_folded_stacks)
{
	sh_ok(RECORD "-e task-clock spin 30");
	assert_contains(sh_ok("ringspool report --folded").out, "task-clock");
	const char *chosen = sh_ok("ringspool report --folded --event task-clock").out;

	assert_contains(chosen, "spin;spin_hot ");
	assert_lacks(chosen, "-clock");
	cr_assert_eq(sh("ringspool report --event cycles").status, 2);
}

Test(report, names_jit_code)
{
	if (sh("command -v node").status)
		cr_skip_test("node is not installed");
	const struct run run =
		sh_ok(RECORD "node --perf-basic-prof -e 'function busy() { let s = 0; for (let i = "
			     "0; i < 1e8; i++) s ^= i; "
			     "return s } busy(); console.log(process.pid)' >pid; "
			     "ringspool report --sort dso,symbol; rm /tmp/perf-$(cat pid).map");

	assert_contains(run.out, "[JIT] tid ");
	assert_contains(run.out, "busy");
}
