/* The manual's commands work, and its links lead somewhere. */
#include "tests/support/harness.h"

#include <glob.h>

SCRATCH_SUITE(docs);

static struct run run_page(const char *page)
{
	return sh("cd \"$(mktemp -d -p .)\" && cp \"$BUILD/workloads/spin\" my-program && "
		  "PKG_CONFIG_SYSROOT_DIR=$BUILD/stage "
		  "PKG_CONFIG_PATH=$BUILD/stage/opt/lib/pkgconfig "
		  "LD_LIBRARY_PATH=$BUILD/stage/opt/lib \"$SOURCE/tests/docs/run-page\" \"%s\"",
		  page);
}

Test(docs, every_sh_block_runs)
{
	glob_t pages;

	require_tracepoints();
	cr_assert(!glob(sh_ok("printf %%s \"$SOURCE/{README,docs/*}.md\"").out, GLOB_BRACE, NULL,
			&pages));
	for (size_t i = 0; i < pages.gl_pathc; i++) {
		const struct run run = run_page(pages.gl_pathv[i]);

		cr_expect_eq(run.status, 0, "%s:\n%.4000s", pages.gl_pathv[i], run.err);
	}
	globfree(&pages);
}

Test(docs, a_failing_block_is_noticed)
{
	sh_ok("printf '%%s\\n' '```text' false '```' '```sh' 'yes | head -1' 'kept=1' '```' "
	      "'```sh' 'echo kept $kept' 'ringspool recrod | cat' 'echo went on' '```' >page.md");
	const struct run run = run_page("$HOME/page.md");

	cr_assert_eq(run.status, 1);
	cr_assert_str_eq(run.out, "y\nkept 1\n");
	assert_contains(run.err, "page.md:10: failed");
}

Test(docs, a_page_may_end_with_a_writer_that_is_cut_short_but_not_with_a_failure)
{
	sh_ok("printf '%%s\\n' '```sh' 'yes | head -1' '```' >cut.md");
	sh_ok("printf '%%s\\n' '```sh' 'false && true' '```' >fails.md");
	cr_expect_eq(run_page("$HOME/cut.md").status, 0);
	cr_expect_eq(run_page("$HOME/fails.md").status, 1);
}

Test(docs, links_lead_to_files_and_headings)
{
	const struct run run = sh_ok("cd \"$SOURCE\" && tests/scripts/broken-links *.md docs/*.md");

	cr_assert_str_empty(run.out, "%s", run.out);
	sh_ok("printf '%%s\\n' '# A b' '[a](absent.md) [b](#a-b) [c](#c)' > page.md");
	cr_assert_str_eq(sh_ok("$SOURCE/tests/scripts/broken-links page.md").out,
			 "page.md: absent.md\npage.md: #c\n");
}
