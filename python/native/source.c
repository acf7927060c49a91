/* Files for one input of a model: read whole, or as a source that cuts them into frames. */
#include "native.h"

static const char source_tag[] = "gengine.source";

/* The capsule's context is the model, which has the port and keeps the engine. */
static void destroy_source(PyObject *capsule) {
    ge_source_destroy(PyCapsule_GetPointer(capsule, source_tag));
    Py_DECREF(PyCapsule_GetContext(capsule));
}

static PyObject *create_source(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *model = NULL;
    const char *path = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "Oyn", &model, &path, &index) || !model_of(model)) {
        return NULL;
    }
    const ge_port *port = ge_model_input(model_of(model)->model, index);
    ge_source *source = NULL;
    ge_error error = {GE_INVALID, "the model has no input to stream a file into"};
    if (!port ||
        ge_source_create(engine_of(model_of(model)->engine), path, port, &source, &error)) {
        return raise_error(&error);
    }
    PyObject *capsule = PyCapsule_New(source, source_tag, destroy_source);
    if (capsule) {
        PyCapsule_SetContext(capsule, Py_NewRef(model));
    } else {
        ge_source_destroy(source);
    }
    return capsule;
}

/* Gives None at the end. */
static PyObject *read_source(PyObject *module, PyObject *capsule) {
    (void)module;
    ge_source *source = PyCapsule_GetPointer(capsule, source_tag);
    if (!source) {
        return NULL;
    }
    const ge_tensor *frame = NULL;
    ge_error error;
    PyThreadState *thread = PyEval_SaveThread();
    ge_status status = ge_source_read(source, &frame, NULL, &error);
    PyEval_RestoreThread(thread);
    if (status != GE_OK) {
        return raise_error(&error);
    }
    return frame ? copy_tensor(frame) : Py_NewRef(Py_None);
}

static PyObject *cancel_source(PyObject *module, PyObject *capsule) {
    (void)module;
    ge_source *source = PyCapsule_GetPointer(capsule, source_tag);
    if (!source) {
        return NULL;
    }
    ge_source_cancel(source);
    return Py_NewRef(Py_None);
}

static PyObject *load_input(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *model = NULL;
    const char *path = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "Oyn", &model, &path, &index) || !model_of(model)) {
        return NULL;
    }
    ge_engine *engine = engine_of(model_of(model)->engine);
    const ge_port *port = ge_model_input(model_of(model)->model, index);
    ge_tensor *tensor = NULL;
    ge_error error;
    PyThreadState *thread = PyEval_SaveThread();
    ge_status status = ge_tensor_load(engine, path, port, &tensor, &error);
    PyEval_RestoreThread(thread);
    PyObject *array = status == GE_OK ? copy_tensor(tensor) : raise_error(&error);
    ge_tensor_destroy(tensor);
    return array;
}

PyMethodDef source_functions[] = {
    {"load_input", load_input, METH_VARARGS, NULL},
    {"create_source", create_source, METH_VARARGS, NULL},
    {"read_source", read_source, METH_O, NULL},
    {"cancel_source", cancel_source, METH_O, NULL},
    {0},
};
