/* gengine._native: engines and models of gengine.h as capsules. _native.pyi has the signatures. */
#include "native.h"

#include <string.h>

static const char engine_tag[] = "gengine.engine";
static const char model_tag[] = "gengine.model";

/* Names and messages come from files, and need not be valid UTF-8. */
static PyObject *decode(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

static void call_back(const char *function, int number, const char *message) {
    PyObject *errors = PyImport_ImportModule("gengine._errors");
    if (errors) {
        Py_XDECREF(PyObject_CallMethod(errors, function, "iN", number, decode(message)));
        Py_DECREF(errors);
    }
}

PyObject *raise_error(const ge_error *error) {
    call_back("raise_error", error->status, error->message);
    return NULL;
}

static void log_message(void *unused, ge_log_level level, const char *message) {
    (void)unused;
    PyGILState_STATE state = PyGILState_Ensure();
    call_back("log", level, message);
    PyErr_Clear();
    PyGILState_Release(state);
}

/* A converter for "O&": a tuple of bytes as a NULL-ended array, which the caller frees. */
static int to_strings(PyObject *tuple, void *address) {
    Py_ssize_t count = PyTuple_Size(tuple);
    char **strings = count < 0 ? NULL : PyMem_Calloc(count + 1, sizeof *strings);
    *(char ***)address = strings;
    if (count >= 0 && !strings) {
        PyErr_NoMemory();
    }
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), &strings[i], NULL) < 0) {
            return 0;
        }
    }
    return strings != NULL;
}

ge_engine *engine_of(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, engine_tag);
}

static void destroy_engine(PyObject *capsule) {
    ge_engine_destroy(engine_of(capsule));
}

static PyObject *create_engine(PyObject *module, PyObject *arguments) {
    (void)module;
    ge_engine_options options = {.size = sizeof options, .log = log_message};
    Py_ssize_t max_memory = 0;
    PyObject *capsule = NULL;
    if (PyArg_ParseTuple(arguments, "inO&", &options.threads, &max_memory, to_strings,
                         &options.plugin_dirs)) {
        options.max_memory = (size_t)max_memory;
        ge_engine *engine = NULL;
        ge_error error;
        capsule = ge_engine_create(&options, &engine, &error) == GE_OK
                      ? PyCapsule_New(engine, engine_tag, destroy_engine)
                      : raise_error(&error);
        ge_engine_destroy(capsule ? NULL : engine);
    }
    PyMem_Free((void *)options.plugin_dirs);
    return capsule;
}

static PyObject *count_threads(PyObject *module, PyObject *capsule) {
    (void)module;
    return engine_of(capsule) ? PyLong_FromLong(ge_engine_threads(engine_of(capsule))) : NULL;
}

native_model *model_of(PyObject *capsule) {
    return PyCapsule_GetPointer(capsule, model_tag);
}

static void destroy_model(PyObject *capsule) {
    native_model *self = model_of(capsule);
    ge_model_destroy(self->model);
    Py_DECREF(self->source);
    Py_DECREF(self->engine);
    PyMem_Free(self);
}

/* Without a `path`, `source` is the bytes of the model. */
static PyObject *open_model(PyObject *engine_capsule, const char *path, PyObject *source,
                            const ge_model_options *options) {
    ge_engine *engine = engine_of(engine_capsule);
    char *bytes = NULL;
    Py_ssize_t size = 0;
    if (!engine || PyBytes_AsStringAndSize(source, &bytes, &size) < 0) {
        return NULL;
    }
    native_model *self = PyMem_Calloc(1, sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(self, model_tag, destroy_model) : NULL;
    if (!capsule) {
        PyMem_Free(self);
        return PyErr_NoMemory();
    }
    self->engine = Py_NewRef(engine_capsule);
    self->source = Py_NewRef(source);
    ge_error error;
    PyThreadState *thread = PyEval_SaveThread();
    ge_status status =
        path ? ge_model_load(engine, path, options, &self->model, &error)
             : ge_model_load_memory(engine, bytes, size, options, &self->model, &error);
    PyEval_RestoreThread(thread);
    if (status != GE_OK) {
        Py_DECREF(capsule);
        return raise_error(&error);
    }
    return capsule;
}

static PyObject *load_model(PyObject *module, PyObject *arguments) {
    (void)module;
    ge_model_options options = {.size = sizeof options};
    PyObject *engine = NULL;
    PyObject *source = NULL;
    PyObject *capsule = NULL;
    const char *path = NULL;
    if (PyArg_ParseTuple(arguments, "OySIyO&O&O&O&O&yO&", &engine, &path, &source, &options.flags,
                         &options.weights, to_strings, &options.delegates, to_strings,
                         &options.settings, to_strings, &options.shapes, to_strings,
                         &options.allow_dirs, to_strings, &options.outputs, &options.cache_dir,
                         to_strings, &options.states)) {
        options.outputs = *options.outputs ? options.outputs : NULL;
        options.cache_dir = *options.cache_dir ? options.cache_dir : NULL;
        options.weights = *options.weights ? options.weights : NULL;
        capsule = open_model(engine, *path ? path : NULL, source, &options);
    }
    PyMem_Free((void *)options.delegates);
    PyMem_Free((void *)options.settings);
    PyMem_Free((void *)options.shapes);
    PyMem_Free((void *)options.states);
    PyMem_Free((void *)options.allow_dirs);
    PyMem_Free((void *)options.outputs);
    return capsule;
}

static PyObject *convert(PyObject *module, PyObject *arguments) {
    (void)module;
    ge_model_options options = {.size = sizeof options};
    PyObject *capsule = NULL;
    const char *path = NULL;
    const char *target = NULL;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(arguments, "OyyO&O&y", &capsule, &path, &options.weights, to_strings,
                         &options.allow_dirs, to_strings, &options.outputs, &target) &&
        engine_of(capsule)) {
        ge_engine *engine = engine_of(capsule);
        options.weights = *options.weights ? options.weights : NULL;
        options.outputs = *options.outputs ? options.outputs : NULL;
        ge_error error;
        PyThreadState *thread = PyEval_SaveThread();
        ge_status status = ge_model_convert(engine, path, &options, target, &error);
        PyEval_RestoreThread(thread);
        result = status == GE_OK ? Py_NewRef(Py_None) : raise_error(&error);
    }
    PyMem_Free((void *)options.allow_dirs);
    PyMem_Free((void *)options.outputs);
    return result;
}

static PyObject *describe_port(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    int kind = 0;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "OCn", &capsule, &kind, &index) || !model_of(capsule)) {
        return NULL;
    }
    const ge_model *model = model_of(capsule)->model;
    const ge_port *port = kind == 'i'   ? ge_model_input(model, index)
                          : kind == 'o' ? ge_model_output(model, index)
                                        : ge_model_state(model, index);
    if (!port) {
        return Py_NewRef(Py_None);
    }
    PyObject *names = PyTuple_New(port->tensor.rank > 0 ? port->tensor.rank : 0);
    for (int32_t axis = 0; names && axis < port->tensor.rank; axis++) {
        PyObject *name = decode(port->dimension_names[axis]);
        if (!name || PyTuple_SetItem(names, axis, name) < 0) {
            Py_CLEAR(names);
        }
    }
    return Py_BuildValue(
        "NissNNNdLL", decode(port->name), port->tensor.type, ge_type_text(port->tensor.type).text,
        ge_type_name(ge_type_element(port->tensor.type)), shape_tuple(&port->tensor), names,
        PyBool_FromLong(port->tensor.data != NULL), port->scale, (long long)port->zero_point,
        (long long)port->sample_rate);
}

static PyObject *model_file(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = NULL;
    Py_ssize_t index = 0;
    if (!PyArg_ParseTuple(arguments, "On", &capsule, &index) || !model_of(capsule)) {
        return NULL;
    }
    return Py_BuildValue("y", ge_model_file(model_of(capsule)->model, index));
}

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT(bugprone-reserved-identifier): Python's rule */
    static PyMethodDef functions[] = {
        {"create_engine", create_engine, METH_VARARGS, NULL},
        {"count_threads", count_threads, METH_O, NULL},
        {"load_model", load_model, METH_VARARGS, NULL},
        {"convert", convert, METH_VARARGS, NULL},
        {"describe_port", describe_port, METH_VARARGS, NULL},
        {"pack", pack, METH_VARARGS, NULL},
        {"model_file", model_file, METH_VARARGS, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gengine._native",
                                     .m_size = -1, .m_methods = functions};
    PyObject *module = import_numpy() && find_main_thread() ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddFunctions(module, session_functions) < 0 ||
                   PyModule_AddFunctions(module, source_functions) < 0 ||
                   PyModule_AddStringConstant(module, "version", ge_version()) < 0)) {
        Py_CLEAR(module);
    }
    return module;
}
