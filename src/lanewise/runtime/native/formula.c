/* Works out sizes, and with them the views and the plans of a tape whose sizes change. `formula.py` writes the formulas. */
#include "native.h"

typedef enum { LOAD, COPY, ADD, MULTIPLY, DIV, MIN, MAX, AT_MOST, UNEQUAL } Operation;

#define FEW_SLOTS 256

static const int64_t *words_of(PyObject *bytes) { return (const int64_t *)PyBytes_AS_STRING(bytes); }

static size_t slot_bytes(PyObject *formula) { return (size_t)words_of(formula)[0] * sizeof(int64_t); }

static int64_t clamped(int64_t number) { return Py_MAX(-MOST_COUNTED, Py_MIN(number, MOST_COUNTED)); }

/* The operands of these two have been clamped. */
static int64_t saturating_add(int64_t a, int64_t b) { return a > 0 && b > MOST_COUNTED - a ? MOST_COUNTED : clamped(a + b); }

static int64_t saturating_multiply(int64_t a, int64_t b) {
    double estimate = (double)a * (double)b; /* the exact product may overflow */
    if (fabs(estimate) > 1.5 * (double)MOST_COUNTED) return estimate > 0 ? MOST_COUNTED : -MOST_COUNTED;
    return clamped(a * b);
}

/* Fills the slots, and returns whether the bounds hold. */
static bool evaluate(PyObject *formula, PyObject *const *operands, int64_t *slots) {
    const int64_t *words = words_of(formula), *code = words + 2 + words[0];
    memcpy(slots, words + 2, slot_bytes(formula));
    for (const int64_t *end = code + 4 * words[1]; code < end; code += 4) {
        int overflow = 0;
        if (code[0] == LOAD) {
            PyObject *operand = operands[code[2]];
            slots[code[1]] = clamped(code[3] < 0 ? PyLong_AsLongLongAndOverflow(operand, &overflow) : words_of(operand)[code[3]]);
            if (overflow) slots[code[1]] = overflow * MOST_COUNTED;
            continue;
        }
        int64_t a = slots[code[2]], b = slots[code[3]], *result = &slots[code[1]];
        switch ((Operation)code[0]) {
        case ADD: *result = saturating_add(a, b); break;
        case MULTIPLY: *result = saturating_multiply(a, b); break;
        case DIV: *result = b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; break;
        case MIN: *result = Py_MIN(a, b); break;
        case MAX: *result = Py_MAX(a, b); break;
        case AT_MOST: if (a > b) return false; break;
        case UNEQUAL: if (a == b) return false; break;
        default: *result = a;
        }
    }
    return true;
}

#define SLOTS(formula)           \
    int64_t few[FEW_SLOTS], *slots = slot_bytes(formula) <= sizeof few ? few : PyMem_Malloc(slot_bytes(formula))
#define FREE_SLOTS() \
    if (slots != few) PyMem_Free(slots)

/* Whether the bounds hold. If memory has run out they do not, and the trace that follows raises the error. */
bool formula_holds(PyObject *formula, PyObject *const *operands) {
    SLOTS(formula);
    bool holds = slots && evaluate(formula, operands, slots);
    FREE_SLOTS();
    return holds;
}

static PyObject *measure(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyArrayObject *array = (PyArrayObject *)args[0];
    size_t half = (size_t)PyArray_NDIM(array) * sizeof(npy_intp);
    PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(2 * half));
    if (bytes && half) {
        memcpy(PyBytes_AS_STRING(bytes), PyArray_DIMS(array), half);
        memcpy(PyBytes_AS_STRING(bytes) + half, PyArray_STRIDES(array), half);
    }
    return bytes;
}

static PyObject *size_of(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    SLOTS(args[0]);
    if (!slots) return PyErr_NoMemory();
    evaluate(args[0], args + 1, slots);
    PyObject *size = PyLong_FromLongLong(slots[0]);
    FREE_SLOTS();
    return size;
}

static PyObject *sized_view_of(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    SLOTS(args[2]);
    Windows windows = {0};
    PyObject *view = NULL;
    if (!slots) return PyErr_NoMemory();
    if (windows_from(args[1], &windows)) {
        evaluate(args[2], args + 3, slots);
        Window window = windows.items[0];
        window.offset = slots[0];
        window.shape = (npy_intp *)slots + 1;
        window.strides = window.shape + window.rank;
        view = window_view(&window, args[0]);
    }
    windows_free(&windows);
    FREE_SLOTS();
    return view;
}

/* A copy of the model plan with the numbers in `slots`. It takes over that block, and keeps all its parts there. */
static PyObject *plan_like(Plan *model, int64_t *slots, size_t slots_size, const Windows *outputs) {
    Plan *plan = (Plan *)PlanType.tp_alloc(&PlanType, 0);
    if (!plan) return PyMem_Free(slots), NULL;
    plan->description = Py_NewRef(model);
    plan->block = slots;
    plan->steps = (Step *)((char *)slots + slots_size);
    plan->step_count = model->step_count;
    plan->inputs = (Windows){model->inputs.count, (Window *)(plan->steps + plan->step_count)};
    plan->outputs = (Windows){outputs->count, plan->inputs.items + plan->inputs.count};
    plan->workspace = *slots++;
    for (Py_ssize_t k = 0; k < plan->inputs.count; k++) plan->inputs.items[k].offset = *slots++;
    for (Window *output = plan->outputs.items; output < plan->outputs.items + outputs->count; output++) {
        *output = outputs->items[output - plan->outputs.items];
        output->shape = (npy_intp *)slots;
        output->strides = output->shape + output->rank;
        slots += 2 * output->rank;
    }
    for (Py_ssize_t k = 0; k < plan->step_count; k++) {
        Step *step = &plan->steps[k];
        *step = (Step){{model->steps[k].launch.kernel, slots + 3, slots[0], slots[2]}};
        plan_count(plan, slots[1], slots[2]);
        slots += 3 + model->steps[k].number_count;
    }
    return (PyObject *)plan;
}

/* The first of the plans whose bounds hold, at these sizes. The planner adds one if there is none. */
PyObject *plan_at(PyObject *plans, PyObject *planner, PyObject *const *operands, Py_ssize_t count, const Windows *outputs) {
    for (;;) {
        for (Py_ssize_t k = 0; k < PyList_GET_SIZE(plans); k++) {
            PyObject *formula = PyTuple_GET_ITEM(PyList_GET_ITEM(plans, k), 0);
            Plan *model = (Plan *)PyTuple_GET_ITEM(PyList_GET_ITEM(plans, k), 1);
            size_t parts = (size_t)model->step_count * sizeof(Step) + (size_t)(model->inputs.count + outputs->count) * sizeof(Window);
            int64_t *slots = PyMem_Malloc(slot_bytes(formula) + parts);
            if (!slots) return PyErr_NoMemory();
            if (evaluate(formula, operands, slots)) return plan_like(model, slots, slot_bytes(formula), outputs);
            PyMem_Free(slots);
        }
        PyObject *done = PyObject_Vectorcall(planner, operands, (size_t)count, NULL);
        if (!done) return NULL;
        Py_DECREF(done);
    }
}

/* What a replay's RUN_SIZED does, for the trace that writes it. */
static PyObject *run_sized(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    Windows outputs = {0};
    PyObject *results = NULL;
    if (windows_from(args[4], &outputs)) {
        Plan *plan = (Plan *)plan_at(args[0], args[1], args + 5, count - 5, &outputs);
        if (plan) results = plan_results(plan, args[3], args[2], plan->inputs.items, plan->outputs.items);
        Py_XDECREF(plan);
    }
    windows_free(&outputs);
    return results;
}

PyMethodDef formula_functions[] = {FASTCALL(measure), FASTCALL(size_of), FASTCALL(sized_view_of), FASTCALL(run_sized), {0}};
