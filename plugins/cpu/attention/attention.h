/* Attention over a batch of heads: softmax(scale Q K + masks) V, a few rows at a time, so that the
 * scores stay in the cache. The ops that use it differ only in how they view their operands. */
#ifndef CPU_ATTENTION_ATTENTION_H
#define CPU_ATTENTION_ATTENTION_H

#include "gemm/driver.h"
#include "graph/patterns.h"

/* Keys are columns. Where KEEP is 0 a score becomes `fill`; then ADDEND is added. */
enum { HEADS_QUERIES, HEADS_KEYS, HEADS_VALUES, HEADS_KEEP, HEADS_ADDEND, HEADS_OPERANDS };

/* Which rows of weights become zeros rather than NaNs. CPU_HIDDEN_ROWS is for ONNX's Attention,
 * where a hidden key and its value also count for nothing if they are not finite. */
typedef enum cpu_zeroed_rows { CPU_NO_ROWS, CPU_HIDDEN_ROWS, CPU_NAN_ROWS } cpu_zeroed_rows;

/* All views have one rank, and are matrices after any number of batch axes. The rows of the queries
 * and of the result are dense. */
typedef struct cpu_heads {
    cpu_view operands[HEADS_OPERANDS], result;
    float scale, fill; /* the scale is positive */
    cpu_zeroed_rows zeroed;
    bool is_causal; /* then query i sees only the keys up to i + past */
    int64_t past;
} cpu_heads;

ge_status cpu_heads_prepare(ge_call *call, const cpu_heads *heads, ge_setup *setup);
/* Writes the call's first output. A mask may be NULL. */
void cpu_heads_run(const ge_call *call, const ge_tensor *const operands[HEADS_OPERANDS]);

extern const ge_op cpu_attention_op;
extern const ge_phases cpu_attention_kernel;
cpu_rewriter cpu_convert_attention_mask, cpu_fuse_key_transpose, cpu_fuse_attention;

#endif
