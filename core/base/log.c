/* Formats messages for the log. */
#include "log.h"

void ge_log(const ge_logger *logger, ge_log_level level, const char *format, ...) {
    if (logger->write) {
        ge_error line;
        va_list arguments;
        va_start(arguments, format);
        ge_error_format(&line, GE_OK, NULL, format, arguments);
        va_end(arguments);
        logger->write(logger->user, level, line.message);
    }
}
