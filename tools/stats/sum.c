/* Adds up the figures of a series' recordings. */
#include "core/format/metadata.h"
#include "tools/stats/json.h"

static struct json_object *member(const struct json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static uint64_t number(const struct json_object *object, const char *key)
{
	return json_object_get_uint64(member(object, key));
}

static void copy_member(struct json_object *into, const struct json_object *from, const char *key)
{
	json_object_object_add(into, key, json_object_get(member(from, key)));
}

/* Adds each count of `from` but `except`, which may be NULL. */
static void add_counts(struct json_object *into, struct json_object *from, const char *except)
{
	json_object_object_foreach (from, key, value)
		if (json_object_is_type(value, json_type_int) &&
		    (!except || strcmp(key, except) != 0))
			json_add_count(into, key,
				       number(into, key) + json_object_get_uint64(value));
}

/* Adds each row to the one that has the same `key`. */
static void add_rows(struct json_object *into, const struct json_object *from, const char *key)
{
	for (size_t i = 0; i < json_object_array_length(from); i++) {
		struct json_object *row = json_object_array_get_idx(from, i), *same = NULL;

		for (size_t j = 0; !same && j < json_object_array_length(into); j++)
			if (json_object_equal(member(json_object_array_get_idx(into, j), key),
					      member(row, key)))
				same = json_object_array_get_idx(into, j);
		if (!same) {
			json_object_array_add(into, json_object_get(row));
			continue;
		}
		add_counts(same, row, key);
		if (json_object_get_boolean(member(same, "never_fired")))
			copy_member(same, row, "never_fired");
	}
}

static void add_time(struct json_object *sum, const struct json_object *part)
{
	const struct json_object *later = member(part, "time");
	struct json_object *time = member(sum, "time");

	if (!later)
		return;
	if (!time) {
		json_object_deep_copy(member(part, "time"), &time, NULL);
		json_object_object_add(sum, "time", time);
	}
	const uint64_t last = rs_max(number(time, "last_ns"), number(later, "last_ns"));

	json_add_count(time, "last_ns", last);
	json_add_count(time, "duration_ns", last - number(time, "first_ns"));
}

static void add_compression(struct json_object *sum, const struct json_object *part)
{
	struct json_object *total = member(sum, "compression");

	if (!total) {
		copy_member(sum, part, "compression");
	} else if (member(part, "compression")) {
		add_counts(total, member(part, "compression"), "level");
		json_add_real(total, "ratio",
			      (double)number(total, "expanded_bytes") /
				      (double)number(total, "compressed_bytes"));
	}
}

static void add_part(struct json_object *sum, struct json_object *part)
{
	static const char *const of_all[] = { "loss_is_exact", "finished" };
	static const char *const of_any[] = { "repaired", "write_failed", "damaged" };
	const struct json_object *periods = member(part, "loss_periods");

	add_counts(sum, part, NULL);
	for (size_t i = 0; i < RS_COUNT(of_all); i++)
		if (!json_object_get_boolean(member(part, of_all[i])))
			copy_member(sum, part, of_all[i]);
	for (size_t i = 0; i < RS_COUNT(of_any); i++)
		if (json_object_get_boolean(member(part, of_any[i])))
			copy_member(sum, part, of_any[i]);
	json_add_real(
		sum, "multiplexed_percent",
		rs_multiplexed_percent((struct rs_counter_times){
			number(sum, "counters_enabled_ns"), number(sum, "counters_running_ns") }));
	add_time(sum, part);
	add_compression(sum, part);
	add_counts(member(sum, "stacks"), member(part, "stacks"), NULL);
	add_counts(member(sum, "record_types"), member(part, "record_types"), NULL);
	add_rows(member(sum, "events"), member(part, "events"), "name");
	add_rows(member(sum, "cpus"), member(part, "cpus"), "cpu");
	add_rows(member(sum, "files"), member(part, "files"), "name");
	for (size_t i = 0; i < json_object_array_length(periods); i++)
		json_object_array_add(member(sum, "loss_periods"),
				      json_object_get(json_object_array_get_idx(periods, i)));
}

void stats_json_add(struct json_object **sum, struct json_object *part)
{
	static const char *const listed[] = { "path", "bytes", "samples", "lost_samples",
					      "finished" };
	struct json_object *row = json_object_new_object(), *time = NULL;

	for (size_t i = 0; i < RS_COUNT(listed); i++)
		copy_member(row, part, listed[i]);
	if (member(part, "time"))
		json_object_deep_copy(member(part, "time"), &time, NULL);
	json_object_object_add(row, "time", time);
	if (*sum) {
		add_part(*sum, part);
		json_object_put(part);
	} else {
		json_add_array(*sum = part, "segments");
	}
	json_object_array_add(member(*sum, "segments"), row);
}
