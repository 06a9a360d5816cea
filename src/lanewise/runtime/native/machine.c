/* Executable memory for kernels, and the features of the processor. */
#include "native.h"

#include <structmember.h>

typedef struct {
    PyObject_HEAD
    char *pages;
    Py_ssize_t size, address;
    PyObject *weak_references;
} MachineCode;

static PyObject *code_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *image;
    Py_ssize_t entry;
    if (!PyArg_ParseTuple(args, "Yn", &image, &entry)) return NULL;
    MachineCode *code = (MachineCode *)type->tp_alloc(type, 0);
    if (!code) return NULL;
    size_t size = (size_t)(code->size = PyByteArray_GET_SIZE(image));
    if ((code->pages = pages_allocate(size))) memcpy(code->pages, PyByteArray_AS_STRING(image), size);
    if (!code->pages || !pages_make_executable(code->pages, size)) {
        PyErr_Format(errno == ENOMEM ? PyExc_MemoryError : PyExc_OSError,
                     "the system gives no executable memory for a kernel: %s", strerror(errno));
        Py_DECREF(code);
        return NULL;
    }
    code->address = (Py_ssize_t)(code->pages + entry);
    return (PyObject *)code;
}

static void code_dealloc(MachineCode *code) {
    if (code->weak_references) PyObject_ClearWeakRefs((PyObject *)code);
    if (code->pages) pages_free(code->pages, (size_t)code->size);
    Py_TYPE(code)->tp_free(code);
}

static PyMemberDef members[] = {{"address", T_PYSSIZET, offsetof(MachineCode, address), READONLY, NULL}, {0}};

PyTypeObject MachineCodeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.MachineCode",
    .tp_basicsize = sizeof(MachineCode),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(MachineCode, weak_references),
    .tp_new = code_new,
    .tp_dealloc = (destructor)code_dealloc,
    .tp_members = members,
};

#if defined(IS_X86_64)
#define EXTENDED_LEAVES 0x80000000u
#define AVX_REGISTERS 0x06 /* in XCR0 */
#define AVX512_REGISTERS 0xe6

static bool bit(uint32_t word, int position) { return word >> position & 1; }

/* All zeros for a leaf that the processor does not have. */
static Cpuid leaf(uint32_t number) {
    return number <= read_cpuid(number & EXTENDED_LEAVES).eax ? read_cpuid(number) : (Cpuid){0};
}

/* The features have LLVM's names. Wide registers count only if the system saves them. */
static PyObject *cpu_features(PyObject *module, PyObject *unused) {
    Cpuid basic = leaf(1), later = leaf(7), extended = leaf(EXTENDED_LEAVES + 1);
    bool has_osxsave = bit(basic.ecx, 27);
    uint64_t saved = has_osxsave ? read_xcr0() : 0;
    struct {
        const char *name;
        bool is_present;
    } features[] = {
        {"cx16", bit(basic.ecx, 13)},
        {"popcnt", bit(basic.ecx, 23)},
        {"sse3", bit(basic.ecx, 0)},
        {"ssse3", bit(basic.ecx, 9)},
        {"sse4.1", bit(basic.ecx, 19)},
        {"sse4.2", bit(basic.ecx, 20)},
        {"avx", bit(basic.ecx, 28) && (saved & AVX_REGISTERS) == AVX_REGISTERS},
        {"avx2", bit(later.ebx, 5)},
        {"bmi", bit(later.ebx, 3)},
        {"bmi2", bit(later.ebx, 8)},
        {"f16c", bit(basic.ecx, 29)},
        {"fma", bit(basic.ecx, 12)},
        {"lzcnt", bit(extended.ecx, 5)},
        {"movbe", bit(basic.ecx, 22)},
        {"avx512f", bit(later.ebx, 16) && (saved & AVX512_REGISTERS) == AVX512_REGISTERS},
        {"avx512bw", bit(later.ebx, 30)},
        {"avx512cd", bit(later.ebx, 28)},
        {"avx512dq", bit(later.ebx, 17)},
        {"avx512vl", bit(later.ebx, 31)},
        {"avx512vbmi", bit(later.ecx, 1)},
        {"avx512vpopcntdq", bit(later.ecx, 14)},
        {"avx512bitalg", bit(later.ecx, 12)},
    };
    PyObject *found = PyDict_New();
    for (size_t k = 0; found && k < Py_ARRAY_LENGTH(features); k++)
        if (PyDict_SetItemString(found, features[k].name, features[k].is_present ? Py_True : Py_False) < 0) Py_CLEAR(found);
    return found;
}
#elif defined(IS_AARCH64)
static PyObject *cpu_features(PyObject *module, PyObject *unused) { return Py_BuildValue("{sO}", "neon", Py_True); }
#else
static PyObject *cpu_features(PyObject *module, PyObject *unused) { return PyDict_New(); }
#endif

PyMethodDef machine_functions[] = {{"cpu_features", cpu_features, METH_NOARGS, NULL}, {0}};
