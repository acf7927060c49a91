/* Scaled dot-product attention (SDPA) over a batch of heads: softmax(scale Q K + masks) V, a few
 * rows at a time, so that the scores stay in the cache. cpu.Attention (fused.c) and ONNX's
 * Attention (onnx.c) differ only in how they view their operands. */
#ifndef CPU_ATTENTION_ATTENTION_H
#define CPU_ATTENTION_ATTENTION_H

#include "gemm/driver.h"
#include "graph/patterns.h"

/* K is transposed: each key is a column. Where KEEP is 0 a score becomes `fill`; then ADDEND is
 * added. */
enum { SDPA_QUERIES, SDPA_KEYS, SDPA_VALUES, SDPA_KEEP, SDPA_ADDEND, SDPA_OPERANDS };

/* Which rows of weights become zeros rather than NaNs. CPU_MASKED_ROWS is for ONNX's Attention,
 * where a masked key and its value also count for nothing if they are not finite. */
typedef enum cpu_zeroed_rows { CPU_NO_ROWS, CPU_MASKED_ROWS, CPU_NAN_ROWS } cpu_zeroed_rows;

/* All views have one rank, and are matrices after any number of batch axes. The rows of the queries
 * and of the result are dense. */
typedef struct cpu_sdpa {
    cpu_view operands[SDPA_OPERANDS], result;
    float scale, fill; /* the scale is positive */
    float cap;         /* unless it is 0, a scaled score s becomes cap tanh(s / cap) */
    cpu_zeroed_rows zeroed;
    /* With a window, query i sees only the keys from i + past - left to i + past + right. */
    bool has_window;
    int64_t past, left, right;
} cpu_sdpa;

ge_status cpu_sdpa_prepare(ge_call *call, const cpu_sdpa *sdpa, ge_setup *setup);
/* Writes the call's first output. A mask may be NULL. So may `lengths`, which has the number of
 * keys that count for each item of the first axis. The queries are then the last of those. */
void cpu_sdpa_run(const ge_call *call, const ge_tensor *const operands[SDPA_OPERANDS],
                  const int64_t *lengths);

extern const ge_op cpu_attention_op;
extern const ge_phases cpu_attention_kernel, cpu_rotary_kernel;
cpu_rewriter cpu_convert_attention_mask, cpu_fuse_key_transpose, cpu_unfold_heads,
    cpu_fuse_attention, cpu_grow_cache_in_place, cpu_lower_cached_attention;

#endif
