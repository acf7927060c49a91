/* What the files of gengine._native share. The GIL guards all of it. */
#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <gengine/kit/container.h>
#include <gengine/kit/shape.h>

/* A model, behind a capsule. */
typedef struct native_model {
    ge_model *model;
    PyObject *engine, *source; /* must outlive the model */
} native_model;

/* Functions set a Python exception where they return NULL or false, as raise_error always does. */
native_model *model_of(PyObject *capsule);
ge_engine *engine_of(PyObject *capsule);
PyObject *raise_error(const ge_error *error);

/* ---- arrays.c ---- */

bool import_numpy(void);
PyObject *shape_tuple(const ge_tensor *tensor);
/* Describes a contiguous array of that type, or a result of `pack`, for as long as something else
 * keeps it alive. `name` is for the error. */
bool borrow_array(PyObject *array, ge_type type, const char *name, ge_tensor *tensor);
/* An array; for a sequence a list, and for an optional its value or None. */
PyObject *copy_tensor(const ge_tensor *tensor);

/* ---- packed.c ---- */

/* The tensor in a result of `pack`. For any other object it gives NULL, without an exception. */
const ge_tensor *packed_tensor(PyObject *object);
PyObject *pack(PyObject *module, PyObject *arguments);

/* ---- interrupt.c ---- */

bool find_main_thread(void);
/* Has Ctrl-C cancel the session. Off the main thread, or without a handler, it only gives false. */
bool watch_interrupts(ge_session *session);
/* Follows a watch that gave true, and returns whether the session was cancelled. */
bool unwatch_interrupts(void);

extern PyMethodDef session_functions[], source_functions[];

#endif
