/* One run from Python: borrows the inputs' memory, releases the GIL, and lets Ctrl-C through. */
#include "native.h"

#include <signal.h>
#include <stdatomic.h>
#include <string.h>

static PyObject *new_array; /* numpy.empty */
static unsigned long main_thread;

bool prepare_runs(void) {
    PyObject *numpy = PyImport_ImportModule("numpy");
    new_array = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    PyObject *threading = new_array ? PyImport_ImportModule("threading") : NULL;
    PyObject *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    PyObject *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    main_thread = ident ? PyLong_AsUnsignedLong(ident) : 0;
    Py_XDECREF(ident);
    Py_XDECREF(thread);
    Py_XDECREF(threading);
    Py_XDECREF(numpy);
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

static bool watch(ge_session *session) {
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

/* Returns whether the session was cancelled. */
static bool unwatch(void) {
    sigaction(SIGINT, &python_handler, NULL);
    watched_session = NULL;
    while (running_handlers) {
    }
    return atomic_exchange(&was_interrupted, false);
}

/* The arrays have the inputs' types already. None leaves an input to its default. */
static bool borrow_inputs(const ge_model *model, PyObject *arrays, Py_buffer *views) {
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        PyObject *array = PyList_GetItem(arrays, (Py_ssize_t)i);
        if (!array || (array != Py_None && PyObject_GetBuffer(array, &views[i], PyBUF_ND) < 0)) {
            return false;
        }
        const ge_port *port = ge_model_input(model, i);
        if (views[i].obj && (views[i].ndim > GE_MAX_RANK ||
                             (size_t)views[i].itemsize != ge_type_size(port->tensor.type))) {
            PyErr_Format(PyExc_ValueError, "input '%s' must be %s, with at most %d dimensions",
                         port->name, ge_type_name(port->tensor.type), GE_MAX_RANK);
            return false;
        }
    }
    return true;
}

static ge_status bind_and_run(const ge_model *model, ge_session *session, const Py_buffer *views,
                              ge_error *error) {
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        ge_tensor tensor = {
            views[i].buf, ge_model_input(model, i)->tensor.type, views[i].ndim, {0}};
        for (int32_t axis = 0; axis < tensor.rank; axis++) {
            tensor.shape[axis] = views[i].shape[axis];
        }
        ge_status status = ge_session_set_input(session, i, views[i].obj ? &tensor : NULL, error);
        if (status != GE_OK) {
            return status;
        }
    }
    return ge_session_run(session, error);
}

static PyObject *copy_output(const ge_tensor *tensor, PyObject *dtype) {
    PyObject *shape = dtype ? shape_tuple(tensor) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(new_array, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    if (view.len > 0) {
        memcpy(view.buf, tensor->data, (size_t)view.len);
    }
    PyBuffer_Release(&view);
    return array;
}

static PyObject *copy_outputs(const ge_model *model, const ge_session *session, PyObject *dtypes) {
    Py_ssize_t count = (Py_ssize_t)ge_model_output_count(model);
    PyObject *outputs = PyList_New(count);
    for (Py_ssize_t i = 0; outputs && i < count; i++) {
        PyObject *array = copy_output(ge_session_output(session, i), PyTuple_GetItem(dtypes, i));
        if (!array || PyList_SetItem(outputs, i, array) < 0) {
            Py_CLEAR(outputs);
        }
    }
    return outputs;
}

/* Gives None if Ctrl-C came and its Python handler raised nothing. */
static PyObject *run_in_session(native_model *self, const Py_buffer *views, PyObject *dtypes,
                                double timeout) {
    ge_error error;
    ge_session *session = self->idle_count > 0 ? self->idle[--self->idle_count] : NULL;
    if (!session && ge_session_create(self->model, &session, &error) != GE_OK) {
        return raise_error(&error);
    }
    ge_session_set_timeout(session, timeout);
    bool is_watched = watch(session);
    PyThreadState *thread = PyEval_SaveThread();
    ge_status status = bind_and_run(self->model, session, views, &error);
    PyEval_RestoreThread(thread);
    bool is_cancelled = is_watched && unwatch();
    PyObject *outputs = NULL;
    if (is_cancelled) {
        outputs = PyErr_CheckSignals() < 0 ? NULL : Py_NewRef(Py_None);
    } else {
        outputs =
            status == GE_OK ? copy_outputs(self->model, session, dtypes) : raise_error(&error);
    }
    /* A cancellation that came too late for this run would end the session's next one. */
    if (is_cancelled || self->idle_count == MAX_IDLE_SESSIONS) {
        ge_session_destroy(session);
    } else {
        self->idle[self->idle_count++] = session;
    }
    return outputs;
}

PyObject *run_model(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *arrays = NULL;
    PyObject *dtypes = NULL;
    double timeout = 0;
    if (!PyArg_ParseTuple(arguments, "OOOd", &capsule, &arrays, &dtypes, &timeout) ||
        !model_of(capsule)) {
        return NULL;
    }
    native_model *self = model_of(capsule);
    size_t count = ge_model_input_count(self->model);
    Py_buffer *views = PyMem_Calloc(count, sizeof *views);
    if (!views) {
        return PyErr_NoMemory();
    }
    PyObject *outputs = borrow_inputs(self->model, arrays, views)
                            ? run_in_session(self, views, dtypes, timeout)
                            : NULL;
    for (size_t i = 0; i < count; i++) {
        PyBuffer_Release(&views[i]);
    }
    PyMem_Free(views);
    return outputs;
}
