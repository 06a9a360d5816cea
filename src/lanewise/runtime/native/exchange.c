/* Swaps another library's arrays, wherever they lie in tuples, lists and dicts, and swaps them back after a call. */
#include "native.h"

static bool is_simple(PyObject *value) {
    return value == Py_None || PyBool_Check(value) || PyLong_CheckExact(value) || PyFloat_CheckExact(value) ||
           PyComplex_CheckExact(value) || PyUnicode_CheckExact(value) || PyBytes_CheckExact(value);
}

static bool is_container(PyObject *value) {
    if (PyTuple_CheckExact(value) || PyList_CheckExact(value) || PyDict_CheckExact(value)) return true;
    return PyTuple_Check(value) && !Py_TYPE(value)->tp_dictoffset && PyObject_HasAttrString(value, "_make");
}

/* The container's items, as a tuple. A dict's items are its keys and values in turn. */
static PyObject *items_of(PyObject *container) {
    if (!PyDict_CheckExact(container)) return PySequence_Tuple(container);
    PyObject *list = PyList_New(0), *key, *value;
    for (Py_ssize_t position = 0; list && PyDict_Next(container, &position, &key, &value);)
        if (PyList_Append(list, key) < 0 || PyList_Append(list, value) < 0) Py_CLEAR(list);
    if (list) Py_SETREF(list, PyList_AsTuple(list));
    return list;
}

static bool are_identical(PyObject *first, PyObject *second) {
    size_t bytes = (size_t)Py_SIZE(first) * sizeof(PyObject *);
    return Py_SIZE(first) == Py_SIZE(second) && !memcmp(PySequence_Fast_ITEMS(first), PySequence_Fast_ITEMS(second), bytes);
}

/* A container of the model's type, with these items. */
static PyObject *built(PyObject *model, PyObject *items) {
    if (PyTuple_CheckExact(model)) return Py_NewRef(items);
    if (PyList_CheckExact(model)) return PySequence_List(items);
    if (PyTuple_Check(model)) return PyObject_CallMethod((PyObject *)&PyTuple_Type, "__new__", "OO", Py_TYPE(model), items);
    PyObject *dict = PyDict_New();
    for (Py_ssize_t k = 0; dict && k < Py_SIZE(items); k += 2)
        if (PyDict_SetItem(dict, PyTuple_GET_ITEM(items, k), PyTuple_GET_ITEM(items, k + 1)) < 0) Py_CLEAR(dict);
    return dict;
}

/* The pairs are a hash table by the address of the key, at most half full. They keep their keys alive. */
static Pair *slot_of(const Pairs *pairs, PyObject *key) {
    size_t position = ((uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15)) >> 32;
    for (;; position++) {
        Pair *pair = &pairs->slots[position & (pairs->size - 1)];
        if (!pair->key || pair->key == key) return pair;
    }
}

static bool put(Pairs *pairs, PyObject *key, PyObject *value) {
    if (2 * pairs->count >= pairs->size) {
        Pair *old = pairs->slots, *slots = PyMem_Calloc(4 * pairs->size, sizeof(Pair));
        size_t size = pairs->size;
        if (!slots) return PyErr_NoMemory() != NULL;
        pairs->slots = slots, pairs->size *= 4;
        for (size_t k = 0; k < size; k++)
            if (old[k].key) *slot_of(pairs, old[k].key) = old[k];
        if (old != pairs->few) PyMem_Free(old);
    }
    Pair *pair = slot_of(pairs, key);
    if (!pair->key) pair->key = Py_NewRef(key), pairs->count++;
    Py_XSETREF(pair->value, Py_NewRef(value));
    return true;
}

void exchange_begin(Exchange *exchange, Conversion inward, Conversion outward, void *context) {
    *exchange = (Exchange){.conversions = {inward, outward}, .context = context};
    for (Pairs *pairs = exchange->known; pairs < exchange->known + 2; pairs++)
        pairs->slots = pairs->few, pairs->size = Py_ARRAY_LENGTH(pairs->few);
}

void exchange_end(Exchange *exchange) {
    for (Pairs *pairs = exchange->known; pairs < exchange->known + 2; pairs++) {
        for (size_t k = 0; k < pairs->size; k++) {
            Py_XDECREF(pairs->slots[k].key);
            Py_XDECREF(pairs->slots[k].value);
        }
        if (pairs->slots != pairs->few) PyMem_Free(pairs->slots);
    }
    Py_XDECREF(exchange->lent);
}

static PyObject *converted(Exchange *exchange, Way way, PyObject *value);

PyObject *exchange_all(Exchange *exchange, Way way, PyObject *const *values, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t k = 0; tuple && k < count; k++) {
        PyObject *item = converted(exchange, way, values[k]);
        if (item) PyTuple_SET_ITEM(tuple, k, item);
        else Py_CLEAR(tuple);
    }
    return tuple;
}

static bool note_lent(Exchange *exchange, PyObject *outer, PyObject *inner, PyObject *items) {
    if (!exchange->lent && !(exchange->lent = PyList_New(0))) return false;
    PyObject *entry = PyTuple_Pack(3, outer, inner, items);
    bool noted = entry && PyList_Append(exchange->lent, entry) == 0;
    Py_XDECREF(entry);
    return noted;
}

/* A container with the converted items: the same one, if none of them changes. */
static PyObject *converted_container(Exchange *exchange, Way way, PyObject *container) {
    if (!put(&exchange->known[way], container, container)) return NULL; /* it may lead back to itself */
    if (Py_EnterRecursiveCall(" in the arguments or the result of a jitted function")) return NULL;
    PyObject *before = items_of(container);
    PyObject *after = before ? exchange_all(exchange, way, PySequence_Fast_ITEMS(before), Py_SIZE(before)) : NULL;
    Py_LeaveRecursiveCall();
    PyObject *result = !after ? NULL : are_identical(before, after) ? Py_NewRef(container) : built(container, after);
    if (result && way == INWARD && !PyTuple_Check(container) && !note_lent(exchange, container, result, after)) Py_CLEAR(result);
    Py_XDECREF(before);
    Py_XDECREF(after);
    return result;
}

static PyObject *converted(Exchange *exchange, Way way, PyObject *value) {
    if (is_simple(value)) return Py_NewRef(value);
    PyObject *result = slot_of(&exchange->known[way], value)->value;
    if (result) return Py_NewRef(result);
    result = is_container(value) ? converted_container(exchange, way, value) : exchange->conversions[way](exchange->context, value);
    if (result && !put(&exchange->known[way], value, result)) Py_CLEAR(result);
    if (result && way == INWARD && !put(&exchange->known[OUTWARD], result, value)) Py_CLEAR(result);
    return result;
}

static bool pass_on_changes(Exchange *exchange, PyObject *outer, PyObject *inner, PyObject *before) {
    PyObject *now = items_of(inner), *done = NULL;
    if (now && are_identical(before, now)) {
        Py_DECREF(now);
        return true;
    }
    PyObject *after = now ? exchange_all(exchange, OUTWARD, PySequence_Fast_ITEMS(now), Py_SIZE(now)) : NULL;
    PyObject *module = after ? PyImport_ImportModule("lanewise.interop.containers") : NULL;
    if (module) done = PyObject_CallMethod(module, "apply_changes", "OO", outer, after);
    Py_XDECREF(module);
    Py_XDECREF(after);
    Py_XDECREF(now);
    Py_XDECREF(done);
    return done != NULL;
}

PyObject *exchange_return(Exchange *exchange, PyObject *result) {
    if (result) Py_SETREF(result, converted(exchange, OUTWARD, result));
    if (!exchange->lent) return result;
    PyObject *error = result ? NULL : take_exception();
    bool passed = true;
    for (Py_ssize_t k = 0; passed && k < PyList_GET_SIZE(exchange->lent); k++) {
        PyObject **entry = PySequence_Fast_ITEMS(PyList_GET_ITEM(exchange->lent, k));
        passed = pass_on_changes(exchange, entry[0], entry[1], entry[2]);
    }
    if (!passed) Py_CLEAR(result);
    raise_again(error);
    return result;
}

static PyObject *by_first(void *functions, PyObject *value) { return PyObject_CallOneArg(((PyObject **)functions)[0], value); }
static PyObject *by_second(void *functions, PyObject *value) { return PyObject_CallOneArg(((PyObject **)functions)[1], value); }

/* `call_exchanged(inward, outward, function, *args, **kwargs)` */
static PyObject *call_exchanged(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    if (count < 3) return PyErr_Format(PyExc_TypeError, "call_exchanged takes three functions");
    Exchange exchange;
    exchange_begin(&exchange, by_first, by_second, (void *)args);
    PyObject *inner = exchange_all(&exchange, INWARD, args + 3, count - 3 + (keywords ? Py_SIZE(keywords) : 0));
    PyObject *result = NULL;
    if (inner) result = PyObject_Vectorcall(args[2], PySequence_Fast_ITEMS(inner), (size_t)(count - 3), keywords);
    if (inner) result = exchange_return(&exchange, result);
    Py_XDECREF(inner);
    exchange_end(&exchange);
    return result;
}

PyMethodDef exchange_functions[] = {
    {"call_exchanged", (PyCFunction)(void (*)(void))call_exchanged, METH_FASTCALL | METH_KEYWORDS, NULL},
    {0},
};
