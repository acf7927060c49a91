/* The clock, and the line that shows progress on a terminal. */
#include "support.h"

#include <time.h>
#include <unistd.h>

#define PROGRESS_INTERVAL_NS 100000000

static atomic_bool progress_is_shown;

int64_t now_ns(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

ge_text duration_text(double nanoseconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    int unit = 0;
    double amount = nanoseconds;
    for (; unit < 3 && amount >= 999.5; unit++) {
        amount /= 1000;
    }
    int decimals = unit == 0 || amount >= 100 ? 0 : amount >= 10 ? 1 : 2;
    ge_text result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, amount, units[unit]);
    return result;
}

void progress_show(progress *meter, size_t done) {
    if (!meter->unit) {
        return;
    }
    int64_t now = now_ns();
    if (!meter->start_ns) {
        meter->unit = isatty(STDERR_FILENO) ? meter->unit : NULL;
        meter->start_ns = meter->shown_ns = now;
    }
    bool was_erased = meter->shown_ns != meter->start_ns && !progress_is_shown;
    if ((now - meter->shown_ns < PROGRESS_INTERVAL_NS && !was_erased) || !done) {
        return;
    }
    meter->shown_ns = now;
    double rate = (double)done * 1e9 / (double)(now - meter->start_ns);
    flockfile(stderr);
    progress_erase();
    if (meter->total >= done) {
        long left = (long)((double)(meter->total - done) / rate + 0.5);
        fprintf(stderr, "%zu of %zu %s, %.1f a second, %ld:%02ld left", done, meter->total,
                meter->unit, rate, left / 60, left % 60);
    } else {
        fprintf(stderr, "%zu %s, %.1f a second", done, meter->unit, rate);
    }
    fflush(stderr);
    progress_is_shown = true;
    funlockfile(stderr);
}

/* Spaces rather than an escape sequence, so that it works on every terminal. */
void progress_erase(void) {
    if (atomic_exchange(&progress_is_shown, false)) {
        fprintf(stderr, "\r%64s\r", "");
        fflush(stderr);
    }
}
