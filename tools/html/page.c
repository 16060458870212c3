#include "tools/html/page.h"

#include "core/base/map.h"
#include "tools/common/json.h"

/* Defines `name` as the text of a file, named from the top of the source tree. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n.globl " #name "\n.hidden " #name "\n" #name ":\n"          \
		".incbin \"" path "\"\n.byte 0\n.popsection");                                     \
	extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_html, "tools/html/page.html");
EMBED(page_css, "tools/html/page.css");
EMBED(page_common_js, "tools/html/common.js");
EMBED(page_tree_js, "tools/html/tree.js");
EMBED(page_flame_js, "tools/html/flame.js");
EMBED(page_timeline_js, "tools/html/timeline.js");
EMBED(page_selection_js, "tools/html/selection.js");
EMBED(page_js, "tools/html/page.js");

/* Frames name their function and binary by index, since most names occur many times. */
struct names {
	struct json_object *list;
	struct rs_map index_by_hash;
};

static uint64_t name_index(struct names *names, const char *name)
{
	const char *text = name ? name : "";
	struct rs_map_entry *entry =
		rs_map_insert(&names->index_by_hash, rs_hash_bytes(text, strlen(text)));
	struct json_object *string = json_text(text);

	if (entry && entry->number &&
	    json_object_equal(string, json_object_array_get_idx(names->list, entry->number - 1))) {
		json_object_put(string);
		return entry->number - 1;
	}
	json_object_array_add(names->list, string);
	const size_t count = json_object_array_length(names->list);

	if (entry)
		entry->number = count;
	return count - 1;
}

static void append_count(struct json_object *array, uint64_t count)
{
	json_object_array_add(array, json_object_new_uint64(count));
}

static struct json_object *append_object(struct json_object *array)
{
	struct json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

static void add_timeline(struct json_object *object, const struct page_timeline *timeline)
{
	struct json_object *cpus = json_add_array(object, "cpus");

	json_add_count(object, "start", timeline->start);
	json_add_count(object, "bucketTime", timeline->bucket_time);
	json_add_count(object, "bucketCount", timeline->bucket_count);
	for (size_t i = 0; i < timeline->cpu_count; i++) {
		const struct page_cpu *cpu = &timeline->cpus[i];
		struct json_object *row = append_object(cpus);
		struct json_object *samples = json_add_array(row, "samples");
		struct json_object *lost = json_add_array(row, "lost");

		json_object_object_add(row, "cpu", json_object_new_int(cpu->cpu));
		for (size_t bucket = 0; bucket < timeline->bucket_count; bucket++) {
			append_count(samples, cpu->samples[bucket]);
			append_count(lost, cpu->lost[bucket]);
		}
	}
}

/* One array for each field. A thread is listed once for each name that it had. */
static int add_samples(struct json_object *object, const struct page_event *event, bool weighs_time,
		       struct names *names)
{
	struct json_object *frame = json_add_array(object, "frame");
	struct json_object *bucket = json_add_array(object, "bucket");
	struct json_object *cpu = json_add_array(object, "cpu");
	struct json_object *thread = json_add_array(object, "thread");
	struct json_object *period = json_add_array(object, "period");
	struct json_object *wait_start = json_add_array(object, "waitStart");
	struct json_object *threads = json_add_array(object, "threads");
	struct rs_map places = { 0 };
	size_t i;

	json_add_count(object, "oneIn", UINT64_C(1) << event->halvings);
	for (i = 0; i < event->sample_count; i++) {
		const struct page_sample *sample = &event->samples[i];
		const uint64_t name = name_index(names, sample->comm);
		struct rs_map_entry *place =
			rs_map_insert(&places, name << 32 | (uint32_t)sample->tid);

		if (!place)
			break;
		if (!place->number) {
			struct json_object *listed = append_object(threads);

			json_object_object_add(listed, "tid", json_object_new_int(sample->tid));
			json_add_count(listed, "name", name);
			place->number = json_object_array_length(threads);
		}
		append_count(frame, sample->frame);
		append_count(bucket, sample->bucket);
		json_object_array_add(cpu, json_object_new_int(sample->cpu));
		append_count(thread, place->number - 1);
		append_count(period, sample->period);
		if (weighs_time)
			json_object_array_add(wait_start,
					      json_object_new_int64(sample->wait_start));
	}
	rs_map_deinit(&places);
	return i == event->sample_count ? 0 : -ENOMEM;
}

static void add_hottest(struct json_object *list, const struct page_event *event,
			struct names *names)
{
	for (size_t i = 0; i < event->hottest_count; i++) {
		struct json_object *row = append_object(list);

		json_add_count(row, "name", name_index(names, event->hottest[i].name));
		json_add_count(row, "binary", name_index(names, event->hottest[i].binary));
		json_add_count(row, "samples", event->hottest[i].samples);
		json_add_count(row, "weight", event->hottest[i].period);
	}
}

/* One array for each field. The page's root is node 0, so frame N is its node N + 1. */
static int add_event(struct json_object *object, const struct page_event *event, bool weighs_time,
		     struct names *names)
{
	struct json_object *parent = json_add_array(object, "parent");
	struct json_object *kind = json_add_array(object, "kind");
	struct json_object *name = json_add_array(object, "name");
	struct json_object *binary = json_add_array(object, "binary");
	struct json_object *samples = json_add_array(object, "samples");
	struct json_object *period = json_add_array(object, "period");

	json_add_text(object, "event", event->name);
	json_add_count(object, "lost", event->lost_samples);
	add_hottest(json_add_array(object, "hottest"), event, names);
	add_timeline(json_add_object(object, "timeline"), &event->timeline);
	for (size_t i = 0; i < event->frame_count; i++) {
		const struct page_frame *frame = &event->frames[i];
		const bool outermost = frame->parent == PAGE_NO_PARENT;

		if (!outermost && frame->parent >= i)
			return -EINVAL;
		append_count(parent, outermost ? 0 : frame->parent + 1);
		append_count(kind, frame->kind);
		append_count(name, name_index(names, frame->name));
		append_count(binary, name_index(names, frame->binary));
		append_count(samples, frame->self_samples);
		append_count(period, frame->self_period);
	}
	return add_samples(json_add_object(object, "listed"), event, weighs_time, names);
}

static int add_events(struct json_object *data, const struct page *page)
{
	struct json_object *events = json_add_array(data, "events");
	struct names names = { .list = json_add_array(data, "names") };
	int result = 0;

	for (size_t i = 0; !result && i < page->event_count; i++)
		result = add_event(append_object(events), &page->events[i], page->weighs_time,
				   &names);
	rs_map_deinit(&names.index_by_hash);
	return result;
}

static void add_summary(struct json_object *data, const struct page *page)
{
	struct json_object *facts = json_add_array(data, "facts");
	struct json_object *missing = json_add_array(data, "missing");

	json_add_text(data, "title", page->title);
	json_add_count(data, "lost", page->lost_samples);
	json_add_bool(data, "lossIsLowerBound", page->loss_is_lower_bound);
	json_add_bool(data, "lossIsEstimate", page->loss_is_estimate);
	json_add_bool(data, "filtersSamples", page->filters_samples);
	json_add_bool(data, "weighsTime", page->weighs_time);
	json_add_bool(data, "finished", page->finished);
	json_add_bool(data, "isDifference", page->is_difference);
	for (size_t i = 0; i < page->fact_count; i++) {
		struct json_object *fact = append_object(facts);

		json_add_text(fact, "label", page->facts[i].label);
		json_add_text(fact, "value", page->facts[i].value);
	}
	for (size_t i = 0; i < page->missing_count; i++) {
		struct json_object *binary = append_object(missing);

		json_add_text(binary, "path", page->missing[i].path);
		json_add_text(binary, "reason", page->missing[i].reason);
		json_add_count(binary, "samples", page->missing[i].samples);
	}
}

/* With no '<' left in it, no name can end the script element or open a comment inside it. */
static void put_json(FILE *out, const char *json)
{
	for (; *json; json++) {
		if (*json == '<')
			fputs("\\u003c", out);
		else
			putc(*json, out);
	}
}

/* Writes the template up to `mark`, and returns what follows it. */
static const char *put_until(FILE *out, const char *template, const char *mark)
{
	const char *at = strstr(template, mark);

	fwrite(template, 1, (size_t)(at - template), out);
	return at + strlen(mark);
}

static int put_page(FILE *out, const char *json)
{
	const char *const scripts[] = { page_common_js,   page_tree_js,      page_flame_js,
					page_timeline_js, page_selection_js, page_js };
	const char *rest = put_until(out, page_html, "/* STYLE */");

	fputs(page_css, out);
	rest = put_until(out, rest, "/* DATA */");
	put_json(out, json);
	rest = put_until(out, rest, "/* SCRIPT */");
	for (size_t i = 0; i < RS_COUNT(scripts); i++)
		fputs(scripts[i], out);
	fputs(rest, out);
	if (fflush(out) || ferror(out))
		return errno ? -errno : -EIO;
	return 0;
}

int page_write(const struct page *page, FILE *out)
{
	struct json_object *data = json_object_new_object();

	if (!data)
		return -ENOMEM;
	add_summary(data, page);

	int result = add_events(data, page);

	if (!result) {
		const char *json = json_object_to_json_string_ext(data, JSON_C_TO_STRING_PLAIN);

		result = json ? put_page(out, json) : -ENOMEM;
	}
	json_object_put(data);
	return result;
}
