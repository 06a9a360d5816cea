/* Small functions that tapes call as steps. `_native.pyi` says what each gives. They trust their caller. */
#include "native.h"

#define PARAMETER_BYTES 8

PyObject *absent;

int steps_initialize(void) {
    absent = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type);
    return absent ? 0 : -1;
}

/* Whether two immutable values are interchangeable. Floats go by their bits: -0.0 is not 0.0, and NaN is NaN. */
bool are_equal(PyObject *a, PyObject *b) {
    if (a == b) return true;
    if (Py_TYPE(a) != Py_TYPE(b)) return false;
    if (PyFloat_Check(a))
        return !memcmp(&((PyFloatObject *)a)->ob_fval, &((PyFloatObject *)b)->ob_fval, sizeof(double));
    if (PyComplex_Check(a))
        return !memcmp(&((PyComplexObject *)a)->cval, &((PyComplexObject *)b)->cval, sizeof(Py_complex));
    if (PyTuple_CheckExact(a)) {
        bool equal = PyTuple_GET_SIZE(a) == PyTuple_GET_SIZE(b);
        for (Py_ssize_t k = 0; equal && k < PyTuple_GET_SIZE(a); k++)
            equal = are_equal(PyTuple_GET_ITEM(a, k), PyTuple_GET_ITEM(b, k));
        return equal;
    }
    if (PyArray_IsScalar(a, Number) && !PyArray_IsScalar(a, Timedelta)) {
        char bits[2][sizeof(npy_clongdouble)] = {0};
        PyArray_ScalarAsCtype(a, bits[0]);
        PyArray_ScalarAsCtype(b, bits[1]);
        return !memcmp(bits[0], bits[1], sizeof bits[0]);
    }
    /* Any other type may hold more than it compares. */
    if (!PyLong_CheckExact(a) && !PyUnicode_CheckExact(a) && !PyBytes_CheckExact(a)) return false;
    return PyObject_RichCompareBool(a, b, Py_EQ) > 0;
}

static PyObject *is_equal(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return PyBool_FromLong(are_equal(args[0], args[1]));
}

static PyObject *while_handling(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    if (count < 2 || !PyExceptionInstance_Check(args[0]))
        return PyErr_Format(PyExc_TypeError, "while_handling takes an exception and a function");
    PyObject **handled = &PyThreadState_Get()->exc_info->exc_value, *before = *handled;
    *handled = Py_NewRef(args[0]);
    PyObject *result = PyObject_Vectorcall(args[1], args + 2, (size_t)(count - 2), keywords);
    Py_XSETREF(*handled, before);
    return result;
}

static PyObject *as_tuple(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t k = 0; tuple && k < count; k++) PyTuple_SET_ITEM(tuple, k, Py_NewRef(args[k]));
    return tuple;
}

static PyObject *class_member(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *member = _PyType_Lookup((PyTypeObject *)args[0], args[1]);
    return Py_NewRef(member ? member : absent);
}

static PyObject *own_attribute(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (!Py_TYPE(args[0])->tp_dictoffset) return Py_NewRef(absent);
    PyObject *attributes = PyObject_GenericGetDict(args[0], NULL);
    if (!attributes) return NULL;
    PyObject *value = PyDict_GetItem(attributes, args[1]);
    value = Py_NewRef(value ? value : absent);
    Py_DECREF(attributes);
    return value;
}

static PyObject *cell_value(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *cell = count > 1 ? PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(args[0]), PyLong_AsSsize_t(args[1])) : args[0];
    return Py_NewRef(PyCell_GET(cell) ? PyCell_GET(cell) : absent);
}

/* No other thread runs between the read and the write, as none does in Python's own `+=` on numbers. */
static PyObject *update(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *get = args[0], *set = args[1], *operation = args[2], *holder = args[3], *key = args[4];
    PyObject *old = PyObject_CallFunctionObjArgs(get, holder, key, NULL);
    PyObject *new = old ? PyObject_CallFunctionObjArgs(operation, old, args[5], NULL) : NULL;
    PyObject *done = new ? PyObject_CallFunctionObjArgs(set, holder, key, new, NULL) : NULL;
    Py_XDECREF(old);
    Py_XDECREF(new);
    return done;
}

static PyObject *with_parameters(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *block = PyBytes_FromStringAndSize(NULL, PyBytes_GET_SIZE(args[0]));
    if (!block) return NULL;
    char *bytes = memcpy(PyBytes_AS_STRING(block), PyBytes_AS_STRING(args[0]), (size_t)PyBytes_GET_SIZE(block));
    for (Py_ssize_t k = 1; block && k < count; k += 2) {
        /* PyArray_ScalarAsCtype would give the address of a bfloat16, and not its value. */
        PyArray_Descr *dtype = PyArray_DescrFromScalar(args[k + 1]);
        if (!dtype || PyArray_Pack(dtype, bytes + PARAMETER_BYTES * PyLong_AsSsize_t(args[k]), args[k + 1]) < 0)
            Py_CLEAR(block);
        Py_XDECREF(dtype);
    }
    return block;
}

static PyObject *view_of(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    Windows windows = {0};
    PyObject *view = windows_from(args[1], &windows) ? window_view(windows.items, args[0]) : NULL;
    windows_free(&windows);
    return view;
}

typedef struct {
    const char *begin, *end;
    PyObject *mapping; /* what its memory belongs to, if another address may lead to the same bytes */
} Extent;

static Extent extent_of(PyArrayObject *array) {
    Extent extent = {PyArray_BYTES(array), PyArray_BYTES(array) + PyArray_ITEMSIZE(array), NULL};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0) return (Extent){0};
        npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(reach < 0 ? &extent.begin : &extent.end) += reach;
    }
    PyObject *base = PyArray_BASE(array);
    while (base && PyArray_Check(base)) base = PyArray_BASE((PyArrayObject *)base);
    if (base && PyMemoryView_Check(base)) base = PyMemoryView_GET_BASE(base);
    if (base && !strcmp(Py_TYPE(base)->tp_name, "mmap.mmap")) extent.mapping = base;
    return extent;
}

static PyObject *may_overlap(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    Extent first = extent_of((PyArrayObject *)args[0]);
    for (Py_ssize_t k = 1; k < count; k++) {
        Extent other = extent_of((PyArrayObject *)args[k]);
        if (first.begin < other.end && other.begin < first.end) Py_RETURN_TRUE;
        if (first.mapping && other.mapping && first.mapping != other.mapping) Py_RETURN_TRUE;
    }
    Py_RETURN_FALSE;
}

static PyObject *is_new(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    for (Py_ssize_t k = 1; k < count; k++)
        if (args[k] == args[0]) Py_RETURN_FALSE;
    return PyBool_FromLong(PyArray_Check(args[0]) && PyArray_CHKFLAGS((PyArrayObject *)args[0], NPY_ARRAY_OWNDATA));
}

static PyObject *take_over(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    array_take_over((PyArrayObject *)args[0]);
    return Py_NewRef(args[0]);
}

PyMethodDef step_functions[] = {
    {"while_handling", (PyCFunction)(void (*)(void))while_handling, METH_FASTCALL | METH_KEYWORDS, NULL},
    FASTCALL(is_equal),
    FASTCALL(as_tuple),
    FASTCALL(class_member),
    FASTCALL(own_attribute),
    FASTCALL(cell_value),
    FASTCALL(update),
    FASTCALL(view_of),
    FASTCALL(may_overlap),
    FASTCALL(is_new),
    FASTCALL(with_parameters),
    FASTCALL(take_over),
    {0},
};
