/* The HTML report in a real browser. page_checks.js is the other half. */
#include "tests/support/browser.h"
#include "tools/html/page.h"

#include <stdio.h>

#define HOSTILE "</script><img src=x onerror=\"injected=1\"><!--<script>"
#define LARGE_TREE 100000
#define DEEP_STACK 20000
#define CPUS 256

SCRATCH_SUITE(page);

static const struct page_frame small_tree[] = {
	{ PAGE_NO_PARENT, PAGE_FRAME_TASK, "server", NULL, 0, 0 },
	{ 0, PAGE_FRAME_USER, "main", "server", 0, 0 },
	{ 1, PAGE_FRAME_USER, "render", "server", 5, 500 },
	{ 1, PAGE_FRAME_USER, "parse", "server", 20, 200 },
	{ 3, PAGE_FRAME_USER, "parse", "server", 10, 100 },
	{ 2, PAGE_FRAME_KERNEL, HOSTILE, "bad\xff", 2, 200 },
};

/* A bushy tree, and beside it one very deep stack that ends in a needle. */
static struct page_event large_event(void)
{
	static struct page_frame frames[LARGE_TREE];
	static char names[1000][16];
	uint64_t seed = 1;

	for (size_t i = 0; i < RS_COUNT(names); i++)
		snprintf(names[i], sizeof(names[i]), "function_%zu", i);
	for (uint32_t i = 0; i < LARGE_TREE; i++) {
		const bool deep = i < DEEP_STACK;

		frames[i].name = names[seeded_next(&seed) % RS_COUNT(names)];
		frames[i].self_samples = frames[i].self_period = !deep;
		if (i == 0 || i == DEEP_STACK)
			frames[i].parent = PAGE_NO_PARENT;
		else
			frames[i].parent =
				deep ? i - 1 : DEEP_STACK + seeded_next(&seed) % (i - DEEP_STACK);
	}
	frames[DEEP_STACK - 1] =
		(struct page_frame){ DEEP_STACK - 2, PAGE_FRAME_USER, "needle", NULL, 1, 1 };
	return (struct page_event){ .name = "large", .frames = frames, .frame_count = LARGE_TREE };
}

static struct page_timeline many_cpus(void)
{
	static uint64_t samples[CPUS][PAGE_BUCKETS], lost[CPUS][PAGE_BUCKETS];
	static struct page_cpu cpus[CPUS];

	for (int cpu = 0; cpu < CPUS; cpu++) {
		for (int bucket = 0; bucket < PAGE_BUCKETS; bucket++)
			samples[cpu][bucket] = (cpu / 16 * 25 + bucket) % 200;
		cpus[cpu] = (struct page_cpu){ cpu, samples[cpu], lost[cpu] };
	}
	lost[7][300] = 1;
	lost[200][1] = 36;
	return (struct page_timeline){ 5 * RS_SECOND, 10 * RS_MILLISECOND, PAGE_BUCKETS, cpus,
				       CPUS };
}

static void write_page(const struct page *page)
{
	FILE *out = fopen("page.html", "we");

	cr_assert(out && !page_write(page, out) && !fclose(out));
}

static void write_full_page(void)
{
	struct page_event events[] = {
		{ .name = "small", .frames = small_tree, .frame_count = RS_COUNT(small_tree) },
		large_event()
	};

	events[1].timeline = many_cpus();
	events[0].lost_samples = events[1].lost_samples = 37;

	write_page(&(struct page){
		.title = HOSTILE,
		.lost_samples = 37,
		.facts = &(struct page_fact){ "Command", HOSTILE },
		.fact_count = 1,
		.events = events,
		.event_count = RS_COUNT(events),
		.finished = true,
		.missing = &(struct page_missing_binary){ HOSTILE, "not found", 2 },
		.missing_count = 1,
	});
}

static void check_names_stay_text(struct json_object *seen)
{
	cr_assert_eq(json_number_at(seen, "/injected"), 0);
	cr_assert_eq(json_number_at(seen, "/requests"), 0);
	assert_saw(seen, "title", HOSTILE);
	assert_saw(seen, "facts", HOSTILE);
	assert_saw(seen, "missing", HOSTILE);
	assert_saw(seen, "hottest", HOSTILE);
	assert_saw(seen, "hostile_frame", HOSTILE);
}

static void check_zoom(struct json_object *seen)
{
	assert_saw(seen, "before_zoom", "parse · server · 30.00% (30 samples) · self 20.00%");
	assert_saw(seen, "after_zoom", "render · server · 70.00% (7 samples)");
	assert_saw(seen, "hottest", "30.00%30parse");
	assert_lacks(json_string_at(seen, "/hottest_zoomed"), "parse");
	assert_saw(seen, "after_reset", "parse");
	assert_saw(seen, "keyboard_zoom", "parse");
}

static void check_search(struct json_object *seen)
{
	assert_saw(seen, "focus", "search");
	assert_saw(seen, "text_search", "30.00% in 1 place");
	cr_assert_eq(json_number_at(seen, "/marked_before"), 0);
	cr_assert_gt(json_number_at(seen, "/marked_after"), 1000);
	assert_saw(seen, "pattern_search", "100.00% in 2 places");
	assert_saw(seen, "bad_pattern", "Invalid");
	assert_saw(seen, "failed_search", "No match");
	assert_saw(seen, "hostile_search", "20.00%");
}

static void check_large_tree(struct json_object *seen)
{
	assert_saw(seen, "large_root", "80,001 samples");
	assert_saw(seen, "needle_search", "<0.01% in 1 place");
	cr_assert_gt(json_number_at(seen, "/needle_marked"), 0);
	assert_saw(seen, "needle_frame", "needle");
	cr_assert_gt(json_number_at(seen, "/needle_scrolled"), 17 * DEEP_STACK);
}

static void check_timeline(struct json_object *seen)
{
	assert_saw(seen, "loss", "37 lost");
	assert_saw(seen, "rows", "256 rows, 2 with loss");
	cr_assert_lt(json_number_at(seen, "/timeline_height"), 700);
	cr_assert_gt(json_number_at(seen, "/loss_marked"), 0);
	assert_saw(seen, "lossy_rows", "2 rows");
	assert_saw(seen, "moment",
		   "CPU 200 at 0.01 s (timestamp 5.010000) · 10,100 samples/s, 36 lost");
}

Test(page, a_difference_gives_each_frame_s_change)
{
	struct page_frame earlier[RS_COUNT(small_tree)];
	const struct page_event events[] = {
		{ .name = "after", .frames = small_tree, .frame_count = RS_COUNT(small_tree) },
		{ .name = "before", .frames = earlier, .frame_count = RS_COUNT(earlier) },
	};

	memcpy(earlier, small_tree, sizeof(earlier));
	earlier[3].self_period += 1000;
	write_page(&(struct page){ .events = events, .event_count = 2, .is_difference = true });
	sh_ok("ringspool record -e cpu-clock:u -g -- spin && "
	      "ringspool diff --before 0%%-50%% --after 50%%-100%% --html real.html perf.data");
	struct json_object *seen = browser_look_at("page.html#zoom=3 real.html");

	assert_saw(seen, "0/frame", "self 50.00% · change +35.00%");
	assert_saw(seen, "1/frame", "change +0.00%");
	assert_saw(seen, "1/facts", "Time before0%-50%Time after50%-100%");
}

Test(page, works_in_a_browser)
{
	write_full_page();
	struct json_object *seen = browser_run("page.html", "page_checks.js");

	check_names_stay_text(seen);
	check_zoom(seen);
	check_search(seen);
	check_large_tree(seen);
	check_timeline(seen);
	cr_assert(json_bool_at(seen, "/theme_changed"));
}

Test(page, reports_a_failed_write)
{
	FILE *full = fopen("/dev/full", "we");

	cr_assert_eq(page_write(&(struct page){ .title = "full" }, full), -ENOSPC);
	fclose(full);
}
