/* The handler of the signals that ask the command to stop. */
#include "support.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define MAX_SESSIONS 1024

/* All sequentially consistent: a handler that still saw a session is counted before its close. */
static ge_session *_Atomic sessions[MAX_SESSIONS];
static atomic_int running_handlers;
static atomic_int received;

static void on_signal(int number) {
    running_handlers++;
    received = number;
    for (size_t i = 0; i < MAX_SESSIONS; i++) {
        ge_session *session = sessions[i];
        if (session) {
            ge_session_cancel(session);
        }
    }
    running_handlers--;
}

bool interrupt_defer(bool defers) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    static bool is_deferred;
    bool was_deferred = is_deferred;
    is_deferred = defers;
    /* A second signal ends the process, in case a plugin does not stop. */
    struct sigaction action = {.sa_handler = defers ? on_signal : SIG_DFL,
                               .sa_flags = SA_RESETHAND};
    for (size_t i = 0; defers != was_deferred && i < GE_COUNT_OF(numbers); i++) {
        /* What nohup or a shell's background job ignores stays ignored. */
        struct sigaction inherited;
        if (sigaction(numbers[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN) {
            sigaction(numbers[i], &action, NULL);
        }
    }
    return was_deferred;
}

static bool replace_session(ge_session *old_session, ge_session *new_session) {
    for (size_t i = 0; i < MAX_SESSIONS; i++) {
        if (sessions[i] == old_session) {
            sessions[i] = new_session;
            return true;
        }
    }
    return false;
}

bool interrupt_watch(ge_session *session, ge_error *error) {
    if (!replace_session(NULL, session)) {
        return fail(error, "more than %d runs at once; pass fewer --threads", MAX_SESSIONS);
    }
    interrupt_defer(true);
    return !received || fail(error, "cancelled");
}

void interrupt_unwatch(ge_session *session) {
    replace_session(session, NULL);
    while (running_handlers) {
        usleep(100);
    }
}

bool was_interrupted(void) {
    return received;
}

void interrupt_finish(void) {
    interrupt_defer(false);
    if (received) {
        raise(received);
    }
}
