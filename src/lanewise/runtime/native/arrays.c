/* Checks, views and allocates NumPy arrays. */
#include "native.h"

#include "buffers.h"

/* Below this, switching NumPy's allocator costs more than alignment and reuse save. */
#define LARGE_BYTES (32 << 10)

static void *handle_malloc(void *context, size_t size) { return buffer_acquire(size); }

static void *handle_calloc(void *context, size_t count, size_t size) {
    void *data = buffer_acquire(count * size);
    return data ? memset(data, 0, count * size) : NULL;
}

static void handle_free(void *context, void *data, size_t size) {
    if (data) buffer_release(data);
}

static void *handle_realloc(void *context, void *old, size_t size) {
    void *data = buffer_acquire(size);
    if (data && old) {
        memcpy(data, old, Py_MIN(size, buffer_capacity(old)));
        buffer_release(old);
    }
    return data;
}

static PyDataMem_Handler handler = {"lanewise", 1, {NULL, handle_malloc, handle_calloc, handle_realloc, handle_free}};
static PyObject *handler_capsule;

int arrays_initialize(void) {
    handler_capsule = PyCapsule_New(&handler, "mem_handler", NULL);
    return handler_capsule ? 0 : -1;
}

static PyObject *array_new_as_usual(PyArray_Descr *dtype, int rank, const npy_intp *shape, const npy_intp *strides) {
    Py_INCREF(dtype);
    return PyArray_NewFromDescr(&PyArray_Type, dtype, rank, shape, strides, NULL, 0, NULL);
}

PyObject *array_new(PyArray_Descr *dtype, int rank, const npy_intp *shape, const npy_intp *strides) {
    double bytes = (double)PyDataType_ELSIZE(dtype);
    for (int axis = 0; axis < rank; axis++) bytes *= (double)shape[axis];
    if (bytes < LARGE_BYTES) return array_new_as_usual(dtype, rank, shape, bytes ? strides : NULL);

    PyObject *usual = PyDataMem_SetHandler(handler_capsule);
    if (!usual) return NULL;
    PyObject *array = array_new_as_usual(dtype, rank, shape, strides), *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *ours = PyDataMem_SetHandler(usual);
    Py_DECREF(usual);
    PyErr_Restore(type, value, traceback);
    if (!ours) {
        Py_XDECREF(array);
        return PyErr_NoMemory();
    }
    Py_DECREF(ours);
    return array;
}

int64_t *integers_from(PyObject *tuple) {
    int64_t *integers = PyMem_New(int64_t, PyTuple_GET_SIZE(tuple));
    if (!integers) return (int64_t *)PyErr_NoMemory();
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(tuple); k++) {
        integers[k] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, k));
        if (PyErr_Occurred()) {
            PyMem_Free(integers);
            return NULL;
        }
    }
    return integers;
}

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "Lanewise needs a 64-bit platform");

static bool window_from(PyObject *tuple, Window *window) {
    PyObject *shape, *strides;
    if (!PyArg_ParseTuple(tuple, "nnO!O!O!p", &window->position, &window->offset, &PyArrayDescr_Type, &window->dtype,
                          &PyTuple_Type, &shape, &PyTuple_Type, &strides, &window->writable))
        return false;
    window->rank = (int)PyTuple_GET_SIZE(shape);
    if (PyTuple_GET_SIZE(strides) != window->rank) {
        PyErr_SetString(PyExc_ValueError, "a window needs one stride for each axis");
        return false;
    }
    return (window->shape = (npy_intp *)integers_from(shape)) && (window->strides = (npy_intp *)integers_from(strides));
}

int windows_from(PyObject *tuple, void *destination) {
    Windows *windows = destination;
    Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0) return false;
    if (!(windows->items = PyMem_Calloc((size_t)count, sizeof(Window)))) return PyErr_NoMemory() != NULL;
    windows->count = count;
    for (Py_ssize_t k = 0; k < count; k++)
        if (!window_from(PyTuple_GET_ITEM(tuple, k), &windows->items[k])) return false;
    return true;
}

void windows_free(Windows *windows) {
    for (Py_ssize_t k = 0; k < windows->count; k++) {
        PyMem_Free(windows->items[k].shape);
        PyMem_Free(windows->items[k].strides);
    }
    PyMem_Free(windows->items);
}

/* Whether code compiled for the window may run on the array. A stride that is never taken may be anything. */
bool window_fits(const Window *window, PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (!PyArray_Check(object) || PyArray_NDIM(array) != window->rank) return false;
    if (window->writable && !PyArray_ISWRITEABLE(array)) return false;
    bool strides_fit = true;
    for (int axis = 0; axis < window->rank; axis++) {
        if (PyArray_DIM(array, axis) != window->shape[axis]) return false;
        strides_fit &= window->shape[axis] == 1 || PyArray_STRIDE(array, axis) == window->strides[axis];
    }
    if (!strides_fit && PyArray_SIZE(array) > 0) return false;
    return PyArray_DESCR(array) == window->dtype || PyArray_EquivTypes(PyArray_DESCR(array), window->dtype);
}

/* A view of all of an array's bytes becomes their owner, and the array a view of it. Any other is left as it is. */
void array_take_over(PyArrayObject *view) {
    PyArrayObject *owner = (PyArrayObject *)PyArray_BASE(view);
    if (!owner || !PyArray_CheckExact(owner) || !PyArray_CHKFLAGS(owner, NPY_ARRAY_OWNDATA) || PyArray_BASE(owner) ||
        PyArray_DATA(owner) != PyArray_DATA(view) || PyArray_NBYTES(owner) != PyArray_NBYTES(view))
        return;
    PyArrayObject_fields *from = (PyArrayObject_fields *)owner, *to = (PyArrayObject_fields *)view;
    to->mem_handler = from->mem_handler, from->mem_handler = NULL;
    to->flags |= NPY_ARRAY_OWNDATA, from->flags &= ~NPY_ARRAY_OWNDATA;
    to->base = NULL, from->base = Py_NewRef(view);
    Py_DECREF(owner);
}

/* Equal dtypes can still be told apart: by `is` for NumPy's own instances, by their scalar type, by their metadata. */
static bool dtypes_are_alike(PyArray_Descr *a, PyArray_Descr *b) {
    if (a == b) return true;
    if (a->typeobj != b->typeobj || PyDataType_METADATA(a) || PyDataType_METADATA(b)) return false;
    PyArray_Descr *usual = PyDataType_ISLEGACY(a) ? PyArray_DescrFromType(a->type_num) : NULL;
    bool are_copies = a != usual && b != usual;
    Py_XDECREF(usual);
    return are_copies && PyArray_EquivTypes(a, b);
}

/* Whether Python could tell the array's geometry from the window's. */
bool window_is(const Window *window, PyObject *object) {
    PyArrayObject *array = (PyArrayObject *)object;
    if (PyArray_NDIM(array) != window->rank || !PyArray_ISWRITEABLE(array) != !window->writable) return false;
    for (int axis = 0; axis < window->rank; axis++) {
        npy_intp size = window->shape[axis], stride = window->strides[axis];
        if (size == ANY_SIZE ? PyArray_DIM(array, axis) < 2 : PyArray_DIM(array, axis) != size) return false;
        if (stride != ANY_SIZE && PyArray_STRIDE(array, axis) != stride) return false;
    }
    return dtypes_are_alike(PyArray_DESCR(array), window->dtype);
}

/* A view of `base`. It has the base's own type, so that a view of a memmap is one too. */
PyObject *window_view(const Window *window, PyObject *base) {
    Py_INCREF(window->dtype);
    PyObject *view = PyArray_NewFromDescr(Py_TYPE(base), window->dtype, window->rank, window->shape, window->strides,
                                          PyArray_BYTES((PyArrayObject *)base) + window->offset,
                                          window->writable ? NPY_ARRAY_WRITEABLE : 0, base);
    if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(base)) < 0) Py_CLEAR(view);
    return view;
}

/* An array on `memory`. It holds `owner`, since a traceback or a careless function may keep it past the run. */
PyObject *window_open(const Window *window, PyObject *owner, char *memory) {
    Py_INCREF(window->dtype);
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, window->dtype, window->rank, window->shape, window->strides,
                                           memory + window->offset, window->writable ? NPY_ARRAY_WRITEABLE : 0, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(owner)) < 0) Py_CLEAR(array);
    return array;
}
