/* The task table against a model: a seed has to tell what the whole history does. */
#include "core/format/task_records.h"
#include "core/tasks/record_cache.h"
#include "core/tasks/table.h"
#include "tests/support/harness.h"

#include <stdio.h>
#include <sys/mman.h>

#define PIDS 12
#define SLOTS 4
#define STEPS 600

static const struct perf_event_attr attr = { .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					     .sample_id_all = 1 };

struct process {
	bool alive;
	char name[16];
	uint64_t files[SLOTS];
};

struct world {
	struct process processes[PIDS];
};

/* As a reader would. */
static void replay(struct world *world, const void *record)
{
	struct rs_task_record task;
	struct rs_comm_record comm;
	struct rs_mmap_record mapping;
	const uint32_t type = rs_record_header(record).type;

	if (type == PERF_RECORD_FORK && !rs_task_parse(record, &task)) {
		world->processes[task.pid] =
			task.misc ? (struct process){ 0 } : world->processes[task.parent_pid];
		world->processes[task.pid].alive = true;
	} else if (type == PERF_RECORD_EXIT && !rs_task_parse(record, &task)) {
		world->processes[task.pid].alive = false;
	} else if (type == PERF_RECORD_COMM && !rs_comm_parse(record, &comm)) {
		if (comm.exec)
			world->processes[comm.pid] = (struct process){ .alive = true };
		snprintf(world->processes[comm.pid].name, 16, "%s", comm.name);
	} else if (type == PERF_RECORD_MMAP2 && !rs_mmap_parse(record, &mapping)) {
		world->processes[mapping.pid].files[mapping.start >> 12] = mapping.inode;
	}
}

/* An EXIT record is laid out like a FORK. */
static void put_exit(struct rs_buffer *out, const struct rs_sample_id *where,
		     const struct rs_task_record *task)
{
	const size_t start = out->size;

	rs_fork_put(out, &attr, where, task);
	memcpy(out->data + start, &(uint32_t){ PERF_RECORD_EXIT }, sizeof(uint32_t));
}

static void invent(const struct world *world, uint64_t time, uint64_t *seed, struct rs_buffer *out)
{
	const int32_t pid = time == 1 ? 1 : 1 + (int32_t)(seeded_next(seed) % (PIDS - 1));
	int32_t parent = 1 + (int32_t)(seeded_next(seed) % (PIDS - 1));
	const uint64_t choice = time == 1 ? 1 : seeded_next(seed) % 12;
	const struct rs_sample_id where = { .time = time, .pid = pid, .tid = pid };
	char name[16];

	snprintf(name, sizeof(name), "name%u", (unsigned int)time);
	parent = world->processes[parent].alive ? parent : 1;
	const struct rs_task_record task = {
		.pid = pid, .tid = pid, .parent_pid = parent, .parent_tid = parent, .time = time
	};

	if (!world->processes[pid].alive && time > 1)
		rs_fork_put(out, &attr, &where, &task);
	else if (choice == 0 && pid != 1)
		put_exit(out, &where, &task);
	else if (choice <= 2)
		rs_comm_put(out, &attr, &where,
			    &(struct rs_comm_record){ pid, pid, choice == 1, name });
	else
		rs_mmap2_put(out, &attr, &where,
			     &(struct rs_mmap_record){ .misc = PERF_RECORD_MISC_USER,
						       .pid = pid,
						       .tid = pid,
						       .start = seeded_next(seed) % SLOTS << 12,
						       .size = 1 << 12,
						       .inode = time,
						       .prot = PROT_EXEC,
						       .path = "/file" });
}

static bool seed_tells(struct rs_tasks *tasks, const struct rs_map *pids, const struct world *truth,
		       uint64_t from, uint64_t to)
{
	RS_AUTO_BUFFER struct rs_buffer seed = { 0 };
	struct world world = { 0 };
	size_t at = 0;

	rs_tasks_dump_state(tasks, pids, &seed);
	for (uint64_t time = from; time <= to; time++) {
		for (struct rs_sample_id where;
		     at < seed.size && !rs_sample_id_parse(&attr, seed.data + at, &where) &&
		     where.time <= time;
		     at += rs_record_header(seed.data + at).size)
			replay(&world, seed.data + at);
		for (uint64_t pid = 1; pid < PIDS; pid++) {
			const struct process *real = &truth[time].processes[pid],
					     *told = &world.processes[pid];

			if (real->alive && (!pids || rs_map_find(pids, pid)) &&
			    (strcmp(real->name, told->name) != 0 ||
			     memcmp(real->files, told->files, sizeof(real->files)) != 0))
				return false;
		}
	}
	return true;
}

Test(tasks, a_seed_names_every_process_from_the_low_watermark_on)
{
	static struct world truth[STEPS + 1];
	struct rs_map some = { 0 };

	rs_map_insert(&some, 3);
	rs_map_insert(&some, 7);
	for (uint64_t run = 0, seed = 1; run < 20; run++) {
		struct rs_tasks *tasks = rs_tasks_create(&attr, 1);
		struct rs_buffer rings[3] = { 0 };
		uint64_t low_watermark = 1;

		for (uint64_t time = 1; time <= STEPS; time++) {
			struct rs_buffer *ring = &rings[seeded_next(&seed) % RS_COUNT(rings)];
			const size_t at = ring->size;

			truth[time] = truth[time - 1];
			invent(&truth[time], time, &seed, ring);
			replay(&truth[time], ring->data + at);
			if (time % 30)
				continue;
			for (size_t i = 0; i < RS_COUNT(rings); i++) {
				rs_tasks_add(tasks, rings[i].data, rings[i].size);
				rs_buffer_deinit(&rings[i]);
			}
			low_watermark += seeded_next(&seed) % (time - low_watermark);
			rs_tasks_advance(tasks, time - seeded_next(&seed) % 25, low_watermark);
			cr_assert(seed_tells(tasks, NULL, truth, low_watermark, time),
				  "run %lu at %lu", run, time);
			cr_assert(seed_tells(tasks, &some, truth, low_watermark, time),
				  "run %lu at %lu", run, time);
		}
		cr_assert(!seed_tells(tasks, NULL, truth, 1, STEPS), "nothing was forgotten");
		rs_tasks_destroy(tasks);
	}
	rs_map_deinit(&some);
}

Test(tasks, a_seed_stays_small_however_long_tasks_fork_and_remap)
{
	struct rs_tasks *tasks = rs_tasks_create(&attr, 1);
	RS_AUTO_BUFFER struct rs_buffer records = { 0 };
	struct world world = { 0 };

	for (uint64_t time = 1, seed = 1; time < 100000; time++) {
		records.size = 0;
		invent(&world, time, &seed, &records);
		replay(&world, records.data);
		rs_tasks_add(tasks, records.data, records.size);
		if (time % 100 == 0)
			rs_tasks_advance(tasks, time, time);
	}
	cr_assert_eq(rs_tasks_dump_state(tasks, NULL, &records), 0);
	cr_assert_lt(records.size, 128 * RS_KIB);
	rs_tasks_destroy(tasks);
}

Test(tasks, a_flood_of_cgroups_pushes_out_only_older_cgroups)
{
	const uint64_t generation = RS_RECORD_CACHE_GENERATION, flood = 3 * generation + 5;
	const struct rs_sample_id where = { .time = 1 };
	struct rs_tasks *tasks = rs_tasks_create(&attr, 1);
	RS_AUTO_BUFFER struct rs_buffer records = { 0 }, seed = { 0 };
	uint64_t ksymbols = 0, cgroups = 0, newest = 0;
	struct rs_cgroup_record cgroup;

	rs_ksymbol_put(&records, &attr, &where,
		       &(struct rs_ksymbol_record){ .address = 1, .name = "before" });
	for (uint64_t id = 1; id <= flood; id++)
		rs_cgroup_put(&records, &attr, &where, &(struct rs_cgroup_record){ id, "/job" });
	rs_ksymbol_put(&records, &attr, &where,
		       &(struct rs_ksymbol_record){ .address = 2, .name = "after" });
	cr_assert_eq(rs_tasks_add(tasks, records.data, records.size), 0);
	cr_assert_eq(rs_tasks_advance(tasks, 2, 2), 0);
	cr_assert_eq(rs_tasks_dump_state(tasks, NULL, &seed), 0);
	for (size_t at = 0; at < seed.size; at += rs_record_header(seed.data + at).size) {
		if (rs_record_header(seed.data + at).type == PERF_RECORD_KSYMBOL) {
			ksymbols++;
		} else if (!rs_cgroup_parse(seed.data + at, &cgroup)) {
			cgroups++;
			newest += cgroup.id > flood - generation;
		}
	}
	cr_assert_eq(ksymbols, 2);
	cr_assert_eq(newest, generation);
	cr_assert_leq(cgroups, 2 * generation);
	rs_tasks_destroy(tasks);
}
