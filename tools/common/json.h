/* Shorthands for building json-c objects. They exit when memory runs out. */
#ifndef RS_TOOLS_COMMON_JSON_H
#define RS_TOOLS_COMMON_JSON_H

#include "core/base/common.h"

#include <json-c/json.h>

/* A string in which bytes that are not UTF-8 are spelled \xNN; null for NULL. */
struct json_object *json_text(const char *text);

void json_add_text(struct json_object *object, const char *key, const char *text);
void json_add_count(struct json_object *object, const char *key, uint64_t value);
/* Infinity and NaN become null. */
void json_add_real(struct json_object *object, const char *key, double value);
void json_add_null(struct json_object *object, const char *key);
void json_add_bool(struct json_object *object, const char *key, bool value);
/* Both return the new member. */
struct json_object *json_add_object(struct json_object *object, const char *key);
struct json_object *json_add_array(struct json_object *object, const char *key);

/* Indented text, which `object` owns. */
const char *json_render(struct json_object *object);

#endif
