/* Runs tapes. `lanewise.tape` writes them, and says what each operation does.
 *
 * Each step has a mark. Two tapes with the same mark at a position have the same steps before it.
 * So when a guard fails, another tape may go on from that very step, with the registers as they are.
 */
#include "native.h"

#include <structmember.h>

typedef enum { CALL, LOOKUP, RUN, RUN_SIZED, FREE, SAME, EQUAL, TYPE, ARRAY, HOLDS, CAUGHT, RETURN, RAISE } Operation;

typedef struct {
    Operation operation;
    Py_ssize_t result, count;
    int64_t *operands; /* a register, or below zero a constant */
    PyObject *keywords;
    Windows inputs, outputs;
    int64_t mark;
} Instruction;

typedef struct {
    PyObject_HEAD
    PyObject *description; /* keeps alive all that the other fields borrow */
    PyObject *keywords, *constants, *record;
    Py_ssize_t argument_count, register_count, length;
    Py_ssize_t first_commit; /* the first step that must not be done twice */
    Instruction *steps;
} Replay;

typedef struct {
    PyObject **registers;
    Py_ssize_t used, position;
    PyObject *exception; /* of the step before `position` */
} State;

static PyObject *operand(const Replay *replay, const State *state, const Instruction *step, Py_ssize_t k) {
    int64_t number = step->operands[k];
    return number < 0 ? PyTuple_GET_ITEM(replay->constants, ~number) : state->registers[number];
}

#define OPERAND(k) operand(replay, state, step, k)

/* Registers are filled in order, but a step that raises leaves its own empty. */
static void fill(State *state, Py_ssize_t number, PyObject *value) {
    while (state->used < number) state->registers[state->used++] = NULL;
    state->registers[state->used++] = value;
}

static bool call(const Replay *replay, State *state, const Instruction *step) {
    POINTERS(PyObject, args, step->count);
    if (!args) return PyErr_NoMemory() != NULL;
    for (Py_ssize_t k = 0; k < step->count; k++) args[k] = OPERAND(k);
    size_t positional = (size_t)(step->count - 1 - (step->keywords ? PyTuple_GET_SIZE(step->keywords) : 0));
    PyObject *result = PyObject_Vectorcall(args[0], args + 1, positional, step->keywords);
    FREE_POINTERS(args);
    fill(state, step->result, result);
    return result != NULL;
}

static bool run(const Replay *replay, State *state, const Instruction *step, const Plan *plan, const Window *inputs,
                const Window *outputs) {
    POINTERS(PyObject, objects, table_size(plan));
    if (!objects) return PyErr_NoMemory() != NULL;
    for (Py_ssize_t k = 0; k < plan->inputs.count; k++) objects[k] = OPERAND(2 + k);
    bool finished = PyErr_CheckSignals() == 0 && plan_execute(plan, objects, inputs, outputs, OPERAND(1), NULL);
    for (Py_ssize_t k = 0; finished && k < plan->outputs.count; k++)
        fill(state, step->result + k, objects[plan->inputs.count + k]);
    FREE_POINTERS(objects);
    return finished;
}

static bool run_sized(const Replay *replay, State *state, const Instruction *step) {
    Py_ssize_t first = 3 + step->inputs.count, count = step->count - first;
    POINTERS(PyObject, operands, count);
    if (!operands) return PyErr_NoMemory() != NULL;
    for (Py_ssize_t k = 0; k < count; k++) operands[k] = OPERAND(first + k);
    Plan *plan = (Plan *)plan_at(OPERAND(0), OPERAND(first - 1), operands, count, &step->outputs);
    bool finished = plan && run(replay, state, step, plan, plan->inputs.items, plan->outputs.items);
    Py_XDECREF(plan);
    FREE_POINTERS(operands);
    return finished;
}

static bool holds(const Replay *replay, State *state, const Instruction *step) {
    POINTERS(PyObject, operands, step->count);
    for (Py_ssize_t k = 0; operands && k < step->count; k++) operands[k] = OPERAND(k);
    bool held = operands && formula_holds(operands[0], operands + 1);
    FREE_POINTERS(operands);
    return held;
}

PyObject *take_exception(void) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback) PyException_SetTraceback(value, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);
    return value;
}

void raise_again(PyObject *error) {
    if (error && PyErr_Occurred()) {
        PyObject *newer = take_exception();
        if (newer != error) PyException_SetContext(newer, Py_NewRef(error));
        Py_SETREF(error, newer);
    }
    if (error) PyErr_Restore(Py_NewRef(Py_TYPE(error)), error, PyException_GetTraceback(error));
}

/* Runs steps. Gives the call's result or exception, or NULL with the position at the step that does not hold. */
static PyObject *advance(const Replay *replay, State *state) {
    for (;; state->position++) {
        const Instruction *step = &replay->steps[state->position];
        if ((step->operation == CAUGHT) != (state->exception != NULL)) return NULL;
        switch (step->operation) {
        case CALL:
            if (!call(replay, state, step)) state->exception = take_exception();
            break;
        case LOOKUP: {
            PyObject *value = PyDict_GetItem(OPERAND(0), OPERAND(1));
            fill(state, step->result, Py_NewRef(value ? value : absent));
            break;
        }
        case RUN:
            if (!run(replay, state, step, (Plan *)OPERAND(0), step->inputs.items, step->outputs.items)) state->exception = take_exception();
            break;
        case RUN_SIZED:
            if (!run_sized(replay, state, step)) state->exception = take_exception();
            break;
        case HOLDS:
            if (!holds(replay, state, step)) return NULL;
            break;
        case FREE:
            for (Py_ssize_t k = 0; k < step->count; k++)
                if (step->operands[k] >= 0 && step->operands[k] < state->used) Py_CLEAR(state->registers[step->operands[k]]);
            break;
        case SAME:
            if (OPERAND(0) != OPERAND(1)) return NULL;
            break;
        case EQUAL:
            if (!are_equal(OPERAND(0), OPERAND(1))) return NULL;
            break;
        case TYPE:
            if ((PyObject *)Py_TYPE(OPERAND(0)) != OPERAND(1)) return NULL;
            break;
        case ARRAY:
            if (!window_is(step->inputs.items, OPERAND(0))) return NULL;
            break;
        case CAUGHT:
            if ((PyObject *)Py_TYPE(state->exception) != OPERAND(0)) return NULL;
            fill(state, step->result, state->exception);
            state->exception = NULL;
            break;
        case RETURN:
        case RAISE:
            return Py_NewRef(OPERAND(0));
        }
    }
}

static bool has_form(const Replay *replay, const Call *call) {
    Py_ssize_t named = call->keywords ? PyTuple_GET_SIZE(call->keywords) : 0;
    if (named != PyTuple_GET_SIZE(replay->keywords) || call->count != replay->argument_count) return false;
    for (Py_ssize_t k = 0; k < named; k++) {
        PyObject *given = PyTuple_GET_ITEM(call->keywords, k), *wanted = PyTuple_GET_ITEM(replay->keywords, k);
        if (given != wanted && PyUnicode_Compare(given, wanted)) return false;
    }
    return true;
}

static void forget_after(State *state, Py_ssize_t count) {
    while (state->used > count) Py_XDECREF(state->registers[--state->used]);
}

static PyObject *progress_of(const Replay *replay, State *state) {
    PyObject *registers = PyList_New(state->used);
    for (Py_ssize_t k = 0; registers && k < state->used; k++)
        PyList_SET_ITEM(registers, k, Py_NewRef(state->registers[k] ? state->registers[k] : Py_None));
    if (!registers) return NULL;
    return Py_BuildValue("OnNO", replay, state->position, registers, state->exception ? state->exception : Py_None);
}

Outcome replays_run(PyObject *replays, const Call *call, PyObject **result, Py_ssize_t *used) {
    Py_ssize_t most = 0;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(replays); k++)
        most = Py_MAX(most, ((Replay *)PyTuple_GET_ITEM(replays, k))->register_count);
    POINTERS(PyObject, registers, most);
    if (!registers) return PyErr_NoMemory(), FAILED;
    State state = {registers, 0, 0, NULL};
    const Replay *committed = NULL;
    bool raises = false;
    *result = NULL;
    for (Py_ssize_t k = 0; !*result && k < PyTuple_GET_SIZE(replays); k++) {
        const Replay *replay = (Replay *)PyTuple_GET_ITEM(replays, k);
        if (committed) {
            if (replay->length <= state.position) continue;
            if (replay->steps[state.position].mark != committed->steps[state.position].mark) continue;
        } else {
            if (!has_form(replay, call)) continue;
            forget_after(&state, 0);
            for (Py_ssize_t j = 0; j < call->count; j++) fill(&state, j, Py_NewRef(call->args[j]));
            state.position = 0;
        }
        *result = advance(replay, &state);
        *used = k;
        raises = replay->steps[state.position].operation == RAISE;
        if (committed || state.exception || state.position > replay->first_commit) committed = replay;
    }
    Outcome outcome = !*result ? (committed ? STOPPED : MISSED) : raises ? RAISED : RETURNED;
    if (outcome == STOPPED && !(*result = progress_of(committed, &state))) outcome = FAILED;
    forget_after(&state, 0);
    Py_XDECREF(state.exception);
    FREE_POINTERS(registers);
    return outcome;
}

static bool instruction_from(PyObject *tuple, PyObject *mark, Instruction *step) {
    PyObject *operands;
    if (!PyArg_ParseTuple(tuple, "inO!O!O&O&", &step->operation, &step->result, &PyTuple_Type, &operands,
                          &PyTuple_Type, &step->keywords, windows_from, &step->inputs, windows_from, &step->outputs))
        return false;
    if (!PyTuple_GET_SIZE(step->keywords)) step->keywords = NULL;
    if ((step->mark = PyLong_AsLongLong(mark)) == -1 && PyErr_Occurred()) return false;
    step->count = PyTuple_GET_SIZE(operands);
    return (step->operands = integers_from(operands)) != NULL;
}

static bool replay_from(PyObject *description, Replay *replay) {
    PyObject *steps, *marks;
    replay->description = Py_NewRef(description);
    if (!PyArg_ParseTuple(description, "nO!nO!O!O!nO", &replay->argument_count, &PyTuple_Type, &replay->keywords,
                          &replay->register_count, &PyTuple_Type, &replay->constants, &PyTuple_Type, &steps,
                          &PyTuple_Type, &marks, &replay->first_commit, &replay->record))
        return false;
    if (Py_SIZE(marks) != Py_SIZE(steps)) return PyErr_SetString(PyExc_ValueError, "each step needs one mark"), false;
    if (!(replay->steps = PyMem_Calloc((size_t)PyTuple_GET_SIZE(steps), sizeof(Instruction))))
        return PyErr_NoMemory() != NULL;
    replay->length = PyTuple_GET_SIZE(steps);
    for (Py_ssize_t k = 0; k < replay->length; k++)
        if (!instruction_from(PyTuple_GET_ITEM(steps, k), PyTuple_GET_ITEM(marks, k), &replay->steps[k])) return false;
    return true;
}

static PyObject *replay_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    Replay *replay = (Replay *)type->tp_alloc(type, 0);
    if (replay && !replay_from(args, replay)) Py_CLEAR(replay);
    return (PyObject *)replay;
}

static int replay_traverse(Replay *replay, visitproc visit, void *arg) {
    Py_VISIT(replay->description);
    return 0;
}

static void replay_dealloc(Replay *replay) {
    PyObject_GC_UnTrack(replay);
    for (Py_ssize_t k = 0; k < replay->length; k++) {
        PyMem_Free(replay->steps[k].operands);
        windows_free(&replay->steps[k].inputs);
        windows_free(&replay->steps[k].outputs);
    }
    PyMem_Free(replay->steps);
    Py_XDECREF(replay->description);
    Py_TYPE(replay)->tp_free(replay);
}

static PyMemberDef members[] = {{"record", T_OBJECT_EX, offsetof(Replay, record), READONLY, NULL}, {0}};

PyTypeObject ReplayType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.Replay",
    .tp_basicsize = sizeof(Replay),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = replay_new,
    .tp_traverse = (traverseproc)replay_traverse,
    .tp_dealloc = (destructor)replay_dealloc,
    .tp_members = members,
};
