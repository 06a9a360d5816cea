/* The module `_native`, and its few functions that belong to no other file. */
#define DEFINES_MODULE
#include "native.h"

#include "buffers.h"

static PyObject *set_thread_limit(PyObject *module, PyObject *count) {
    long limit = PyLong_AsLong(count);
    if (PyErr_Occurred()) return NULL;
    thread_limit = (int)Py_MAX(1, Py_MIN(limit, MAX_THREADS));
    Py_RETURN_NONE;
}

static PyObject *get_thread_limit(PyObject *module, PyObject *unused) { return PyLong_FromLong(thread_limit); }

static PyObject *count_usable_cpus(PyObject *module, PyObject *unused) { return PyLong_FromLong(usable_cpus()); }

static PyObject *exchange_works_alone(PyObject *module, PyObject *flag) {
    bool before = works_alone;
    works_alone = Py_IsTrue(flag);
    return PyBool_FromLong(before);
}

static PyObject *kept_bytes(PyObject *module, PyObject *unused) { return PyLong_FromSize_t(buffers_kept()); }

static PyMethodDef functions[] = {
    {"set_thread_limit", set_thread_limit, METH_O, NULL},
    {"get_thread_limit", get_thread_limit, METH_NOARGS, NULL},
    {"usable_cpus", count_usable_cpus, METH_NOARGS, NULL},
    {"exchange_works_alone", exchange_works_alone, METH_O, NULL},
    {"kept_bytes", kept_bytes, METH_NOARGS, NULL},
    {"errors_are_quiet", errors_are_quiet, METH_NOARGS, NULL},
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_size = -1, .m_methods = functions};

PyMODINIT_FUNC PyInit__native(void) {
    if (PyArray_ImportNumPyAPI() < 0 || arrays_initialize() < 0 || steps_initialize() < 0 ||
        errors_initialize() < 0 || dispatcher_initialize() < 0 || lender_initialize() < 0)
        return NULL;
    pool_initialize();
    buffers_initialize();
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddIntMacro(module, MAX_THREADS) < 0) Py_CLEAR(module);
    if (module && PyModule_AddObjectRef(module, "ABSENT", absent) < 0) Py_CLEAR(module);
    if (module && PyModule_AddObjectRef(module, "watchers", watchers = PyList_New(0)) < 0) Py_CLEAR(module);
    PyMethodDef *tables[] = {step_functions, formula_functions, exchange_functions, lender_functions, machine_functions};
    for (size_t k = 0; module && k < Py_ARRAY_LENGTH(tables); k++)
        if (PyModule_AddFunctions(module, tables[k]) < 0) Py_CLEAR(module);
    PyTypeObject *types[] = {&PlanType, &ReplayType, &DispatcherType, &MachineCodeType};
    for (size_t k = 0; module && k < Py_ARRAY_LENGTH(types); k++)
        if (PyModule_AddType(module, types[k]) < 0) Py_CLEAR(module);
    return module;
}
