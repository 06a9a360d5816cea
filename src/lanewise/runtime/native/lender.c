/* The fast path for a call on PyTorch's tensors: it lends their memory to the function as NumPy arrays, without Python.
 *
 * `lanewise.interop.pytorch.lender` says which calls may take it. It declines any other before it has had an effect, and
 * Python then takes that call.
 */
#include "native.h"

/* The fields of a `Terms`. */
typedef enum { KINDS, MODES, PROPERTIES, DTYPES, TAKERS, IS_RECORDING, CURRENT, BEGIN, MARKED, REACH, SUBJECT, TWIN, RECORD } Term;
#define TERM(name) PyTuple_GET_ITEM(lending->terms, name)

typedef struct {
    PyObject *terms;
    PyObject *lent;   /* a list of tensors and their arrays, in turn */
    PyObject *others; /* a list of the function and the objects among its arguments */
    PyObject *inputs; /* a list of the tensors that are to get a gradient, or NULL */
    PyObject *call;
} Lending;

#define NAMES(X) \
    X(dtype) X(shape) X(stride) X(data_ptr) X(untyped_storage) X(requires_grad) X(original) X(checksums) \
    X(report_changes) X(secure) X(result_for) X(view_for) X(__array__) X(__dlpack__) X(__dlpack_device__)
#define DECLARE(name) static PyObject *name##_name;
#define INTERN(name) if (!(name##_name = PyUnicode_InternFromString(#name))) return -1;
NAMES(DECLARE)

int lender_initialize(void) {
    NAMES(INTERN)
    return 0;
}

static PyObject *decline(void) { return PyErr_SetNone(PyExc_NotImplementedError), NULL; }

/* Takes `answer`, which may be NULL, and declines the call unless it is the expected one. */
static bool is(PyObject *answer, PyObject *expected) {
    bool equal = answer && are_equal(answer, expected);
    if (answer && !equal) decline();
    Py_XDECREF(answer);
    return equal;
}

/* Each question is a function, or the name of an attribute, with the answer that it must give. */
static bool are_as_expected(PyObject *questions, PyObject *tensor) {
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(questions); k++) {
        PyObject **pair = PySequence_Fast_ITEMS(PyTuple_GET_ITEM(questions, k));
        PyObject *answer = PyUnicode_CheckExact(pair[0]) ? PyObject_GetAttr(tensor, pair[0])
                                                         : PyObject_Vectorcall(pair[0], &tensor, tensor != NULL, NULL);
        if (!is(answer, pair[1])) return false;
    }
    return true;
}

static bool read_sizes(PyObject *tuple, npy_intp *sizes, npy_intp unit) {
    if (!tuple) return false;
    if (!PyTuple_Check(tuple) || Py_SIZE(tuple) > NPY_MAXDIMS)
        return PyErr_Format(PyExc_ValueError, "a tensor has more than the %d axes that NumPy takes", NPY_MAXDIMS) != NULL;
    for (Py_ssize_t k = 0; k < Py_SIZE(tuple); k++) sizes[k] = PyLong_AsSsize_t(PyTuple_GET_ITEM(tuple, k)) * unit;
    return !PyErr_Occurred();
}

/* An array on the tensor's memory. Its base holds the storage, which the tensor may let go of. `tensor.numpy()` would
 * make the storage unresizable for good. */
static PyObject *array_of(PyObject *tensor, PyArray_Descr *dtype) {
    npy_intp shape[NPY_MAXDIMS], strides[NPY_MAXDIMS] = {0};
    PyObject *sizes = PyObject_GetAttr(tensor, shape_name), *steps = NULL, *address = NULL, *array = NULL;
    if (read_sizes(sizes, shape, 1) &&
        read_sizes(steps = PyObject_CallMethodNoArgs(tensor, stride_name), strides, PyDataType_ELSIZE(dtype)) &&
        (address = PyObject_CallMethodNoArgs(tensor, data_ptr_name))) {
        Window window = {0, 0, dtype, (int)Py_SIZE(sizes), shape, strides, true};
        char *memory = PyLong_AsVoidPtr(address);
        PyObject *storage = NULL;
        if (!PyArray_MultiplyList(shape, window.rank)) array = array_new(dtype, window.rank, shape, NULL);
        else if (!memory) PyErr_SetString(PyExc_TypeError, "a tensor has no memory behind it");
        else if ((storage = PyObject_CallMethodNoArgs(tensor, untyped_storage_name))) array = window_open(&window, storage, memory);
        Py_XDECREF(storage);
    }
    Py_XDECREF(sizes);
    Py_XDECREF(steps);
    Py_XDECREF(address);
    return array;
}

static PyObject *lend(Lending *lending, PyObject *tensor) {
    PyObject *kind = PyObject_GetAttr(tensor, dtype_name), *dtype = kind ? PyDict_GetItem(TERM(DTYPES), kind) : NULL;
    Py_XDECREF(kind);
    PyObject *array = dtype ? array_of(tensor, (PyArray_Descr *)dtype) : decline();
    if (array && (PyList_Append(lending->lent, tensor) < 0 || PyList_Append(lending->lent, array) < 0)) Py_CLEAR(array);
    if (!array || TERM(MARKED) == Py_None) return array;
    PyObject *marked = PyArray_View((PyArrayObject *)array, NULL, (PyTypeObject *)TERM(MARKED));
    if (marked && PyObject_SetAttr(marked, original_name, array) < 0) Py_CLEAR(marked);
    Py_DECREF(array);
    return marked;
}

/* Takes `answer`, which may be NULL. Gives 1 or 0, or -1 with an exception. */
static int truth_of(PyObject *answer) {
    int truth = answer ? PyObject_IsTrue(answer) : -1;
    Py_XDECREF(answer);
    return truth;
}

static PyObject *inward(void *context, PyObject *value) {
    Lending *lending = context;
    PyTypeObject *kind = Py_TYPE(value);
    if (kind == &PyArray_Type) return Py_NewRef(value);
    if (PySet_Contains(TERM(KINDS), (PyObject *)kind) > 0) {
        if (!are_as_expected(TERM(PROPERTIES), value)) return NULL;
        int is_input = truth_of(PyObject_GetAttr(value, requires_grad_name));
        if (is_input > 0) is_input = truth_of(PyObject_CallNoArgs(TERM(IS_RECORDING)));
        if (is_input <= 0) return is_input ? NULL : lend(lending, value);
        if (!lending->inputs && !(lending->inputs = PyList_New(0))) return NULL;
        return PyList_Append(lending->inputs, value) < 0 ? NULL : Py_NewRef(value);
    }
    bool is_array = _PyType_Lookup(kind, __array___name) || _PyType_Lookup(kind, __dlpack___name) ||
                    _PyType_Lookup(kind, __dlpack_device___name);
    if ((is_array && !PyArray_IsScalar(value, Generic)) || PyTuple_Check(value) || PySlice_Check(value) || PyErr_Occurred())
        return decline();
    return PyList_Append(lending->others, value) < 0 ? NULL : Py_NewRef(value);
}

/* Whether a tensor can show the array as it is: PyTorch counts strides in elements, and has no negative ones. */
static bool is_forward(PyArrayObject *array) {
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        if (PyArray_STRIDE(array, axis) < 0 || PyArray_STRIDE(array, axis) % PyArray_ITEMSIZE(array)) return false;
    return PyArray_CheckExact(array) && PyArray_ISBEHAVED(array);
}

static PyObject *view_for(Lending *lending, PyObject *tensor, PyArrayObject *whole, PyArrayObject *view) {
    npy_intp strides[NPY_MAXDIMS], size = PyArray_ITEMSIZE(view);
    int rank = PyArray_NDIM(view);
    for (int axis = 0; axis < rank; axis++) strides[axis] = PyArray_STRIDE(view, axis) / size;
    PyObject *args[] = {lending->call, tensor, PyArray_IntTupleFromIntp(rank, PyArray_DIMS(view)),
                        PyArray_IntTupleFromIntp(rank, strides),
                        PyLong_FromSsize_t((PyArray_BYTES(view) - PyArray_BYTES(whole)) / size)};
    PyObject *result = args[2] && args[3] && args[4] ? PyObject_VectorcallMethod(view_for_name, args, 5, NULL) : NULL;
    for (int k = 2; k < 5; k++) Py_XDECREF(args[k]);
    return result;
}

/* The tensor for an array of the result. A new array and a simple view are done here, and
 * the call's `result_for` does the rest. */
static PyObject *tensor_for(Lending *lending, PyArrayObject *array, PyObject *value) {
    PyObject *take = is_forward(array) ? PyDict_GetItem(TERM(TAKERS), (PyObject *)PyArray_DESCR(array)) : NULL;
    for (Py_ssize_t k = 0; take && k < Py_SIZE(lending->lent); k += 2) {
        PyObject *tensor = PyList_GET_ITEM(lending->lent, k);
        PyArrayObject *whole = (PyArrayObject *)PyList_GET_ITEM(lending->lent, k + 1);
        if (array == whole) return Py_NewRef(tensor);
        if (PyArray_BASE(array) == (PyObject *)whole && PyArray_DESCR(array) == PyArray_DESCR(whole) && PyArray_SIZE(array) &&
            (PyArray_BYTES(array) - PyArray_BYTES(whole)) % PyArray_ITEMSIZE(array) == 0)
            return view_for(lending, tensor, whole, array);
    }
    PyArrayObject *owner = (PyArrayObject *)(PyArray_BASE(array) ? PyArray_BASE(array) : (PyObject *)array);
    bool is_new = take && PyArray_CheckExact(owner) && PyArray_CHKFLAGS(owner, NPY_ARRAY_OWNDATA) &&
                  (owner == array || Py_REFCNT(owner) == 1);
    return is_new ? PyObject_CallOneArg(take, (PyObject *)array) : PyObject_CallMethodOneArg(lending->call, result_for_name, value);
}

static PyObject *outward(void *lending, PyObject *value) {
    if (PyArray_Check(value)) return tensor_for(lending, (PyArrayObject *)value, value);
    if (!PyArray_IsScalar(value, Generic)) return Py_NewRef(value);
    PyObject *array = PyArray_FromScalar(value, NULL);
    if (array) Py_SETREF(array, tensor_for(lending, (PyArrayObject *)array, value));
    return array;
}

/* Ends the loans and empties the list. The call's `secure` gets each tensor whose array someone still holds. */
static bool settle(PyObject *call, PyObject *lent, bool has_returned) {
    int doubts = truth_of(PyObject_GetAttr(call, checksums_name));
    bool settled = doubts == 0 || (doubts > 0 && truth_of(PyObject_CallMethodNoArgs(call, report_changes_name)) >= 0);
    for (Py_ssize_t k = 0; settled && has_returned && k < Py_SIZE(lent); k += 2) {
        PyArrayObject *array = (PyArrayObject *)PyList_GET_ITEM(lent, k + 1);
        if (Py_REFCNT(array) > 1 && PyArray_BASE(array))
            settled = truth_of(PyObject_CallMethodOneArg(call, secure_name, PyList_GET_ITEM(lent, k))) >= 0;
    }
    return PyList_SetSlice(lent, 0, Py_SIZE(lent), NULL) == 0 && settled;
}

/* Cleans up after a call. Takes its result, or NULL for its exception, and gives the same. */
static PyObject *end_call(PyObject *current, PyObject *token, PyObject *call, PyObject *lent, PyObject *result) {
    PyObject *error = result ? NULL : take_exception();
    if (PyContextVar_Reset(current, token) < 0 || !settle(call, lent, result != NULL)) Py_CLEAR(result);
    Py_DECREF(token);
    raise_again(error);
    return result;
}

/* The arguments as the function is to see them, or NULL with an error if the call is not a usual one. */
static PyObject *prepare(Lending *lending, Exchange *exchange, const Call *call) {
    if (!are_as_expected(TERM(MODES), NULL) || !(lending->lent = PyList_New(0)) || !(lending->others = PyList_New(1))) return NULL;
    PyList_SET_ITEM(lending->others, 0, Py_NewRef(TERM(SUBJECT)));
    PyObject *inner = exchange_all(exchange, INWARD, call->args, call->count);
    if (inner && (lending->inputs ? TERM(RECORD) == Py_None : !Py_SIZE(lending->lent))) Py_SETREF(inner, decline());
    if (!inner || TERM(REACH) == Py_None) return inner;
    size_t count = (size_t)Py_SIZE(lending->others);
    if (!is(PyObject_Vectorcall(TERM(REACH), PySequence_Fast_ITEMS(lending->others), count, NULL), Py_False)) Py_CLEAR(inner);
    return inner;
}

bool lender_takes(PyObject *terms, const Call *call, Py_ssize_t positional, PyObject **result) {
    Lending state = {Py_NewRef(terms)}, *lending = &state;
    Exchange exchange;
    exchange_begin(&exchange, inward, outward, lending);
    PyObject *inner = prepare(lending, &exchange, call), *token = NULL;
    bool takes = inner || !PyErr_ExceptionMatches(PyExc_Exception);
    if (!takes) PyErr_Clear(); /* Python will meet it again, and explain it */
    *result = NULL;
    if (inner && lending->inputs) {
        *result = call_after(TERM(RECORD), lending->inputs, call, positional);
    } else if (inner && (lending->call = PyObject_CallOneArg(TERM(BEGIN), lending->lent)) &&
               (token = PyContextVar_Set(TERM(CURRENT), lending->call))) {
        *result = PyObject_Vectorcall(TERM(TWIN), PySequence_Fast_ITEMS(inner), (size_t)positional, call->keywords);
        *result = exchange_return(&exchange, *result);
    }
    Py_XDECREF(inner);
    exchange_end(&exchange);
    if (token) *result = end_call(TERM(CURRENT), token, lending->call, lending->lent, *result);
    PyObject *held[] = {state.call, state.inputs, state.others, state.lent, state.terms};
    for (size_t k = 0; k < Py_ARRAY_LENGTH(held); k++) Py_XDECREF(held[k]);
    return takes;
}

/* `run_lending(current, call, lent, body)` */
static PyObject *run_lending(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *token = PyContextVar_Set(args[0], args[1]);
    return token ? end_call(args[0], token, args[1], args[2], PyObject_CallNoArgs(args[3])) : NULL;
}

static PyObject *tensor_memory(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    return array_of(args[0], (PyArray_Descr *)args[1]);
}

PyMethodDef lender_functions[] = {FASTCALL(run_lending), FASTCALL(tensor_memory), {0}};
