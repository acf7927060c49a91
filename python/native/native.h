/* What the two halves of gengine._native share. The GIL guards all of it. */
#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <gengine/gengine.h>

#define MAX_IDLE_SESSIONS 256

/* A model, behind a capsule. Each call takes a session, so that threads can run it at once. */
typedef struct native_model {
    ge_model *model;
    PyObject *engine, *source; /* must outlive the model */
    ge_session *idle[MAX_IDLE_SESSIONS];
    size_t idle_count;
} native_model;

/* These set a Python exception where they return NULL, which raise_error always does. */
native_model *model_of(PyObject *capsule);
PyObject *raise_error(const ge_error *error);
PyObject *shape_tuple(const ge_tensor *tensor);

/* Looks up what run_model needs. False with an exception if it cannot. */
bool prepare_runs(void);
PyObject *run_model(PyObject *module, PyObject *arguments);

#endif
