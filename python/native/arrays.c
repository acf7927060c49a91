/* NumPy arrays as tensors and back, through the buffer protocol. */
#include "native.h"

static PyObject *new_array; /* numpy.empty */
static PyObject *dtypes[GE_TYPE_LIMIT];

bool import_numpy(void) {
    PyObject *numpy = PyImport_ImportModule("numpy");
    new_array = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    Py_XDECREF(numpy);
    return new_array != NULL;
}

/* Looked up when first needed, since that may import ml_dtypes. The reference is borrowed. */
static PyObject *dtype_of(ge_type type) {
    PyObject *ports = dtypes[type] ? NULL : PyImport_ImportModule("gengine._ports");
    if (ports) {
        dtypes[type] = PyObject_CallMethod(ports, "dtype_named", "s", ge_type_name(type));
        Py_DECREF(ports);
    }
    return dtypes[type];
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

bool borrow_array(PyObject *array, ge_type type, const char *name, ge_tensor *tensor) {
    const ge_tensor *packed = packed_tensor(array);
    if (packed) {
        *tensor = *packed;
        return true;
    }
    Py_buffer view;
    if (PyObject_GetBuffer(array, &view, PyBUF_ND) < 0) {
        return false;
    }
    *tensor = (ge_tensor){view.buf, type, view.ndim, {0}};
    bool fits = type != GE_STRING && !ge_type_is_container(type) && view.ndim <= GE_MAX_RANK &&
                (size_t)view.itemsize == ge_type_size(tensor->type);
    for (int32_t axis = 0; fits && axis < tensor->rank; axis++) {
        tensor->shape[axis] = view.shape[axis];
    }
    PyBuffer_Release(&view);
    if (!fits) {
        PyErr_Format(PyExc_ValueError, "'%s' must be %s, with at most %d dimensions", name,
                     ge_type_name(tensor->type), GE_MAX_RANK);
    }
    return fits;
}

static PyObject *copy_items(const ge_tensor *container) {
    ge_tensor item;
    int64_t offset = 0;
    if (container->type & GE_OPTIONAL) {
        return ge_container_next(container, &offset, &item) ? copy_tensor(&item)
                                                            : Py_NewRef(Py_None);
    }
    PyObject *list = PyList_New(0);
    while (list && ge_container_next(container, &offset, &item)) {
        PyObject *array = copy_tensor(&item);
        if (!array || PyList_Append(list, array) < 0) {
            Py_CLEAR(list);
        }
        Py_XDECREF(array);
    }
    return list;
}

/* `objects` are the elements of a new array of objects, which hold None. */
static bool decode_strings(const ge_tensor *tensor, PyObject **objects) {
    const ge_string *strings = tensor->data;
    for (int64_t i = 0, count = ge_tensor_count(tensor); i < count; i++) {
        PyObject *text =
            PyUnicode_DecodeUTF8(strings[i].text, (Py_ssize_t)strings[i].length, "replace");
        if (!text) {
            return false;
        }
        Py_XDECREF(objects[i]);
        objects[i] = text;
    }
    return true;
}

static void copy_numbers(const ge_tensor *tensor, uint8_t *to, size_t size) {
    if (size > 0) {
        memcpy(to, tensor->data, size);
    }
    /* ml_dtypes does not extend the sign of a narrow integer. */
    int bits = ge_type_describe(tensor->type)->bits;
    for (size_t i = 0; bits < 8 && i < size; i++) {
        to[i] &= (1 << bits) - 1;
    }
}

PyObject *copy_tensor(const ge_tensor *tensor) {
    if (ge_type_is_container(tensor->type)) {
        return copy_items(tensor);
    }
    PyObject *dtype = dtype_of(tensor->type);
    PyObject *shape = dtype ? shape_tuple(tensor) : NULL;
    PyObject *array = shape ? PyObject_CallFunctionObjArgs(new_array, shape, dtype, NULL) : NULL;
    Py_XDECREF(shape);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return NULL;
    }
    if (tensor->type != GE_STRING) {
        copy_numbers(tensor, view.buf, (size_t)view.len);
    } else if (!decode_strings(tensor, (PyObject **)view.buf)) {
        Py_CLEAR(array);
    }
    PyBuffer_Release(&view);
    return array;
}
