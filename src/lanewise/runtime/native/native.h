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

#define FASTCALL(name) {#name, (PyCFunction)name, METH_FASTCALL, NULL} /* an entry of a table of functions */

#define MOST_COUNTED (INT64_C(1) << 62) /* sizes saturate here: it stands for any greater number too */

/* arrays.c */

#define ANY_SIZE INT64_MIN /* in a guard: any length above 1, or any stride */

/* An array's layout, and where it lies: `offset` bytes into the memory at one position of a plan's table. */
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
PyObject *window_view(const Window *window, PyObject *base);
bool window_is(const Window *window, PyObject *array);
PyObject *array_new(PyArray_Descr *dtype, int rank, const npy_intp *shape, const npy_intp *strides);

/* plan.c */

typedef struct {
    Launch launch;
    Py_ssize_t number_count;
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
    void *block; /* if the steps and the windows all lie in it, and own nothing */
} Plan;

extern PyTypeObject PlanType;
extern PyObject *watchers; /* a list of functions, which a long run calls whenever it looks for an interrupt */
extern int thread_limit;
extern THREAD_LOCAL bool works_alone; /* this thread's calls leave the pool out */

/* The size of a plan's table: inputs, outputs, the parameter block, the workspace. */
static inline Py_ssize_t table_size(const Plan *plan) { return plan->inputs.count + plan->outputs.count + 2; }

/* `objects` has the table's size and starts with the arrays that hold the inputs, at the offsets of `inputs`. On
 * success, new arrays with the geometry of `outputs` follow them. */
bool plan_execute(const Plan *plan, PyObject **objects, const Window *inputs, const Window *outputs,
                  PyObject *parameters, double *seconds);

PyObject *plan_results(const Plan *plan, PyObject *arrays, PyObject *parameters, const Window *inputs, const Window *outputs);
void plan_count(Plan *plan, int64_t scratch, int64_t work);

/* formula.c */

extern PyMethodDef formula_functions[];

bool formula_holds(PyObject *formula, PyObject *const *operands);
PyObject *plan_at(PyObject *plans, PyObject *planner, PyObject *const *operands, Py_ssize_t count, const Windows *outputs);

/* steps.c */

extern PyObject *absent;
extern PyMethodDef step_functions[];

int steps_initialize(void);
bool are_equal(PyObject *a, PyObject *b);

/* replay.c */

extern PyTypeObject ReplayType;

PyObject *take_exception(void);
void raise_again(PyObject *error); /* takes the reference, which may be NULL; it is the context of any newer error */

typedef struct {
    PyObject *const *args;
    Py_ssize_t count; /* with those given by keyword */
    PyObject *keywords;
} Call;

typedef enum { MISSED, RETURNED, RAISED, STOPPED, FAILED } Outcome;

/* Runs the call by the tuple `replays`. With RETURNED, `*result` is the call's and `*used` the position of the replay
 * that gave it; with RAISED, the same for its exception. With STOPPED it is `(replay, position, registers, exception)`:
 * work was done that must not be repeated. */
Outcome replays_run(PyObject *replays, const Call *call, PyObject **result, Py_ssize_t *used);

/* errors.c */

int errors_initialize(void);
int is_quiet(void);
PyObject *errors_are_quiet(PyObject *module, PyObject *unused);

/* dispatcher.c */

extern PyTypeObject DispatcherType;

int dispatcher_initialize(void);
PyObject *call_after(PyObject *function, PyObject *first, const Call *call, Py_ssize_t positional);

/* exchange.c */

typedef enum { INWARD, OUTWARD } Way;
typedef PyObject *(*Conversion)(void *context, PyObject *value); /* converts a value that is no container */

typedef struct {
    PyObject *key, *value;
} Pair;

typedef struct {
    Pair *slots, few[16];
    size_t size, count;
} Pairs;

/* The conversions of one call.
 * What went in comes out as the same object, and changes to lists and dicts reach the caller's. */
typedef struct {
    Conversion conversions[2];
    void *context;
    Pairs known[2];
    PyObject *lent; /* NULL, or a list of (the caller's list or dict, the function's, the items that that began with) */
} Exchange;

extern PyMethodDef exchange_functions[];

void exchange_begin(Exchange *exchange, Conversion inward, Conversion outward, void *context);
PyObject *exchange_all(Exchange *exchange, Way way, PyObject *const *values, Py_ssize_t count);
PyObject *exchange_return(Exchange *exchange, PyObject *result); /* takes the function's result, or NULL if it raised */
void exchange_end(Exchange *exchange);

/* lender.c */

extern PyMethodDef lender_functions[];

int lender_initialize(void);
bool lender_takes(PyObject *terms, const Call *call, Py_ssize_t positional, PyObject **result);

/* machine.c */

extern PyTypeObject MachineCodeType;
extern PyMethodDef machine_functions[];
