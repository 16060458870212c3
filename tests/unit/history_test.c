#include "core/profile/timeline.h"
#include "core/profile/tree.h"
#include "core/tasks/history.h"
#include "tests/support/harness.h"

#define PAGES 48
#define STEPS 300

Test(history, spaces_match_a_page_table_at_every_step)
{
	static uint64_t owners[STEPS][PAGES];
	uint32_t versions[STEPS] = { RS_EMPTY_SPACE };
	struct rs_spaces spaces = { 0 };
	uint64_t seed = 1, wrong = 0;

	for (uint64_t step = 1; step < STEPS; step++) {
		const uint64_t from = seeded_next(&seed) % 4 ? step - 1 : seeded_next(&seed) % step;
		const uint64_t start = seeded_next(&seed) % PAGES;
		const struct rs_region mapping = {
			.end = rs_min(PAGES, start + 1 + seeded_next(&seed) % 9), .base = step
		};

		memcpy(owners[step], owners[from], sizeof(owners[step]));
		for (uint64_t page = start; page < mapping.end; page++)
			owners[step][page] = step;
		versions[step] = versions[from];
		wrong += rs_spaces_map(&spaces, &versions[step], start, &mapping) != 0;
		rs_spaces_freeze(&spaces);
	}
	for (size_t step = 0; step < STEPS; step++) {
		for (uint64_t page = 0; page < PAGES; page++) {
			const struct rs_region *found =
				rs_spaces_find(&spaces, versions[step], page);

			wrong += (found ? found->base : 0) != owners[step][page];
		}
	}
	cr_assert_eq(wrong, 0);
	rs_spaces_deinit(&spaces);
}

static const struct perf_event_attr untimed;
static const struct rs_sample_id nowhere;

static void add_built(struct rs_history *history, uint64_t time, struct rs_buffer *built)
{
	const struct rs_record record = { .header = rs_record_header(built->data),
					  .bytes = built->data,
					  .where.time = time };

	cr_assert_eq(rs_history_add(history, &record), 1);
	rs_buffer_deinit(built);
}

static void add_fork(struct rs_history *history, uint64_t time, int32_t pid, uint16_t misc)
{
	struct rs_buffer built = { 0 };

	rs_fork_put(&built, &untimed, &nowhere,
		    &(struct rs_task_record){ misc, pid, 1, pid, 1, time });
	add_built(history, time, &built);
}

static void add_exec(struct rs_history *history, uint64_t time, int32_t pid, const char *path)
{
	struct rs_buffer built = { 0 };

	rs_comm_put(&built, &untimed, &nowhere,
		    &(struct rs_comm_record){ pid, pid, true, path + 1 });
	add_built(history, time, &built);
	rs_mmap_put(
		&built, &untimed, &nowhere,
		&(struct rs_mmap_record){
			.misc = PERF_RECORD_MISC_USER, .pid = pid, .size = 4096, .path = path });
	add_built(history, time + 1, &built);
}

static void expect(const struct rs_history *history, uint64_t time, int32_t pid, const char *comm,
		   const char *binary)
{
	const struct rs_task_state state = rs_history_at(history, pid, pid, time);
	const struct rs_region *mapping = rs_spaces_find(&history->spaces, state.space, 8);
	const struct rs_comm_text name = rs_history_comm_text(history, state.comm);

	cr_assert_str_eq(name.text, comm);
	cr_assert_str_eq(mapping ? mapping->binary->name : "", binary);
}

Test(history, follows_fork_exec_repeats_and_pid_reuse)
{
	static const struct rs_header header;
	struct rs_history history;

	cr_assert_eq(rs_history_init(&history, &header, &(struct rs_search){ 0 }), 0);
	add_exec(&history, 10, 1, "/shell");
	add_fork(&history, 20, 2, 0);
	add_exec(&history, 30, 2, "/tool");
	add_fork(&history, 20, 2, 0);
	add_fork(&history, 40, 2, 0);
	add_exec(&history, 30, 2, "/tool");
	add_fork(&history, 50, 3, PERF_RECORD_MISC_FORK_EXEC);
	expect(&history, 25, 2, "shell", "shell");
	expect(&history, 30, 2, "tool", "");
	expect(&history, 35, 2, "tool", "tool");
	expect(&history, 45, 2, "shell", "shell");
	expect(&history, 55, 3, "shell", "");
	expect(&history, 55, 4, ":4", "");
	rs_history_deinit(&history);
}

Test(history, pruning_a_tree_keeps_its_weight)
{
	static const struct rs_function functions[8];
	const struct rs_function *stack[6];
	struct rs_keyed tree = { 0 };
	uint64_t seed = 2, total = 0;
	int failed = 0;

	for (int sample = 0; sample < 5000; sample++) {
		for (size_t i = 0; i < RS_COUNT(stack); i++)
			stack[i] = &functions[seeded_next(&seed) % RS_COUNT(functions)];
		failed |= rs_tree_add(&tree, 0, &(uint64_t){ 9 }, 1, stack, RS_COUNT(stack),
				      (struct rs_weight){ 1, 3 }) < 0;
	}
	cr_assert_eq(failed | rs_tree_prune(&tree, 100, &(struct rs_sample_list){ 0 }), 0);
	for (size_t i = 0; i < tree.count; i++)
		total += ((const struct rs_node *)tree.items)[i].self.period;
	cr_assert(tree.count > 50 && tree.count <= 201, "%zu nodes", tree.count);
	cr_assert_eq(total, 15000);
	rs_keyed_deinit(&tree);
}

Test(history, merged_timelines_put_each_sample_in_its_bucket)
{
	static struct rs_timeline early, late;
	uint64_t expected[RS_TIMELINE_BUCKETS] = { 0 };
	int failed = 0;

	for (uint64_t time = 5000; time < 30000; time += 7) {
		failed |= rs_timeline_add(time < 6000 ? &early : &late, RS_TIMELINE_SAMPLES, 3,
					  time, 1);
		expected[time / 64 - 5000 / 64]++;
	}
	cr_assert_eq(failed | rs_timeline_merge(&late, &early), 0);
	cr_assert_eq(rs_timeline_straighten(&late), 391);
	cr_assert_arr_eq(late.rows[4]->counts[RS_TIMELINE_SAMPLES], expected, sizeof(expected));
	rs_timeline_deinit(&early);
	rs_timeline_deinit(&late);
}
