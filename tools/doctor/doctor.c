/* ringspool doctor: what is allowed and available here, and how to get the rest. */
#include "tools/common/command.h"
#include "tools/common/json.h"
#include "tools/common/terminal.h"
#include "tools/doctor/checks.h"

#define TITLE_WIDTH 24

static bool can_record(const struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->list[i].essential && !findings->list[i].works)
			return false;
	return true;
}

static void print_table(const struct findings *findings)
{
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->list[i];

		printf("%-4s %-*s", finding->works ? "yes" : "no", TITLE_WIDTH, finding->title);
		terminal_put_text(stdout, finding->detail);
		putchar('\n');
		if (!finding->fix[0])
			continue;
		printf("%-4s %-*sfix: ", "", TITLE_WIDTH, "");
		terminal_put_text(stdout, finding->fix);
		putchar('\n');
	}
	puts(can_record(findings) ? "\nringspool can record here."
				  : "\nringspool cannot record here.");
}

static void print_json(const struct findings *findings)
{
	struct json_object *root = json_object_new_object();

	json_add_bool(root, "can_record", can_record(findings));
	struct json_object *checks = json_add_object(root, "checks");

	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *finding = &findings->list[i];
		struct json_object *check = json_add_object(checks, finding->key);

		json_add_bool(check, "works", finding->works);
		json_add_text(check, "detail", finding->detail);
		json_add_text(check, "fix", finding->fix[0] ? finding->fix : NULL);
	}
	puts(json_render(root));
	json_object_put(root);
}

static int take_option(void *json, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	(void)option;
	(void)value;
	(void)error;
	*(bool *)json = true;
	return 0;
}

extern const struct command doctor_command;

static int run(int argc, char **argv)
{
	struct ringspool_error error;
	struct findings findings;
	bool json = false;
	int first = command_parse(&doctor_command, argc, argv, take_option, &json, &error);

	if (first >= 0 && argc - first > 1)
		first = rs_refuse(&error, "doctor examines one folder. Leave out '%.200s'.",
				  argv[first + 1]);
	if (first < 0)
		return command_fail(&error);
	doctor_examine(&findings, first < argc ? argv[first] : ".");
	if (json)
		print_json(&findings);
	else
		print_table(&findings);
	return can_record(&findings) ? EXIT_OK : EXIT_FAILED;
}

static const struct command_option options[] = {
	{ .name = "json", .help = "print one JSON object" },
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "Try what is allowed and available here, and say how to get the rest",
	.operands = "[DIR]",
	.example = "ringspool doctor /var/tmp",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run,
};
