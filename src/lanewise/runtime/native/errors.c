/* Whether floating-point errors may pass in silence, as they do in kernels.
 *
 * `error_state.py` gives the answer, which is cached for as long as NumPy's error state and the warning filters stay as they are.
 */
#include "native.h"

static PyObject *error_state, *warnings, *filters_name, *ask, *filters_are_local;
static PyObject *known_state, *known_filters, *known_answer;

int errors_initialize(void) {
    PyObject *module = PyImport_ImportModule("lanewise.runtime.error_state");
    PyObject *source = module ? PyImport_ImportModule("warnings") : NULL;
    bool found = source && (warnings = PyObject_GetAttrString(source, "__dict__")) &&
                 (filters_name = PyUnicode_InternFromString("filters")) &&
                 (error_state = PyObject_GetAttrString(module, "NUMPY_STATE")) &&
                 (filters_are_local = PyObject_GetAttrString(module, "FILTERS_ARE_LOCAL")) &&
                 (ask = PyObject_GetAttrString(module, "is_quiet"));
    Py_XDECREF(module);
    Py_XDECREF(source);
    return found ? 0 : -1;
}

static bool are_known(PyObject *filters) {
    return filters && known_filters && PyList_Check(filters) && Py_SIZE(filters) == Py_SIZE(known_filters) &&
           (!Py_SIZE(filters) || !memcmp(PySequence_Fast_ITEMS(filters), PySequence_Fast_ITEMS(known_filters),
                                         (size_t)Py_SIZE(filters) * sizeof(PyObject *)));
}

/* 1 or 0, or -1 with an exception. */
int is_quiet(void) {
    PyObject *state = NULL, *filters = PyDict_GetItem(warnings, filters_name);
    bool can_keep = filters && error_state != Py_None && filters_are_local != Py_True;
    if (can_keep && PyContextVar_Get(error_state, Py_None, &state) < 0) return -1;
    if (can_keep && state == known_state && are_known(filters)) {
        Py_DECREF(state);
        return known_answer == Py_True;
    }
    PyObject *copy = can_keep ? PySequence_Tuple(filters) : NULL;
    PyObject *answer = can_keep && !copy ? NULL : PyObject_CallNoArgs(ask);
    int quiet = answer ? answer == Py_True : -1;
    PyObject *before[] = {known_state, known_filters, known_answer};
    known_state = state;
    known_filters = copy;
    known_answer = answer;
    if (!answer) Py_CLEAR(known_filters);
    for (size_t k = 0; k < Py_ARRAY_LENGTH(before); k++) Py_XDECREF(before[k]);
    return quiet;
}

PyObject *errors_are_quiet(PyObject *module, PyObject *unused) {
    int quiet = is_quiet();
    return quiet < 0 ? NULL : PyBool_FromLong(quiet);
}
