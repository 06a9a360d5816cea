/* Tests values against patterns, and builds results from them. */
#include "native.h"

#define PART(k) PyTuple_GET_ITEM(pattern, k)
#define FIRST_CHILD 2

static Py_ssize_t child_count(PyObject *pattern) { return PyTuple_GET_SIZE(pattern) - FIRST_CHILD; }

static bool remember(Registers *registers, PyObject *value) {
    registers->items[registers->count++] = Py_NewRef(value);
    return true;
}

/* For two immutable values of one type. Floats go by their bits: -0.0 is not 0.0, and NaN is NaN. */
static bool are_equal(PyObject *a, PyObject *b) {
    if (PyFloat_Check(a))
        return !memcmp(&((PyFloatObject *)a)->ob_fval, &((PyFloatObject *)b)->ob_fval, sizeof(double));
    if (PyComplex_Check(a))
        return !memcmp(&((PyComplexObject *)a)->cval, &((PyComplexObject *)b)->cval, sizeof(Py_complex));
    if (PyArray_IsScalar(a, Generic)) {
        char bits[2][sizeof(npy_clongdouble)] = {0};
        PyArray_ScalarAsCtype(a, bits[0]);
        PyArray_ScalarAsCtype(b, bits[1]);
        return !memcmp(bits[0], bits[1], sizeof bits[0]);
    }
    int equal = PyObject_RichCompareBool(a, b, Py_EQ);
    if (equal < 0) PyErr_Clear();
    return equal > 0;
}

static bool sequence_matches(PyObject *pattern, PyObject *value, Registers *registers) {
    if (Py_SIZE(value) != child_count(pattern)) return false;
    if (PyList_Check(value)) remember(registers, value);
    for (Py_ssize_t k = 0; k < child_count(pattern); k++)
        if (!pattern_matches(PART(FIRST_CHILD + k), PySequence_Fast_GET_ITEM(value, k), registers)) return false;
    return true;
}

static bool mapping_matches(PyObject *pattern, PyObject *value, Registers *registers) {
    if (2 * PyDict_GET_SIZE(value) != child_count(pattern)) return false;
    remember(registers, value);
    PyObject *key, *item;
    for (Py_ssize_t position = 0, k = FIRST_CHILD; PyDict_Next(value, &position, &key, &item); k += 2)
        if (!pattern_matches(PART(k), key, registers) || !pattern_matches(PART(k + 1), item, registers)) return false;
    return true;
}

static bool function_matches(PyObject *pattern, PyObject *value, Registers *registers) {
    PyFunctionObject *function = (PyFunctionObject *)value;
    if (function->func_code != PART(2) || function->func_globals != PART(3)) return false;
    remember(registers, value);
    PyObject *parts[] = {function->func_defaults, function->func_kwdefaults, function->func_dict};
    Py_ssize_t k = 4;
    for (size_t part = 0; part < Py_ARRAY_LENGTH(parts); part++) {
        bool empty = !parts[part] || PyObject_Length(parts[part]) == 0;
        if (!pattern_matches(PART(k++), empty ? NULL : parts[part], registers)) return false;
    }
    for (Py_ssize_t cell = 0; k < PyTuple_GET_SIZE(pattern); cell++)
        if (!pattern_matches(PART(k++), PyCell_GET(PyTuple_GET_ITEM(function->func_closure, cell)), registers))
            return false;
    return true;
}

static bool fields_match(PyObject *pattern, PyObject *value, Registers *registers) {
    bool matches = true;
    for (Py_ssize_t k = FIRST_CHILD; matches && k < PyTuple_GET_SIZE(pattern); k += 2) {
        PyObject *field = PyObject_GetAttr(value, PART(k));
        if (!field) PyErr_Clear();
        matches = pattern_matches(PART(k + 1), field, registers);
        Py_XDECREF(field);
    }
    return matches;
}

bool pattern_matches(PyObject *pattern, PyObject *value, Registers *registers) {
    Kind kind = (Kind)PyLong_AsLong(PART(0));
    if (kind == ABSENT || !value) return kind == ABSENT && !value;
    if (kind == SAME) return value == PART(1);
    if (kind == EQUAL) return value == PART(1) || (Py_TYPE(value) == Py_TYPE(PART(1)) && are_equal(value, PART(1)));
    if (kind == REGISTER) return value == registers->items[PyLong_AsSsize_t(PART(1))];
    if ((PyObject *)Py_TYPE(value) != PART(1)) return false;
    switch (kind) {
    case ARRAY:
        return PyArray_ISWRITEABLE((PyArrayObject *)value) == (PART(2) == Py_True) && remember(registers, value);
    case SEQUENCE:
        return sequence_matches(pattern, value, registers);
    case MAPPING:
        return mapping_matches(pattern, value, registers);
    case FUNCTION:
        return function_matches(pattern, value, registers);
    default:
        return fields_match(pattern, value, registers);
    }
}

static PyObject *sequence_build(PyObject *pattern, const Registers *registers) {
    PyTypeObject *type = (PyTypeObject *)PART(1);
    Py_ssize_t count = child_count(pattern);
    PyObject *result = type == &PyList_Type ? PyList_New(count) : PyTuple_New(count);
    for (Py_ssize_t k = 0; result && k < count; k++)
        if (!(PySequence_Fast_ITEMS(result)[k] = pattern_build(PART(FIRST_CHILD + k), registers))) Py_CLEAR(result);
    if (result && !Py_IS_TYPE(result, type)) Py_SETREF(result, PyObject_Call(PART(1), result, NULL)); /* a namedtuple */
    return result;
}

static PyObject *mapping_build(PyObject *pattern, const Registers *registers) {
    PyObject *result = PyDict_New();
    for (Py_ssize_t k = FIRST_CHILD; result && k < PyTuple_GET_SIZE(pattern); k += 2) {
        PyObject *key = pattern_build(PART(k), registers), *item = key ? pattern_build(PART(k + 1), registers) : NULL;
        if (!item || PyDict_SetItem(result, key, item) < 0) Py_CLEAR(result);
        Py_XDECREF(key);
        Py_XDECREF(item);
    }
    return result;
}

PyObject *pattern_build(PyObject *pattern, const Registers *registers) {
    Kind kind = (Kind)PyLong_AsLong(PART(0));
    if (kind == SEQUENCE) return sequence_build(pattern, registers);
    if (kind == MAPPING) return mapping_build(pattern, registers);
    if (kind != REGISTER && kind != SCALAR && kind != OWNER) return Py_NewRef(PART(1));
    PyObject *value = registers->items[PyLong_AsSsize_t(PART(1))];
    if (kind == OWNER) array_take_over((PyArrayObject *)value);
    return kind == SCALAR ? PyArray_ToScalar(PyArray_DATA((PyArrayObject *)value), (PyArrayObject *)value)
                          : Py_NewRef(value);
}
