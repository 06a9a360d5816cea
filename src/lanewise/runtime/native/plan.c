/* Runs a plan whose sizes are all known. It is never changed once made, so any number of threads may run it at once. */
#include "native.h"

#define WORK_WORTH_RELEASING_THE_GIL (10 * MICROSECOND)
#define NANOSECONDS_BETWEEN_SIGNAL_CHECKS 50000000

int thread_limit = 1;
THREAD_LOCAL bool works_alone;

/* A run, with the state of the Python thread that it is for. */
typedef struct {
    Run run;
    PyThreadState *released; /* NULL while this thread holds the GIL */
    int64_t checked_at;
} Caller;

static void release_gil(Caller *caller) {
    if (!caller->released) caller->released = PyEval_SaveThread();
}

static void hold_gil(Caller *caller) {
    if (caller->released) PyEval_RestoreThread(caller->released);
    caller->released = NULL;
}

PyObject *watchers;

static bool call_watchers(void) {
    PyObject *all = PyList_AsTuple(watchers), *result = all ? Py_NewRef(Py_None) : NULL;
    for (Py_ssize_t k = 0; result && k < PyTuple_GET_SIZE(all); k++) Py_SETREF(result, PyObject_CallNoArgs(PyTuple_GET_ITEM(all, k)));
    Py_XDECREF(all);
    Py_XDECREF(result);
    return result != NULL;
}

/* Now and then, takes the GIL to run signal handlers and watchers. Returns whether one has raised. */
static bool interrupted(Run *run) {
    Caller *caller = (Caller *)run;
    if (!caller->released) return false;
    int64_t now = nanoseconds();
    if (!caller->checked_at) caller->checked_at = now;
    if (now - caller->checked_at < NANOSECONDS_BETWEEN_SIGNAL_CHECKS) return false;
    hold_gil(caller);
    bool raised = PyErr_CheckSignals() < 0 || !call_watchers();
    release_gil(caller);
    caller->checked_at = nanoseconds();
    return raised;
}

static bool call_host(const Step *step, PyObject *const *objects, char *const *table) {
    PyObject *arrays = PyTuple_New(step->windows.count);
    for (Py_ssize_t k = 0; arrays && k < step->windows.count; k++) {
        const Window *window = &step->windows.items[k];
        PyObject *array = window_open(window, objects[window->position], table[window->position]);
        PyTuple_SET_ITEM(arrays, k, array);
        if (!array) Py_CLEAR(arrays);
    }
    PyObject *result = arrays ? PyObject_Call(step->function, arrays, NULL) : NULL;
    Py_XDECREF(arrays);
    Py_XDECREF(result);
    return result != NULL;
}

static bool run_steps(const Plan *plan, Caller *caller, PyObject *const *objects, double *seconds) {
    bool going = true;
    for (Py_ssize_t k = 0; going && k < plan->step_count; k++) {
        const Step *step = &plan->steps[k];
        int64_t start = seconds ? nanoseconds() : 0;
        if (step->function) {
            hold_gil(caller);
            going = call_host(step, objects, caller->run.table);
        } else {
            if (plan->work > WORK_WORTH_RELEASING_THE_GIL) release_gil(caller);
            going = pool_launch(&step->launch, &caller->run);
        }
        if (seconds) seconds[k] = 1e-9 * (double)(nanoseconds() - start);
    }
    hold_gil(caller);
    return going;
}

static int threads_for(const Plan *plan) {
    int threads = 1;
    for (Py_ssize_t k = 0; k < plan->step_count && threads < thread_limit; k++)
        threads = Py_MAX(threads, pool_threads_for(&plan->steps[k].launch, thread_limit));
    return threads > 1 && works_alone ? 1 : threads;
}

/* One array holds each thread's scratch memory and then the workspace. */
static PyObject *workspace_new(const Plan *plan, Run *run, char **workspace) {
    static char nothing;
    run->scratch = *workspace = &nothing;
    if (!plan->workspace && !plan->scratch) return Py_NewRef(Py_None);
    if ((double)plan->scratch * run->threads + (double)plan->workspace >= (double)MOST_COUNTED) return PyErr_NoMemory();
    npy_intp scratch = plan->scratch * run->threads, bytes = scratch + plan->workspace + CACHE_LINE;
    PyArray_Descr *byte = PyArray_DescrFromType(NPY_UINT8);
    PyObject *array = array_new(byte, 1, &bytes, NULL);
    Py_DECREF(byte);
    if (!array) return NULL;
    char *data = PyArray_BYTES((PyArrayObject *)array);
    run->scratch = data + (-(uintptr_t)data & (CACHE_LINE - 1));
    *workspace = run->scratch + scratch;
    return array;
}

bool plan_execute(const Plan *plan, PyObject **objects, const Window *inputs, const Window *outputs,
                  PyObject *parameters, double *seconds) {
    Py_ssize_t arrays = plan->inputs.count + plan->outputs.count, made = 0;
    POINTERS(char, table, table_size(plan));
    if (!table) return PyErr_NoMemory() != NULL;
    PyObject **results = objects + plan->inputs.count;
    for (; made < plan->outputs.count; made++) {
        const Window *output = &outputs[made];
        if (!(results[made] = array_new(output->dtype, output->rank, output->shape, output->strides))) break;
    }
    Caller caller = {.run = {interrupted, NULL, NULL, table, threads_for(plan), NULL, plan->scratch}};
    PyObject *workspace = made == plan->outputs.count ? workspace_new(plan, &caller.run, &table[arrays + 1]) : NULL;
    bool finished = false;
    if (workspace) {
        for (Py_ssize_t k = 0; k < arrays; k++) table[k] = PyArray_BYTES((PyArrayObject *)objects[k]);
        for (Py_ssize_t k = 0; k < plan->inputs.count; k++) table[k] += inputs[k].offset;
        table[arrays] = PyBytes_AS_STRING(parameters);
        objects[arrays] = parameters;
        objects[arrays + 1] = workspace;
        finished = run_steps(plan, &caller, objects, seconds);
        Py_DECREF(workspace);
    }
    while (!finished && made > 0) Py_DECREF(results[--made]);
    FREE_POINTERS(table);
    return finished;
}

static bool inputs_fit(const Plan *plan, PyObject *inputs) {
    if (PyTuple_GET_SIZE(inputs) != plan->inputs.count) {
        PyErr_Format(PyExc_ValueError, "the plan takes %zd arrays, not %zd", plan->inputs.count, Py_SIZE(inputs));
        return false;
    }
    for (Py_ssize_t k = 0; k < plan->inputs.count; k++)
        if (!window_fits(&plan->inputs.items[k], PyTuple_GET_ITEM(inputs, k))) {
            PyErr_Format(PyExc_ValueError, "input %zd does not have the (dtype, shape, strides, writability) of %R", k,
                         PyTuple_GET_ITEM(PyTuple_GET_ITEM(plan->description, 0), k));
            return false;
        }
    return true;
}

static PyObject *plan_run(Plan *plan, PyObject *args) {
    PyObject *inputs, *parameters, *outputs = NULL;
    Py_buffer seconds = {0};
    if (!PyArg_ParseTuple(args, "O!S|w*", &PyTuple_Type, &inputs, &parameters, &seconds)) return NULL;
    POINTERS(PyObject, objects, table_size(plan));
    if (!objects) {
        PyErr_NoMemory();
    } else if (seconds.buf && (size_t)seconds.len != (size_t)plan->step_count * sizeof(double)) {
        PyErr_SetString(PyExc_ValueError, "`seconds` needs one float64 for each step");
    } else if (inputs_fit(plan, inputs) && (outputs = PyList_New(plan->outputs.count))) {
        for (Py_ssize_t k = 0; k < plan->inputs.count; k++) objects[k] = PyTuple_GET_ITEM(inputs, k);
        if (!plan_execute(plan, objects, plan->inputs.items, plan->outputs.items, parameters, seconds.buf))
            Py_CLEAR(outputs);
        for (Py_ssize_t k = 0; outputs && k < plan->outputs.count; k++)
            PyList_SET_ITEM(outputs, k, objects[plan->inputs.count + k]);
    }
    FREE_POINTERS(objects);
    PyBuffer_Release(&seconds);
    return outputs;
}

/* Runs the plan as a replay does: the arrays only hold the inputs, and the caller vouches for where those lie in them. */
PyObject *plan_results(const Plan *plan, PyObject *arrays, PyObject *parameters, const Window *inputs, const Window *outputs) {
    POINTERS(PyObject, objects, table_size(plan));
    PyObject *results = objects ? PyList_New(plan->outputs.count) : PyErr_NoMemory();
    for (Py_ssize_t k = 0; results && k < plan->inputs.count; k++) objects[k] = PyTuple_GET_ITEM(arrays, k);
    if (results && !plan_execute(plan, objects, inputs, outputs, parameters, NULL)) Py_CLEAR(results);
    for (Py_ssize_t k = 0; results && k < plan->outputs.count; k++) PyList_SET_ITEM(results, k, objects[plan->inputs.count + k]);
    FREE_POINTERS(objects);
    return results;
}

static PyObject *plan_run_within(Plan *plan, PyObject *args) {
    PyObject *arrays, *parameters, *results = NULL;
    Windows inputs = {0}, outputs = {0};
    if (PyArg_ParseTuple(args, "O!SO&O&", &PyTuple_Type, &arrays, &parameters, windows_from, &inputs, windows_from, &outputs))
        results = plan_results(plan, arrays, parameters, inputs.items, outputs.items);
    windows_free(&inputs);
    windows_free(&outputs);
    return results;
}

/* Adds one launch's scratch and work to the plan's totals. */
void plan_count(Plan *plan, int64_t scratch, int64_t work) {
    plan->scratch = Py_MAX(plan->scratch, (scratch + CACHE_LINE - 1) & -CACHE_LINE);
    plan->work += Py_MIN(work, INT64_MAX - plan->work);
}

static bool step_from(PyObject *tuple, Step *step, Plan *plan) {
    if (PyTuple_Size(tuple) == 2) return PyArg_ParseTuple(tuple, "OO&", &step->function, windows_from, &step->windows);
    PyObject *owner, *numbers;
    unsigned long long address;
    long long tasks, scratch, work;
    if (!PyArg_ParseTuple(tuple, "OKO!LLL", &owner, &address, &PyTuple_Type, &numbers, &tasks, &scratch, &work))
        return false;
    step->launch = (Launch){(Kernel)(uintptr_t)address, integers_from(numbers), tasks, work};
    step->number_count = PyTuple_GET_SIZE(numbers);
    plan_count(plan, scratch, work);
    return step->launch.numbers != NULL;
}

static bool plan_from(PyObject *description, Plan *plan) {
    PyObject *steps;
    long long workspace;
    plan->description = Py_NewRef(description);
    if (!PyArg_ParseTuple(description, "O&O&LO!", windows_from, &plan->inputs, windows_from, &plan->outputs, &workspace,
                          &PyTuple_Type, &steps))
        return false;
    plan->workspace = workspace;
    if (!(plan->steps = PyMem_Calloc((size_t)PyTuple_GET_SIZE(steps), sizeof(Step)))) return PyErr_NoMemory() != NULL;
    plan->step_count = PyTuple_GET_SIZE(steps);
    for (Py_ssize_t k = 0; k < plan->step_count; k++)
        if (!step_from(PyTuple_GET_ITEM(steps, k), &plan->steps[k], plan)) return false;
    return true;
}

static PyObject *plan_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Plan *plan = (Plan *)type->tp_alloc(type, 0);
    if (plan && !plan_from(args, plan)) Py_CLEAR(plan);
    return (PyObject *)plan;
}

static void free_parts(Plan *plan) {
    for (Py_ssize_t k = 0; k < plan->step_count; k++) {
        PyMem_Free(plan->steps[k].launch.numbers);
        windows_free(&plan->steps[k].windows);
    }
    PyMem_Free(plan->steps);
    windows_free(&plan->inputs);
    windows_free(&plan->outputs);
}

static void plan_dealloc(Plan *plan) {
    if (plan->block)
        PyMem_Free(plan->block);
    else
        free_parts(plan);
    Py_XDECREF(plan->description);
    Py_TYPE(plan)->tp_free(plan);
}

static PyMethodDef methods[] = {
    {"run", (PyCFunction)plan_run, METH_VARARGS, NULL},
    {"run_within", (PyCFunction)plan_run_within, METH_VARARGS, NULL},
    {0},
};

PyTypeObject PlanType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.BoundPlan",
    .tp_basicsize = sizeof(Plan),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = plan_new,
    .tp_dealloc = (destructor)plan_dealloc,
    .tp_methods = methods,
};
