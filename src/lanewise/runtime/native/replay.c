/* One traced call, ready to be done again without Python when all that it depended on is unchanged.
 *
 * Its registers hold, in order: the objects that the patterns met, the constants, the plans' outputs, the views.
 */
#include "native.h"

/* One plan, and the outcomes of the branches that Python took after it. */
typedef struct {
    Plan *plan;
    Windows inputs;
    PyObject *parameters, *expected;
} Leg;

typedef struct {
    PyObject_HEAD
    PyObject *description; /* keeps alive all that the other fields borrow */
    PyObject *arguments, *keywords, *lookups, *constants, *result;
    Py_ssize_t met, made, leg_count;
    Windows arrays, views;
    int64_t *twins;
    Leg *legs;
    bool branches;
} Replay;

typedef struct {
    const char *begin, *end;
} Extent;

static Extent extent_of(PyArrayObject *array) {
    Extent extent = {PyArray_BYTES(array), PyArray_BYTES(array) + PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        if (PyArray_DIM(array, axis) == 0) return (Extent){NULL, NULL};
        npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(reach < 0 ? &extent.begin : &extent.end) += reach;
    }
    return extent;
}

static PyArrayObject *array_at(const Replay *replay, const Registers *registers, Py_ssize_t k) {
    return (PyArrayObject *)registers->items[replay->arrays.items[k].position];
}

static bool is_apart_from_others(const Replay *replay, const Registers *registers, Py_ssize_t k) {
    Extent written = extent_of(array_at(replay, registers, k));
    for (Py_ssize_t other = 0; other < replay->arrays.count; other++) {
        Extent extent = extent_of(array_at(replay, registers, other));
        if (replay->twins[other] != replay->twins[k] && extent.begin < written.end && written.begin < extent.end)
            return false;
    }
    return true;
}

static bool arrays_fit(const Replay *replay, const Registers *registers) {
    for (Py_ssize_t k = 0; k < replay->arrays.count; k++) {
        PyArrayObject *array = array_at(replay, registers, k);
        if (!window_fits(&replay->arrays.items[k], (PyObject *)array)) return false;
        if (PyArray_TYPE(array) != replay->arrays.items[k].dtype->type_num) return false; /* long or long long */
        if (PyArray_DATA(array) != PyArray_DATA(array_at(replay, registers, replay->twins[k]))) return false;
        if (replay->arrays.items[k].writable && !is_apart_from_others(replay, registers, k)) return false;
    }
    return true;
}

/* Objects that were two must still be two: the function may have asked `a is b`. */
static bool are_distinct(const Registers *registers) {
    for (Py_ssize_t k = 1; k < registers->count; k++)
        for (Py_ssize_t earlier = 0; earlier < k; earlier++)
            if (registers->items[k] == registers->items[earlier]) return false;
    return true;
}

static bool holds(const Replay *replay, PyObject *const *args, Registers *registers) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(replay->arguments); k++)
        if (!pattern_matches(PyTuple_GET_ITEM(replay->arguments, k), args[k], registers)) return false;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(replay->lookups); k++) {
        PyObject **lookup = PySequence_Fast_ITEMS(PyTuple_GET_ITEM(replay->lookups, k));
        PyObject *value = lookup[1] == Py_None ? lookup[0] : PyDict_GetItemWithError(lookup[0], lookup[1]);
        if (!pattern_matches(lookup[2], value, registers)) return false;
    }
    return arrays_fit(replay, registers) && are_distinct(registers);
}

static bool run_leg(const Leg *leg, Registers *registers) {
    const Plan *plan = leg->plan;
    POINTERS(PyObject, objects, table_size(plan));
    if (!objects) return PyErr_NoMemory() != NULL;
    for (Py_ssize_t k = 0; k < plan->inputs.count; k++) objects[k] = registers->items[leg->inputs.items[k].position];
    bool finished = plan_execute(plan, objects, leg->inputs.items, leg->parameters, NULL);
    for (Py_ssize_t k = 0; finished && k < plan->outputs.count; k++)
        registers->items[registers->count++] = objects[plan->inputs.count + k];
    FREE_POINTERS(objects);
    return finished;
}

static bool went_as_expected(const Leg *leg, const Registers *registers) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(leg->expected); k++) {
        PyObject **pair = PySequence_Fast_ITEMS(PyTuple_GET_ITEM(leg->expected, k));
        char flag = *PyArray_BYTES((PyArrayObject *)registers->items[PyLong_AsSsize_t(pair[0])]);
        if ((flag != 0) != (pair[1] == Py_True)) return false;
    }
    return true;
}

static PyObject *result_of(const Replay *replay, Registers *registers) {
    for (Py_ssize_t k = 0; k < replay->views.count; k++) {
        PyObject *base = registers->items[replay->views.items[k].position];
        PyObject *view = window_open(&replay->views.items[k], base, PyArray_BYTES((PyArrayObject *)base));
        if (!view) return NULL;
        registers->items[registers->count++] = view;
    }
    return pattern_build(replay->result, registers);
}

/* Returns false if a branch goes the other way. Nothing of the caller's has been written by then. */
static bool perform(const Replay *replay, Registers *registers, int64_t *credit, PyObject **result) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(replay->constants); k++)
        registers->items[registers->count++] = Py_NewRef(PyTuple_GET_ITEM(replay->constants, k));
    *result = NULL;
    for (Py_ssize_t k = 0; k < replay->leg_count; k++) {
        if (!run_leg(&replay->legs[k], registers)) return true;
        if (went_as_expected(&replay->legs[k], registers)) continue;
        for (; k >= 0; k--) *credit -= replay->legs[k].plan->work;
        return false;
    }
    *result = result_of(replay, registers);
    return true;
}

/* Also after an error, which may have come between two writes. */
static void report_writes(const Replay *replay, const Registers *registers, PyObject *on_write, PyObject **result) {
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    for (Py_ssize_t k = 0; k < replay->arrays.count && !PyErr_Occurred(); k++)
        if (replay->arrays.items[k].writable)
            Py_XDECREF(PyObject_CallOneArg(on_write, (PyObject *)array_at(replay, registers, k)));
    if (kind) PyErr_Restore(kind, error, traceback);
    if (PyErr_Occurred()) Py_CLEAR(*result);
}

static bool has_form(const Replay *replay, const Call *call) {
    Py_ssize_t named = call->keywords ? PyTuple_GET_SIZE(call->keywords) : 0;
    if (named != PyTuple_GET_SIZE(replay->keywords) || call->count != PyTuple_GET_SIZE(replay->arguments)) return false;
    for (Py_ssize_t k = 0; k < named; k++) {
        PyObject *given = PyTuple_GET_ITEM(call->keywords, k), *wanted = PyTuple_GET_ITEM(replay->keywords, k);
        if (given != wanted && PyUnicode_Compare(given, wanted)) return false;
    }
    return true;
}

bool replay_try(PyObject *self, const Call *call, int64_t *credit, PyObject **result) {
    const Replay *replay = (Replay *)self;
    if (!has_form(replay, call) || (replay->branches && *credit < 0)) return false;
    POINTERS(PyObject, items, replay->met + replay->made);
    if (!items) return false;
    Registers registers = {items, 0};
    bool held = holds(replay, call->args, &registers) && perform(replay, &registers, credit, result);
    if (held && call->on_write) report_writes(replay, &registers, call->on_write, result);
    while (registers.count) Py_DECREF(items[--registers.count]);
    FREE_POINTERS(items);
    return held;
}

static bool replay_from(PyObject *description, Replay *replay) {
    PyObject *twins, *legs;
    replay->description = Py_NewRef(description);
    if (!PyArg_ParseTuple(description, "(O!O!O!nO&O!)(O!O!O&O!)", &PyTuple_Type, &replay->arguments, &PyTuple_Type,
                          &replay->keywords, &PyTuple_Type, &replay->lookups, &replay->met, windows_from,
                          &replay->arrays, &PyTuple_Type, &twins, &PyTuple_Type, &replay->constants, &PyTuple_Type,
                          &legs, windows_from, &replay->views, &PyTuple_Type, &replay->result) ||
        !(replay->twins = integers_from(twins)))
        return false;
    if (!(replay->legs = PyMem_Calloc((size_t)PyTuple_GET_SIZE(legs), sizeof(Leg)))) return PyErr_NoMemory() != NULL;
    replay->leg_count = PyTuple_GET_SIZE(legs);
    replay->made = PyTuple_GET_SIZE(replay->constants) + replay->views.count;
    for (Leg *leg = replay->legs; leg < replay->legs + replay->leg_count; leg++) {
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(legs, leg - replay->legs), "O!O&SO!", &PlanType, &leg->plan,
                              windows_from, &leg->inputs, &leg->parameters, &PyTuple_Type, &leg->expected))
            return false;
        replay->made += leg->plan->outputs.count;
        replay->branches |= PyTuple_GET_SIZE(leg->expected) > 0;
    }
    return true;
}

static PyObject *replay_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Replay *replay = (Replay *)type->tp_alloc(type, 0);
    if (replay && !replay_from(args, replay)) Py_CLEAR(replay);
    return (PyObject *)replay;
}

static int replay_traverse(Replay *replay, visitproc visit, void *arg) {
    Py_VISIT(replay->description);
    return 0;
}

static void replay_dealloc(Replay *replay) {
    PyObject_GC_UnTrack(replay);
    windows_free(&replay->arrays);
    for (Py_ssize_t k = 0; k < replay->leg_count; k++) windows_free(&replay->legs[k].inputs);
    PyMem_Free(replay->legs);
    windows_free(&replay->views);
    PyMem_Free(replay->twins);
    Py_XDECREF(replay->description);
    Py_TYPE(replay)->tp_free(replay);
}

PyTypeObject ReplayType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Replay",
    .tp_basicsize = sizeof(Replay),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = replay_new,
    .tp_traverse = (traverseproc)replay_traverse,
    .tp_dealloc = (destructor)replay_dealloc,
};
