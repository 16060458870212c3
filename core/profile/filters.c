#include "core/profile/filters.h"

bool rs_function_is_called(const struct rs_function *function, const char *name)
{
	return function->name && rs_starts_with(function->name, name) &&
	       strchr("(@", function->name[strlen(name)]);
}

static bool has_id(const struct rs_buffer *ids, int32_t id)
{
	for (size_t i = 0; i < ids->size / sizeof(pid_t); i++)
		if (((const pid_t *)ids->data)[i] == id)
			return true;
	return !ids->size;
}

/* With `function`, its name is meant. */
static bool has_word(const struct rs_buffer *words, const char *text,
		     const struct rs_function *function)
{
	for (size_t at = 0; at < words->size; at += strlen((const char *)words->data + at) + 1)
		if (function ? rs_function_is_called(function, (const char *)words->data + at)
			     : !strcmp((const char *)words->data + at, text))
			return true;
	return !words->size;
}

bool rs_filters_match(const struct rs_filters *filters, const struct rs_history *history,
		      const struct rs_task_state *task, const struct rs_function *leaf)
{
	return has_id(&filters->pids, task->pid) && has_id(&filters->tids, task->tid) &&
	       (has_word(&filters->dsos, leaf->binary->name, NULL) ||
		has_word(&filters->dsos, leaf->binary->path, NULL)) &&
	       has_word(&filters->symbols, "", leaf) &&
	       (!filters->comms.size ||
		has_word(&filters->comms, rs_history_comm_text(history, task->comm).text, NULL));
}
