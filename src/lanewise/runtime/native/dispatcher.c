/* The base class of jitted functions: a call tries the replays, and reaches Python only when none holds. */
#include "native.h"

#include <structmember.h>

#define DEEPEST_NESTING 8
#define CREDIT_PER_CALL (200 * MICROSECOND) /* so wrong guesses never cost more than tracing every call would */
#define MOST_CREDIT (32 * CREDIT_PER_CALL)
#define UNBOUNDED (PY_SSIZE_T_MAX / 2)

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *replays, *function, *on_write;
    Py_ssize_t hits, plain_size, plain_calls;
    int64_t credit;
} Dispatcher;

static PyObject *error_state, *quiet_state, *get_errors, *array_name, *dlpack_name, *trace_name, *plain_name;

int dispatcher_initialize(void) {
    PyObject *config = PyImport_ImportModule("numpy._core._ufunc_config");
    if (!config) return -1;
    bool found = (error_state = PyObject_GetAttrString(config, "_extobj_contextvar")) &&
                 (get_errors = PyObject_GetAttrString(config, "geterr")) &&
                 (array_name = PyUnicode_InternFromString("__array__")) &&
                 (dlpack_name = PyUnicode_InternFromString("__dlpack__")) &&
                 (trace_name = PyUnicode_InternFromString("_call_traced")) &&
                 (plain_name = PyUnicode_InternFromString("_call_plainly"));
    Py_DECREF(config);
    return found ? 0 : -1;
}

/* Whether `np.errstate` asks for nothing but silence or warnings; -1 on an error. Each state is immutable. */
static int is_quiet(void) {
    PyObject *state, *modes, *mode;
    if (PyContextVar_Get(error_state, Py_None, &state) < 0) return -1;
    int quiet = 1;
    if (state != quiet_state) {
        if (!(modes = PyObject_CallNoArgs(get_errors))) quiet = -1;
        for (Py_ssize_t position = 0; quiet > 0 && PyDict_Next(modes, &position, NULL, &mode);)
            quiet = !PyUnicode_CompareWithASCIIString(mode, "ignore") ||
                    !PyUnicode_CompareWithASCIIString(mode, "warn");
        Py_XDECREF(modes);
        if (quiet > 0) Py_XSETREF(quiet_state, Py_NewRef(state));
    }
    Py_DECREF(state);
    return quiet;
}

PyObject *errors_are_quiet(PyObject *module, PyObject *unused) {
    int quiet = is_quiet();
    return quiet < 0 ? NULL : PyBool_FromLong(quiet);
}

typedef struct {
    Py_ssize_t elements, greatest_integer;
} Size;

static void measure(PyObject *value, Size *size, int depth) {
    if (PyArray_Check(value)) {
        size->elements = Py_MIN(size->elements + Py_MIN(PyArray_SIZE((PyArrayObject *)value), UNBOUNDED), UNBOUNDED);
    } else if (PyLong_CheckExact(value)) {
        int overflow;
        size->greatest_integer = Py_MAX(size->greatest_integer, PyLong_AsLongAndOverflow(value, &overflow));
    } else if (PyTuple_Check(value) || PyList_Check(value)) {
        for (Py_ssize_t k = 0; depth && k < Py_SIZE(value); k++)
            measure(PySequence_Fast_GET_ITEM(value, k), size, depth - 1);
    } else if (PyDict_Check(value)) {
        PyObject *item;
        for (Py_ssize_t position = 0; depth && PyDict_Next(value, &position, NULL, &item);)
            measure(item, size, depth - 1);
    } else if (!PyArray_IsScalar(value, Generic) &&
               (_PyType_Lookup(Py_TYPE(value), array_name) || _PyType_Lookup(Py_TYPE(value), dlpack_name))) {
        size->elements = UNBOUNDED;
    }
}

static Py_ssize_t size_of(PyObject *const *args, Py_ssize_t count) {
    Size size = {0, 0};
    for (Py_ssize_t k = 0; k < count; k++) measure(args[k], &size, DEEPEST_NESTING);
    return size.elements ? size.elements : size.greatest_integer;
}

PyObject *call_size(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return PyLong_FromSsize_t(size_of(args, count));
}

/* A hit moves to the front, so the list runs from the most recently used to the least. */
static bool try_replays(Dispatcher *self, const Call *call, PyObject **result) {
    PyObject *replays = self->replays;
    for (Py_ssize_t k = 0; k < PyList_GET_SIZE(replays); k++) {
        PyObject *replay = Py_NewRef(PyList_GET_ITEM(replays, k));
        bool hit = Py_IS_TYPE(replay, &ReplayType) && replay_try(replay, call, &self->credit, result);
        if (hit && k > 0 && k < PyList_GET_SIZE(replays) && PyList_GET_ITEM(replays, k) == replay) {
            PyObject **items = PySequence_Fast_ITEMS(replays);
            memmove(items + 1, items, (size_t)k * sizeof *items);
            items[0] = replay;
        }
        Py_DECREF(replay);
        if (hit) return true;
    }
    return false;
}

static PyObject *dispatch(Dispatcher *self, PyObject *const *args, size_t flags, PyObject *keywords) {
    Call call = {args, PyVectorcall_NARGS(flags) + (keywords ? PyTuple_GET_SIZE(keywords) : 0), keywords, self->on_write};
    self->credit = Py_MIN(self->credit + CREDIT_PER_CALL, MOST_CREDIT);
    PyObject *result;
    int quiet = is_quiet();
    if (quiet < 0) return NULL;
    if (quiet && try_replays(self, &call, &result)) {
        self->hits++;
        return result;
    }
    bool plain = self->plain_calls > 0 && size_of(args, call.count) <= self->plain_size;
    self->plain_calls -= plain;
    if (plain && !keywords && self->function && !self->on_write)
        return PyObject_Vectorcall(self->function, args, flags, NULL);
    PyObject *method = PyObject_GetAttr((PyObject *)self, plain ? plain_name : trace_name);
    result = method ? PyObject_Vectorcall(method, args, flags, keywords) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL; /* inherited since 3.12 */
    Dispatcher *self = (Dispatcher *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->vectorcall = (vectorcallfunc)dispatch;
    self->credit = MOST_CREDIT;
    if (!(self->replays = PyList_New(0))) Py_CLEAR(self);
    return (PyObject *)self;
}

static int dispatcher_traverse(Dispatcher *self, visitproc visit, void *arg) {
    Py_VISIT(self->replays);
    Py_VISIT(self->function);
    Py_VISIT(self->on_write);
    return 0;
}

static void dispatcher_dealloc(Dispatcher *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->replays);
    Py_XDECREF(self->function);
    Py_XDECREF(self->on_write);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef members[] = {
    {"_replays", T_OBJECT_EX, offsetof(Dispatcher, replays), READONLY, NULL},
    {"_function", T_OBJECT_EX, offsetof(Dispatcher, function), 0, NULL},
    {"_on_write", T_OBJECT_EX, offsetof(Dispatcher, on_write), 0, NULL},
    {"_credit", T_LONGLONG, offsetof(Dispatcher, credit), READONLY, NULL},
    {"_hits", T_PYSSIZET, offsetof(Dispatcher, hits), 0, NULL},
    {"_plain_size", T_PYSSIZET, offsetof(Dispatcher, plain_size), 0, NULL},
    {"_plain_calls", T_PYSSIZET, offsetof(Dispatcher, plain_calls), 0, NULL},
    {0},
};

PyTypeObject DispatcherType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Dispatcher, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = dispatcher_new,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_dealloc = (destructor)dispatcher_dealloc,
    .tp_members = members,
};
