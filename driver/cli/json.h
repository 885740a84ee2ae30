// Builds the one JSON object that --json prints.
#pragma once

#include "core/base/text.h"

#include <stdint.h>

enum { JSON_MAX_DEPTH = 8 };

// It starts as {.text.arena = arena}, inside the outermost object. Inside an array, keys are NULL.
typedef struct {
    Text text;
    char closers[JSON_MAX_DEPTH];
    int depth;
    bool has_item; // in the innermost open object or array
} Json;

void json_open_object(Json *json, const char *key);
void json_open_array(Json *json, const char *key);
void json_close(Json *json);

void json_string(Json *json, const char *key, const char *value); // null if NULL
void json_number(Json *json, const char *key, double value);      // null unless finite
void json_integer(Json *json, const char *key, int64_t value);
void json_bool(Json *json, const char *key, bool value);
void json_strings(Json *json, const char *key, const char *const *values, int count);
void json_integers(Json *json, const char *key, const int64_t *values, int count);
