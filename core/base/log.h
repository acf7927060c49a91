/* Warnings and notes, which go to the embedder's callback. */
#ifndef GE_CORE_BASE_LOG_H
#define GE_CORE_BASE_LOG_H

#include "error.h"

typedef struct ge_logger {
    void (*write)(void *user, ge_log_level level, const char *message);
    void *user;
} ge_logger;

void ge_log_with(const ge_logger *logger, ge_log_level level, const char *format,
                 va_list arguments);
GE_PRINTF(3, 4) void ge_log(const ge_logger *logger, ge_log_level level, const char *format, ...);

#endif
