/* The handler of the signals that ask the command to stop. */
#include "support.h"

#include <signal.h>
#include <unistd.h>

/* All sequentially consistent: a handler that still saw a hook is counted before its removal. */
static interrupt_hook *_Atomic hooks;
static atomic_int running_handlers;
static atomic_int received;

void interrupt_stop(int number) {
    running_handlers++;
    /* Ctrl-C ends the reader of a pipe too, and is then the reason that counts. */
    int none = 0;
    if (!atomic_compare_exchange_strong(&received, &none, number) && number != SIGPIPE) {
        received = number;
    }
    for (const interrupt_hook *hook = hooks; hook; hook = hook->next) {
        hook->cancel(hook->target);
    }
    running_handlers--;
}

bool interrupt_defer(bool defers) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    static bool is_deferred;
    bool was_deferred = is_deferred;
    is_deferred = defers;
    /* A second signal ends the process, in case a plugin does not stop. */
    struct sigaction action = {.sa_handler = defers ? interrupt_stop : SIG_DFL,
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

bool interrupt_watch(interrupt_hook *hook, void (*cancel)(void *), void *target, ge_error *error) {
    hook->cancel = cancel;
    hook->target = target;
    hook->next = hooks;
    hooks = hook;
    interrupt_defer(true);
    return !received || fail(error, "cancelled");
}

void interrupt_unwatch(interrupt_hook *hook) {
    for (interrupt_hook *_Atomic *link = &hooks; *link; link = &(*link)->next) {
        if (*link == hook) {
            *link = hook->next;
            break;
        }
    }
    while (running_handlers) {
        usleep(100);
    }
}

int interrupt_signal(void) {
    return received;
}

void interrupt_finish(void) {
    interrupt_defer(false);
    if (received) {
        signal(received, SIG_DFL);
        raise(received);
    }
}
