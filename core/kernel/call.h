/* The host functions that shape rules and kernels call. plugin.h documents them. */
#ifndef GE_CORE_KERNEL_CALL_H
#define GE_CORE_KERNEL_CALL_H

#include "kernel.h"

ge_status ge_host_call_fail(const ge_call *call, const char *format, va_list arguments);
void *ge_host_call_allocate(ge_call *call, size_t bytes);
void ge_host_call_release_input(ge_call *call, int32_t input);
void ge_host_call_alias(ge_call *call, ge_alias kind, int32_t input, int32_t output, size_t offset);
ge_status ge_host_call_allocate_output(ge_call *call, int32_t output, int32_t rank,
                                       const int64_t *shape);
char *ge_host_call_allocate_text(const ge_call *call, size_t bytes);
uint64_t ge_host_call_seed(const ge_call *call);
bool ge_host_call_cancelled(const ge_call *call);
void ge_host_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context);

#endif
