/* NumPy arrays as tensors and back, through the buffer protocol. */
#include "native.h"

#include <string.h>

static PyObject *new_array; /* numpy.empty */
static PyObject *dtypes[GE_TYPE_LIMIT];

bool import_numpy(void) {
    PyObject *numpy = PyImport_ImportModule("numpy");
    new_array = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    for (ge_type type = 0; type < GE_TYPE_LIMIT && !PyErr_Occurred(); type++) {
        if (ge_type_size(type) > 0) {
            dtypes[type] = PyObject_CallMethod(numpy, "dtype", "s", ge_type_name(type));
        }
    }
    Py_XDECREF(numpy);
    return !PyErr_Occurred();
}

PyObject *shape_tuple(const ge_tensor *tensor) {
    PyObject *shape = tensor->rank < 0 ? Py_NewRef(Py_None) : PyTuple_New(tensor->rank);
    for (int32_t axis = 0; shape && axis < tensor->rank; axis++) {
        PyObject *size = PyLong_FromLongLong(tensor->shape[axis]);
        if (!size || PyTuple_SetItem(shape, axis, size) < 0) {
            Py_CLEAR(shape);
        }
    }
    return shape;
}

bool borrow_array(PyObject *array, const ge_port *port, ge_tensor *tensor) {
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_ND) < 0) {
        return false;
    }
    *tensor = (ge_tensor){view.buf, port->tensor.type, view.ndim, {0}};
    bool fits = view.ndim <= GE_MAX_RANK && (size_t)view.itemsize == ge_type_size(tensor->type);
    for (int32_t axis = 0; fits && axis < tensor->rank; axis++) {
        tensor->shape[axis] = view.shape[axis];
    }
    PyBuffer_Release(&view);
    if (!fits) {
        PyErr_Format(PyExc_ValueError, "'%s' must be %s, with at most %d dimensions", port->name,
                     ge_type_name(tensor->type), GE_MAX_RANK);
    }
    return fits;
}

PyObject *copy_tensor(const ge_tensor *tensor) {
    PyObject *shape = shape_tuple(tensor);
    PyObject *array =
        shape ? PyObject_CallFunctionObjArgs(new_array, shape, dtypes[tensor->type], NULL) : NULL;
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
