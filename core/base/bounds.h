/* The limits that every reader and pass enforces. docs/limits.md states them for users. */
#ifndef GE_CORE_BASE_BOUNDS_H
#define GE_CORE_BASE_BOUNDS_H

#include <stdint.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "weights are mapped as they lie in files, which needs a little-endian CPU"
#endif

#define GE_MAX_ELEMENTS (INT64_C(1) << 40) /* in a tensor, not counting dimensions of 0 */
#define GE_MAX_NODES 4000000               /* in a model as read, and in one compiled graph */
#define GE_MAX_INLINED_NODES 1000000       /* past this, calls stay calls */
#define GE_MAX_COPIED_NODES 16000000       /* in all specialisations of the subgraphs */
#define GE_MAX_GRAPHS 100000               /* subgraphs, and their specialisations */
#define GE_MAX_OPERANDS 1000000            /* of one node */
#define GE_MAX_TEXT_BYTES (256 << 20)      /* of a graph file, or of a safetensors header */
#define GE_MAX_PIPED_BYTES (1 << 30)  /* a pipe has no size to check first, and may never end */
#define GE_MAX_TEXT_NESTING 64        /* lists and mappings */
#define GE_MAX_ALIAS_BYTES (64 << 20) /* what all aliases of a file stand for */
#define GE_MAX_EXPRESSION_NESTING 64
#define GE_MAX_IMPORT_DEPTH 32
#define GE_MAX_GRAPH_NESTING 100 /* subgraphs that call one another, without recursion */
#define GE_MAX_CALL_DEPTH 1000000
#define GE_MAX_STATES 10000 /* of a model, with a copy for each call */
#define GE_MAX_SAMPLE_RATE 10000000
#define GE_DEFAULT_OPSET 21

#endif
