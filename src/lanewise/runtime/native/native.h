/* What the files that face Python share. `_native.pyi` describes the module. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL lanewise_numpy_api
#ifndef DEFINES_MODULE
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "pool.h"

/* Room for `count` pointers in a variable `name`: on the stack if they are few, and NULL if memory has run out. */
#define FEW 32
#define POINTERS(type, name, count) \
    type *name##_few[FEW], **name = (count) <= FEW ? name##_few : PyMem_Malloc((size_t)(count) * sizeof(type *))
#define FREE_POINTERS(name) \
    if (name != name##_few) PyMem_Free(name)

/* arrays.c */

/* An array in the memory at one position of a table. */
typedef struct {
    Py_ssize_t position, offset;
    PyArray_Descr *dtype;
    int rank;
    npy_intp *shape, *strides;
    int writable;
} Window;

typedef struct {
    Py_ssize_t count;
    Window *items;
} Windows;

int arrays_initialize(void);
int64_t *integers_from(PyObject *tuple);
int windows_from(PyObject *tuple, void *windows); /* a converter for "O&" */
void windows_free(Windows *windows);
bool window_fits(const Window *window, PyObject *array);
PyObject *window_open(const Window *window, PyObject *owner, char *memory);
void array_take_over(PyArrayObject *view);
PyObject *array_new(PyArray_Descr *dtype, int rank, const npy_intp *shape);

/* plan.c */

typedef struct {
    Launch launch;
    PyObject *function; /* of a host call, or NULL */
    Windows windows;
} Step;

typedef struct {
    PyObject_HEAD
    PyObject *description; /* keeps alive all that the other fields borrow, the machine code too */
    Windows inputs, outputs;
    int64_t workspace, scratch, work;
    Py_ssize_t step_count;
    Step *steps;
} Plan;

extern PyTypeObject PlanType;
extern int thread_limit;
extern _Thread_local bool works_alone; /* this thread's calls leave the pool out */

/* The size of a plan's table: inputs, outputs, the parameter block, the workspace. */
static inline Py_ssize_t table_size(const Plan *plan) { return plan->inputs.count + plan->outputs.count + 2; }

/* `objects` has the table's size and starts with the arrays that hold the inputs, at the offsets of `inputs`. On
 * success, new outputs follow them. */
bool plan_execute(const Plan *plan, PyObject **objects, const Window *inputs, PyObject *parameters, double *seconds);

/* patterns.c */

/* A pattern is a tuple that starts with its kind. `lanewise.jitted.patterns` says what follows. */
typedef enum { SAME, EQUAL, ARRAY, SEQUENCE, MAPPING, FUNCTION, FIELDS, REGISTER, SCALAR, ABSENT, OWNER } Kind;

/* Strong references to the objects that a replay has met or made. */
typedef struct {
    PyObject **items;
    Py_ssize_t count;
} Registers;

/* Runs no Python code and raises nothing. Each array, list, dict and function goes into a register. */
bool pattern_matches(PyObject *pattern, PyObject *value, Registers *registers);
PyObject *pattern_build(PyObject *pattern, const Registers *registers);

/* replay.c */

extern PyTypeObject ReplayType;

typedef struct {
    PyObject *const *args;
    Py_ssize_t count; /* with those given by keyword */
    PyObject *keywords;
    PyObject *on_write; /* NULL, or what a replay calls with each array that it has written */
} Call;

/* Returns false if the replay does not hold for this call. Otherwise `result` is set, or NULL with an exception.
 * One that branches on data is tried only while there is `credit`, which pays for the work of a wrong guess. */
bool replay_try(PyObject *replay, const Call *call, int64_t *credit, PyObject **result);

/* dispatcher.c */

extern PyTypeObject DispatcherType;

int dispatcher_initialize(void);
PyObject *call_size(PyObject *module, PyObject *const *args, Py_ssize_t count);
PyObject *errors_are_quiet(PyObject *module, PyObject *unused);

/* exporter.c */

extern PyTypeObject ExporterType;
