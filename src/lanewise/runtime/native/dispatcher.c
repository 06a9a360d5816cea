/* The base class of jitted functions: a call tries the replays, and reaches Python only when none holds. */
#include "native.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    PyObject *replays; /* a tuple, so that a call keeps those that it began with */
    PyObject *lender;  /* NULL, or the terms on which calls with tensors need no Python */
    char ignores_errors;
} Dispatcher;

static PyObject *trace_name, *plain_name;

int dispatcher_initialize(void) {
    /* In a static initialiser on Windows this would be the address of a stub, which `dispatcher_new` would not know. */
    DispatcherType.tp_call = PyVectorcall_Call;
    trace_name = PyUnicode_InternFromString("_trace");
    plain_name = PyUnicode_InternFromString("_call_plainly");
    return trace_name && plain_name ? 0 : -1;
}

/* The replays run from the most recently used to the least. */
static void move_to_front(Dispatcher *self, Py_ssize_t used) {
    PyObject *moved = PyTuple_New(PyTuple_GET_SIZE(self->replays));
    if (!moved || used >= PyTuple_GET_SIZE(self->replays) || Py_SIZE(moved) != Py_SIZE(self->replays)) {
        Py_XDECREF(moved);
        PyErr_Clear(); /* the order matters only for speed */
        return;
    }
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(moved); k++)
        PyTuple_SET_ITEM(moved, k, Py_NewRef(PyTuple_GET_ITEM(self->replays, k == 0 ? used : k - (k <= used))));
    Py_SETREF(self->replays, moved);
}

/* Calls a function with `first`, unless that is NULL, before the call's own arguments. */
PyObject *call_after(PyObject *function, PyObject *first, const Call *call, Py_ssize_t positional) {
    POINTERS(PyObject, args, call->count + 1);
    if (!args) return PyErr_NoMemory();
    Py_ssize_t leading = first != NULL;
    args[0] = first;
    for (Py_ssize_t k = 0; k < call->count; k++) args[leading + k] = call->args[k];
    PyObject *result = PyObject_Vectorcall(function, args, (size_t)(leading + positional), call->keywords);
    FREE_POINTERS(args);
    return result;
}

static PyObject *call_method(Dispatcher *self, PyObject *name, PyObject *first, const Call *call, Py_ssize_t positional) {
    PyObject *method = PyObject_GetAttr((PyObject *)self, name);
    PyObject *result = method ? call_after(method, first, call, positional) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *dispatch(Dispatcher *self, PyObject *const *args, size_t flags, PyObject *keywords) {
    Py_ssize_t positional = PyVectorcall_NARGS(flags), used = 0;
    Call call = {args, positional + (keywords ? PyTuple_GET_SIZE(keywords) : 0), keywords};
    int quiet = self->ignores_errors ? 1 : is_quiet();
    if (quiet <= 0) return quiet < 0 ? NULL : call_method(self, plain_name, NULL, &call, positional);
    if (Py_EnterRecursiveCall(" in a jitted function")) return NULL;
    PyObject *result, *replays = Py_NewRef(self->replays);
    Outcome outcome = replays_run(replays, &call, &result, &used);
    if ((outcome == RETURNED || outcome == RAISED) && used > 0 && replays == self->replays) move_to_front(self, used);
    Py_DECREF(replays);
    Py_LeaveRecursiveCall();
    if (outcome == RAISED) raise_again(result);
    if (outcome != STOPPED && outcome != MISSED) return outcome == RETURNED ? result : NULL;
    if (outcome == MISSED && self->lender && lender_takes(self->lender, &call, positional, &result)) return result;
    PyObject *progress = outcome == STOPPED ? result : Py_NewRef(Py_None);
    result = call_method(self, trace_name, progress, &call, positional);
    Py_DECREF(progress);
    return result;
}

static PyObject *dispatcher_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    if (type->tp_call == PyVectorcall_Call) type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL; /* inherited since 3.12 */
    Dispatcher *self = (Dispatcher *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->vectorcall = (vectorcallfunc)dispatch;
    if (!(self->replays = PyTuple_New(0))) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *get_replays(Dispatcher *self, void *unused) { return Py_NewRef(self->replays); }

static int set_replays(Dispatcher *self, PyObject *replays, void *unused) {
    bool are_replays = replays && PyTuple_CheckExact(replays);
    for (Py_ssize_t k = 0; are_replays && k < PyTuple_GET_SIZE(replays); k++)
        are_replays = Py_IS_TYPE(PyTuple_GET_ITEM(replays, k), &ReplayType);
    if (!are_replays) return PyErr_SetString(PyExc_TypeError, "_replays must be a tuple of replays"), -1;
    Py_SETREF(self->replays, Py_NewRef(replays));
    return 0;
}

static PyObject *get_lender(Dispatcher *self, void *unused) { return Py_NewRef(self->lender ? self->lender : Py_None); }

static int set_lender(Dispatcher *self, PyObject *terms, void *unused) {
    Py_XSETREF(self->lender, terms && PyTuple_Check(terms) ? Py_NewRef(terms) : NULL);
    return 0;
}

static int dispatcher_traverse(Dispatcher *self, visitproc visit, void *arg) {
    Py_VISIT(self->replays);
    Py_VISIT(self->lender);
    return 0;
}

static int dispatcher_clear(Dispatcher *self) {
    Py_XSETREF(self->replays, PyTuple_New(0));
    Py_CLEAR(self->lender);
    return 0;
}

static void dispatcher_dealloc(Dispatcher *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->replays);
    Py_XDECREF(self->lender);
    Py_TYPE(self)->tp_free(self);
}

static PyMemberDef members[] = {{"_ignores_errors", T_BOOL, offsetof(Dispatcher, ignores_errors), 0, NULL}, {0}};

static PyGetSetDef properties[] = {
    {"_replays", (getter)get_replays, (setter)set_replays, NULL, NULL},
    {"_lender", (getter)get_lender, (setter)set_lender, NULL, NULL},
    {0},
};

PyTypeObject DispatcherType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Dispatcher, vectorcall),
    .tp_new = dispatcher_new,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_clear = (inquiry)dispatcher_clear,
    .tp_dealloc = (destructor)dispatcher_dealloc,
    .tp_members = members,
    .tp_getset = properties,
};
