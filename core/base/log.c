/* Formats messages for the log. */
#include "log.h"

void ge_log_with(const ge_logger *logger, ge_log_level level, const char *format,
                 va_list arguments) {
    if (logger->write) {
        ge_error line;
        ge_error_format(&line, GE_OK, NULL, format, arguments);
        logger->write(logger->user, level, line.message);
    }
}

void ge_log(const ge_logger *logger, ge_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    ge_log_with(logger, level, format, arguments);
    va_end(arguments);
}
