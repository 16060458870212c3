#include "tools/common/json.h"

#include "tools/common/command.h"
#include "tools/common/terminal.h"
#include "tools/common/text.h"

#include <math.h>
#include <stdio.h>

/* json-c takes NULL for null, so a failed allocation would otherwise pass for a value. */
static void need_memory(bool allocated)
{
	if (allocated)
		return;
	terminal_error("out of memory");
	exit(EXIT_FAILED);
}

static struct json_object *add(struct json_object *object, const char *key,
			       struct json_object *value)
{
	need_memory(object && value && !json_object_object_add(object, key, value));
	return value;
}

void json_add_null(struct json_object *object, const char *key)
{
	need_memory(object && !json_object_object_add(object, key, NULL));
}

struct json_object *json_text(const char *text)
{
	RS_AUTO_BUFFER struct rs_buffer valid = { 0 };

	if (!text)
		return NULL;
	text_put_escaped(&valid, text, TEXT_UTF8);
	struct json_object *string =
		valid.failed ? NULL : json_object_new_string((const char *)valid.data);

	need_memory(string);
	return string;
}

void json_add_text(struct json_object *object, const char *key, const char *text)
{
	if (text)
		add(object, key, json_text(text));
	else
		json_add_null(object, key);
}

void json_add_count(struct json_object *object, const char *key, uint64_t value)
{
	add(object, key, json_object_new_uint64(value));
}

void json_add_real(struct json_object *object, const char *key, double value)
{
	char text[32];

	if (!isfinite(value)) {
		json_add_null(object, key);
		return;
	}
	snprintf(text, sizeof(text), "%.15g", value);
	add(object, key, json_object_new_double_s(value, text));
}

void json_add_bool(struct json_object *object, const char *key, bool value)
{
	add(object, key, json_object_new_boolean(value));
}

struct json_object *json_add_object(struct json_object *object, const char *key)
{
	return add(object, key, json_object_new_object());
}

struct json_object *json_add_array(struct json_object *object, const char *key)
{
	return add(object, key, json_object_new_array());
}

const char *json_render(struct json_object *object)
{
	const char *text = json_object_to_json_string_ext(
		object,
		JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);

	need_memory(text);
	return text;
}
