/* Executable memory, and what the processor can run. Both depend on the system. */
#include "native.h"

#include <structmember.h>
#include <sys/mman.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

typedef struct {
    PyObject_HEAD
    char *pages;
    Py_ssize_t size, address;
    PyObject *weak_references;
} MachineCode;

/* The pages are never writable and executable at once. */
static PyObject *code_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *image;
    Py_ssize_t entry;
    if (!PyArg_ParseTuple(args, "Yn", &image, &entry)) return NULL;
    MachineCode *code = (MachineCode *)type->tp_alloc(type, 0);
    if (!code) return NULL;
    size_t size = (size_t)(code->size = PyByteArray_GET_SIZE(image));
    char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages != MAP_FAILED) code->pages = memcpy(pages, PyByteArray_AS_STRING(image), size);
    if (pages == MAP_FAILED || mprotect(pages, size, PROT_READ | PROT_EXEC) < 0) {
        PyErr_Format(errno == ENOMEM ? PyExc_MemoryError : PyExc_OSError,
                     "the system gives no executable memory for a kernel: %s", strerror(errno));
        Py_DECREF(code);
        return NULL;
    }
    __builtin___clear_cache(pages, pages + size);
    code->address = (Py_ssize_t)(pages + entry);
    return (PyObject *)code;
}

static void code_dealloc(MachineCode *code) {
    if (code->weak_references) PyObject_ClearWeakRefs((PyObject *)code);
    if (code->pages) munmap(code->pages, (size_t)code->size);
    Py_TYPE(code)->tp_free(code);
}

PyTypeObject MachineCodeType = {
    PyVarObject_HEAD_INIT(NULL, 0)
    .tp_name = "lanewise.runtime._native.MachineCode",
    .tp_basicsize = sizeof(MachineCode),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_weaklistoffset = offsetof(MachineCode, weak_references),
    .tp_new = code_new,
    .tp_dealloc = (destructor)code_dealloc,
    .tp_members = (PyMemberDef[]){{"address", T_PYSSIZET, offsetof(MachineCode, address), READONLY, NULL}, {0}},
};

#ifdef __x86_64__
static bool has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

/* By LLVM's names. Wide registers count only if the system saves them. */
static PyObject *cpu_features(PyObject *module, PyObject *unused) {
    unsigned ignored, basic = 0, first = 0, second = 0, extended = 0, saved = 0;
    __get_cpuid(1, &ignored, &ignored, &basic, &ignored);
    __get_cpuid_count(7, 0, &ignored, &first, &second, &ignored);
    __get_cpuid(0x80000001, &ignored, &ignored, &extended, &ignored);
    if (basic & bit_OSXSAVE) __asm__("xgetbv" : "=a"(saved), "=d"(ignored) : "c"(0));
    const struct {
        const char *name;
        unsigned bit;
    } features[] = {
        {"cx16", basic & bit_CMPXCHG16B},
        {"popcnt", basic & bit_POPCNT},
        {"sse3", basic & bit_SSE3},
        {"ssse3", basic & bit_SSSE3},
        {"sse4.1", basic & bit_SSE4_1},
        {"sse4.2", basic & bit_SSE4_2},
        {"avx", basic & bit_AVX && has_bits(saved, 0x06)},
        {"avx2", first & bit_AVX2},
        {"bmi", first & bit_BMI},
        {"bmi2", first & bit_BMI2},
        {"f16c", basic & bit_F16C},
        {"fma", basic & bit_FMA},
        {"lzcnt", extended & bit_LZCNT},
        {"movbe", basic & bit_MOVBE},
        {"avx512f", first & bit_AVX512F && has_bits(saved, 0xe6)},
        {"avx512bw", first & bit_AVX512BW},
        {"avx512cd", first & bit_AVX512CD},
        {"avx512dq", first & bit_AVX512DQ},
        {"avx512vl", first & bit_AVX512VL},
        {"avx512vbmi", second & bit_AVX512VBMI},
        {"avx512vpopcntdq", second & bit_AVX512VPOPCNTDQ},
        {"avx512bitalg", second & bit_AVX512BITALG},
    };
    PyObject *found = PyDict_New();
    for (size_t k = 0; found && k < Py_ARRAY_LENGTH(features); k++)
        if (PyDict_SetItemString(found, features[k].name, features[k].bit ? Py_True : Py_False) < 0) Py_CLEAR(found);
    return found;
}
#elif defined(__aarch64__)
static PyObject *cpu_features(PyObject *module, PyObject *unused) { return Py_BuildValue("{sO}", "neon", Py_True); }
#else
static PyObject *cpu_features(PyObject *module, PyObject *unused) { return PyDict_New(); }
#endif

PyMethodDef machine_functions[] = {{"cpu_features", cpu_features, METH_NOARGS, NULL}, {0}};
