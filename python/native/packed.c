/* Strings and containers, which NumPy does not store as gengine does, as tensors in capsules.
 *
 * No text is copied: the capsule's context is the tuple of its parts, which never change. */
#include "native.h"

static const char packed_tag[] = "gengine.packed";

const ge_tensor *packed_tensor(PyObject *object) {
    return PyCapsule_CheckExact(object) && PyCapsule_IsValid(object, packed_tag)
               ? PyCapsule_GetPointer(object, packed_tag)
               : NULL;
}

static void destroy_packed(PyObject *capsule) {
    ge_tensor *tensor = PyCapsule_GetPointer(capsule, packed_tag);
    PyMem_Free(tensor->data);
    PyMem_Free(tensor);
    Py_XDECREF(PyCapsule_GetContext(capsule));
}

static bool borrow_string(PyObject *part, ge_string *string) {
    Py_ssize_t length = 0;
    if (PyUnicode_Check(part)) {
        string->text = PyUnicode_AsUTF8AndSize(part, &length);
    } else if (PyBytes_Check(part)) {
        PyBytes_AsStringAndSize(part, (char **)&string->text, &length);
    } else {
        PyErr_Format(PyExc_ValueError, "%.60R is not a string", part);
    }
    string->length = (size_t)length;
    return string->text != NULL;
}

static bool pack_strings(ge_tensor *tensor, PyObject *parts, PyObject *shape) {
    if (PyTuple_Size(shape) > GE_MAX_RANK) {
        PyErr_Format(PyExc_ValueError, "there are more than %d dimensions", GE_MAX_RANK);
        return false;
    }
    for (; tensor->rank < PyTuple_Size(shape); tensor->rank++) {
        tensor->shape[tensor->rank] = PyLong_AsLongLong(PyTuple_GetItem(shape, tensor->rank));
    }
    int64_t count = ge_tensor_count(tensor);
    ge_string *strings = tensor->data = PyMem_Calloc((size_t)count, sizeof *strings);
    bool is_packed = strings || PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_packed && i < count; i++) {
        PyObject *part = PyTuple_GetItem(parts, i);
        is_packed = part && borrow_string(part, &strings[i]);
    }
    return is_packed;
}

/* Counts the words while the container has no data, and then writes them. */
static bool walk_items(ge_tensor *container, PyObject *parts) {
    int64_t words = 0;
    for (Py_ssize_t i = 0; i < PyTuple_Size(parts); i++) {
        ge_tensor item;
        if (!borrow_array(PyTuple_GetItem(parts, i), ge_type_item(container->type), "an item",
                          &item)) {
            return false;
        }
        if (container->data) {
            ge_item_write((int64_t *)container->data + words, &item);
        }
        words += ge_item_words(&item);
    }
    ge_set_shape(container, 1, &words);
    return true;
}

static bool pack_items(ge_tensor *container, PyObject *parts) {
    if (!walk_items(container, parts)) {
        return false;
    }
    container->data = PyMem_Malloc(ge_tensor_bytes(container));
    return container->data ? walk_items(container, parts) : PyErr_NoMemory() != NULL;
}

PyObject *pack(PyObject *module, PyObject *arguments) {
    (void)module;
    int type = 0;
    PyObject *parts = NULL;
    PyObject *shape = NULL;
    if (!PyArg_ParseTuple(arguments, "iO!O!", &type, &PyTuple_Type, &parts, &PyTuple_Type,
                          &shape)) {
        return NULL;
    }
    ge_tensor *tensor = PyMem_Calloc(1, sizeof *tensor);
    PyObject *capsule = tensor ? PyCapsule_New(tensor, packed_tag, destroy_packed) : NULL;
    if (!capsule) {
        PyMem_Free(tensor);
        return PyErr_NoMemory();
    }
    PyCapsule_SetContext(capsule, Py_NewRef(parts));
    tensor->type = (ge_type)type;
    if (!(type == GE_STRING ? pack_strings(tensor, parts, shape) : pack_items(tensor, parts))) {
        Py_CLEAR(capsule);
    }
    return capsule;
}
