/* Lets Ctrl-C cancel a session while the main thread runs it without the GIL. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>

static unsigned long main_thread;

bool find_main_thread(void) {
    PyObject *threading = PyImport_ImportModule("threading");
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = ident ? PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    return !PyErr_Occurred();
}

/* Python's handler only sets a flag, which nothing reads while a run lasts. So for that time ours
 * goes before it. The atomics are sequentially consistent: a handler that still saw the session is
 * counted before the main thread goes on. */
static struct sigaction python_handler;
static ge_session *_Atomic watched_session;
static atomic_int running_handlers;
static atomic_bool was_interrupted;

static void on_interrupt(int number) {
    running_handlers++;
    ge_session *session = watched_session;
    if (session) {
        was_interrupted = true;
        ge_session_cancel(session);
    }
    python_handler.sa_handler(number);
    running_handlers--;
}

bool watch_interrupts(ge_session *session) {
    if (PyThread_get_thread_ident() != main_thread ||
        sigaction(SIGINT, NULL, &python_handler) != 0 || (python_handler.sa_flags & SA_SIGINFO) ||
        python_handler.sa_handler == SIG_DFL || python_handler.sa_handler == SIG_IGN) {
        return false;
    }
    struct sigaction action = python_handler;
    action.sa_handler = on_interrupt;
    watched_session = session;
    return sigaction(SIGINT, &action, NULL) == 0;
}

bool unwatch_interrupts(void) {
    sigaction(SIGINT, &python_handler, NULL);
    watched_session = NULL;
    while (running_handlers) {
    }
    return atomic_exchange(&was_interrupted, false);
}
