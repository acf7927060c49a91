/* Sessions from Python: runs, state and the frames of a stream, with the GIL released.
 *
 * Python keeps a stream's frames in a list until their results are taken. So the ge_stream can be
 * discarded whenever something else needs the session, and the next take pushes them again.
 * `run` and `take` give None, to be called again, after a Ctrl-C whose handler raised nothing. */
#include "native.h"

static const char session_tag[] = "gengine.session";

typedef struct native_session {
    ge_session *session;
    const ge_model *model;
    PyObject *model_capsule; /* must outlive the session */
    ge_tensor *tensors;      /* one for each input */
    const ge_tensor **inputs;
    bool is_busy;         /* in a call that released the GIL */
    bool was_interrupted; /* a cancellation that came too late for one call ends the next */

    PyObject *listener;  /* borrowed, during a run */
    PyObject *raised[3]; /* what that has raised: type, value and traceback */

    ge_stream *stream;
    PyObject *frames;  /* the list that the stream borrows from */
    Py_ssize_t pushed; /* how many of those it has */
} native_session;

/* Python's lock keeps other threads out, but not a signal handler or a log handler. */
static native_session *session_of(PyObject *capsule) {
    native_session *self = PyCapsule_GetPointer(capsule, session_tag);
    if (self && (self->is_busy || !self->session)) {
        raise_error(&(ge_error){GE_INVALID, "the session is in the middle of a run"});
        return NULL;
    }
    return self;
}

static PyThreadState *release_gil(native_session *self) {
    self->is_busy = true;
    return PyEval_SaveThread();
}

static void restore_gil(native_session *self, PyThreadState *thread) {
    PyEval_RestoreThread(thread);
    self->is_busy = false;
}

/* Leaves the state as it was after the last frame that was taken. */
static void discard_stream(native_session *self) {
    if (self->stream) {
        PyThreadState *thread = release_gil(self); /* a worker may be waiting for it, to log */
        ge_stream_destroy(self->stream);
        restore_gil(self, thread);
    }
    self->stream = NULL;
    self->pushed = 0;
    Py_CLEAR(self->frames);
}

static void destroy_session(PyObject *capsule) {
    native_session *self = PyCapsule_GetPointer(capsule, session_tag);
    discard_stream(self);
    ge_session_destroy(self->session);
    Py_XDECREF(self->model_capsule);
    PyMem_Free(self->tensors);
    PyMem_Free((void *)self->inputs);
    PyMem_Free(self);
}

static PyObject *create_session(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *model_capsule = NULL;
    double timeout = 0;
    unsigned long long seed = 0;
    if (!PyArg_ParseTuple(arguments, "OdK", &model_capsule, &timeout, &seed) ||
        !model_of(model_capsule)) {
        return NULL;
    }
    native_session *self = PyMem_Calloc(1, sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(self, session_tag, destroy_session) : NULL;
    if (!capsule) {
        PyMem_Free(self);
        return PyErr_NoMemory();
    }
    ge_model *model = model_of(model_capsule)->model;
    self->model = model;
    self->model_capsule = Py_NewRef(model_capsule);
    self->tensors = PyMem_Calloc(ge_model_input_count(model), sizeof *self->tensors);
    self->inputs = PyMem_Calloc(ge_model_input_count(model), sizeof(const ge_tensor *));
    ge_error error = {GE_NO_MEMORY, "out of memory"};
    if (!self->tensors || !self->inputs || ge_session_create(model, &self->session, &error)) {
        Py_DECREF(capsule);
        return raise_error(&error);
    }
    ge_session_set_timeout(self->session, timeout);
    ge_session_set_seed(self->session, seed);
    return capsule;
}

/* In a child process, the threads that were using a session are gone, so it is not even freed. */
static PyObject *abandon_if_used(PyObject *module, PyObject *capsule) {
    (void)module;
    native_session *self = PyCapsule_GetPointer(capsule, session_tag);
    if (!self) {
        return NULL;
    }
    if (self->is_busy || self->stream) {
        self->session = NULL;
        self->stream = NULL;
        self->model_capsule = NULL;
    }
    return PyBool_FromLong(!self->session);
}

/* ---- Runs and frames ---- */

/* The arrays have the inputs' types already. None leaves an input to its default. */
static bool borrow_inputs(native_session *self, PyObject *arrays) {
    for (size_t i = 0; i < ge_model_input_count(self->model); i++) {
        PyObject *array = PyList_GetItem(arrays, (Py_ssize_t)i);
        const ge_port *port = ge_model_input(self->model, i);
        self->inputs[i] = array == Py_None ? NULL : &self->tensors[i];
        if (!array || (self->inputs[i] &&
                       !borrow_array(array, port->tensor.type, port->name, &self->tensors[i]))) {
            return false;
        }
    }
    return true;
}

/* Those of a frame, or with NULL those of the last run. */
static PyObject *copy_outputs(const native_session *self, const ge_frame *frame) {
    Py_ssize_t count = (Py_ssize_t)ge_model_output_count(self->model);
    PyObject *outputs = PyList_New(count);
    for (Py_ssize_t i = 0; outputs && i < count; i++) {
        PyObject *array =
            copy_tensor(frame ? &frame->outputs[i] : ge_session_output(self->session, i));
        if (!array || PyList_SetItem(outputs, i, array) < 0) {
            Py_CLEAR(outputs);
        }
    }
    return outputs;
}

/* Takes a frame if there is a stream, and otherwise runs. */
static ge_status compute(native_session *self, const ge_frame **frame, ge_error *error) {
    bool is_watched = watch_interrupts(self->session);
    PyThreadState *thread = release_gil(self);
    ge_status status = self->stream ? ge_stream_take(self->stream, frame, error)
                                    : ge_session_run(self->session, error);
    restore_gil(self, thread);
    self->was_interrupted |= is_watched && unwatch_interrupts();
    return status;
}

static PyObject *report_failure(native_session *self, const ge_error *error) {
    if (error->status != GE_CANCELLED || !self->was_interrupted) {
        return raise_error(error);
    }
    self->was_interrupted = false;
    return PyErr_CheckSignals() < 0 ? NULL : Py_NewRef(Py_None);
}

/* An exception cancels the run, and is raised in its place. */
static void call_listener(void *user, const char *name, const ge_tensor *value) {
    native_session *self = user;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!self->raised[0]) {
        PyObject *array = copy_tensor(value);
        Py_XDECREF(array ? PyObject_CallFunction(self->listener, "sN", name, array) : NULL);
    }
    if (PyErr_Occurred() && !self->raised[0]) {
        PyErr_Fetch(&self->raised[0], &self->raised[1], &self->raised[2]);
        ge_session_cancel(self->session);
    }
    PyErr_Clear();
    PyGILState_Release(state);
}

static ge_status run_with_listener(native_session *self, PyObject *listener, ge_error *error) {
    self->listener = listener;
    ge_session_listen(self->session, listener == Py_None ? NULL : call_listener, self);
    ge_status status = compute(self, NULL, error);
    ge_session_listen(self->session, NULL, NULL);
    if (self->raised[0]) {
        PyErr_Restore(self->raised[0], self->raised[1], self->raised[2]);
        self->raised[0] = NULL;
        self->was_interrupted = false;
    }
    return status;
}

static PyObject *run(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *arrays = NULL;
    PyObject *listener = NULL;
    native_session *self = PyArg_ParseTuple(arguments, "OOO", &capsule, &arrays, &listener)
                               ? session_of(capsule)
                               : NULL;
    if (!self || !borrow_inputs(self, arrays)) {
        return NULL;
    }
    discard_stream(self);
    ge_error error;
    ge_status status = GE_OK;
    for (size_t i = 0; status == GE_OK && i < ge_model_input_count(self->model); i++) {
        status = ge_session_set_input(self->session, i, self->inputs[i], &error);
    }
    status = status == GE_OK ? run_with_listener(self, listener, &error) : status;
    if (PyErr_Occurred()) {
        return NULL;
    }
    return status == GE_OK ? copy_outputs(self, NULL) : report_failure(self, &error);
}

static ge_status open_stream(native_session *self, PyObject *frames, ge_error *error) {
    discard_stream(self);
    /* Or a frame that leaves an input out would read the array of an earlier run. */
    for (size_t i = 0; i < ge_model_input_count(self->model); i++) {
        ge_session_set_input(self->session, i, NULL, NULL);
    }
    self->frames = Py_NewRef(frames);
    ge_stream_options options = {.size = sizeof options, .flags = GE_STREAM_BORROW};
    return ge_stream_create(self->session, &options, &self->stream, error);
}

/* Stops at a frame that does not fit, whose error counts only once it is the first. */
static void push_frames(native_session *self, ge_error *error) {
    while (self->pushed < PyList_Size(self->frames) && ge_stream_room(self->stream) > 0 &&
           borrow_inputs(self, PyList_GetItem(self->frames, self->pushed)) &&
           ge_stream_push(self->stream, self->inputs, error) == GE_OK) {
        self->pushed++;
    }
    if (self->pushed > 0) {
        PyErr_Clear();
    }
}

/* Gives the outputs of the first of the frames, and removes it. Between calls the list may only
 * grow at its end. */
static PyObject *take(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *frames = NULL;
    if (!PyArg_ParseTuple(arguments, "OO!", &capsule, &PyList_Type, &frames) ||
        !session_of(capsule) || !PyList_GetItem(frames, 0)) {
        return NULL;
    }
    native_session *self = session_of(capsule);
    ge_error error;
    if (self->frames == frames || open_stream(self, frames, &error) == GE_OK) {
        push_frames(self, &error);
    }
    const ge_frame *frame = NULL;
    if (self->pushed == 0 || compute(self, &frame, &error) != GE_OK) {
        discard_stream(self);
        return PyErr_Occurred() ? NULL : report_failure(self, &error);
    }
    PyObject *outputs = copy_outputs(self, frame);
    self->pushed--;
    if (!outputs || PySequence_DelItem(frames, 0) < 0) {
        discard_stream(self);
        Py_CLEAR(outputs);
    }
    return outputs;
}

/* Stops work on these frames, unless something else has had the session since. */
static PyObject *leave(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    PyObject *frames = NULL;
    native_session *self = PyArg_ParseTuple(arguments, "OO", &capsule, &frames)
                               ? PyCapsule_GetPointer(capsule, session_tag)
                               : NULL;
    if (self && self->frames == frames && !self->is_busy) {
        discard_stream(self);
    }
    return self ? Py_NewRef(Py_None) : NULL;
}

/* ---- State ---- */

static PyObject *reset(PyObject *module, PyObject *capsule) {
    (void)module;
    native_session *self = session_of(capsule);
    if (!self) {
        return NULL;
    }
    discard_stream(self);
    ge_session_reset(self->session);
    return Py_NewRef(Py_None);
}

/* The session of the arguments (session, index, [value]), which must name a state. */
static native_session *parse_state(PyObject *arguments, const char *format, Py_ssize_t *index,
                                   PyObject **value) {
    PyObject *capsule = NULL;
    native_session *self =
        PyArg_ParseTuple(arguments, format, &capsule, index, value) ? session_of(capsule) : NULL;
    if (self && !ge_model_state(self->model, *index)) {
        PyErr_SetNone(PyExc_IndexError);
        return NULL;
    }
    return self;
}

static PyObject *get_state(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_ssize_t index = 0;
    native_session *self = parse_state(arguments, "On", &index, NULL);
    return self ? copy_tensor(ge_session_state(self->session, index)) : NULL;
}

static PyObject *set_state(PyObject *module, PyObject *arguments) {
    (void)module;
    Py_ssize_t index = 0;
    PyObject *array = NULL;
    native_session *self = parse_state(arguments, "OnO", &index, &array);
    ge_tensor tensor;
    const ge_port *port = self ? ge_model_state(self->model, index) : NULL;
    if (!port || !borrow_array(array, port->tensor.type, port->name, &tensor)) {
        return NULL;
    }
    discard_stream(self);
    ge_error error;
    return ge_session_set_state(self->session, index, &tensor, &error) == GE_OK
               ? Py_NewRef(Py_None)
               : raise_error(&error);
}

PyMethodDef session_functions[] = {
    {"create_session", create_session, METH_VARARGS, NULL},
    {"abandon_if_used", abandon_if_used, METH_O, NULL},
    {"run", run, METH_VARARGS, NULL},
    {"take", take, METH_VARARGS, NULL},
    {"leave", leave, METH_VARARGS, NULL},
    {"reset", reset, METH_O, NULL},
    {"get_state", get_state, METH_VARARGS, NULL},
    {"set_state", set_state, METH_VARARGS, NULL},
    {0},
};
