/* Text as a stream of libyaml's events. */
#ifndef GE_CORE_FORMATS_TREE_YAML_SOURCE_H
#define GE_CORE_FORMATS_TREE_YAML_SOURCE_H

#include "tree.h"

#include <yaml.h>

/* The caller sets the first four fields, and zeroes the rest. */
typedef struct ge_yaml_source {
    ge_module *module;
    const unsigned char *bytes;
    size_t size;
    bool has_positions;

    yaml_encoding_t encoding;
    bool is_json;
    size_t offset;      /* of the next byte for libyaml */
    size_t blank_end;   /* tabs of the current line before this offset become spaces */
    int32_t directives; /* the lines so far that start with "%T" */
    yaml_parser_t yaml;
} ge_yaml_source;

/* After a success, end with yaml_parser_delete. */
ge_status ge_yaml_open(ge_yaml_source *source);
/* After a success, the caller deletes the event. */
ge_status ge_yaml_next(ge_yaml_source *source, yaml_event_t *event);
/* An empty item at the mark. */
ge_tree ge_yaml_position(const ge_yaml_source *source, yaml_mark_t mark);

#endif
