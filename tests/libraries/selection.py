"""Which of NumPy's and SciPy's test modules are run, and which of their tests are left out."""

_TESTED = {
    "_core": """api array_coercion einsum function_base half indexing item_selection mem_overlap multiarray
        nep50_promotions numeric regression shape_base ufunc umath""",
    "fft": "helper",
    "lib": """arraypad arraysetops function_base histograms index_tricks nanfunctions packbits polynomial regression
        shape_base stride_tricks twodim_base type_check ufunclike""",
    "linalg": "linalg",
    "polynomial": "chebyshev legendre polynomial",
}
_TESTED_IN_SCIPY = "basic data digamma erfinv logit loggamma ndtr"
MODULES = [f"{package}/tests/test_{name}.py" for package, names in _TESTED.items() for name in names.split()]
"""Those that test a function which has a lowering. Tests that NumPy marks as slow are not run."""
MODULES += [
    f"scipy/special/tests/test_{name}.py"
    for name in ["basic", "data", "digamma", "erfinv", "logit", "loggamma", "ndtr"]
]
SCIPY_TESTS = r"(\b|_)(gammaln|digamma|psi|betaln|erf|erfc|erfcx|erfinv|ndtr|logit|realpart|i[01]e|j[01])(\b|_)"
"""Of SciPy's modules, only the tests whose names have this are run. The rest are of functions that have no lowering."""

LEFT_OUT = {
    "it needs the real function or module, not one that passes for it": """
        TestRegression::test_load_ufunc_pickle TestRegression::test__array_namespace__ TestUfunc::test_pickle
        TestUfunc::test_pickle_withstring TestSpecialMethods::test_wrap TestSpecialMethods::test_ufunc_docstring
        TestAdd_newdoc_ufunc::test_ufunc_arg TestTextSignatures::test_c_func_dispatcher_text_signature""",
    "it counts the calls of an override, and a call that raises is made again for NumPy's message": """
        TestSpecialMethods::test_ufunc_override_mro""",
    "it goes through all registered types, and ml_dtypes adds some": """
        TestRegression::test_correct_hash_dict TestNewBufferProtocol::test_roundtrip_single_types""",
    "it counts the references to a small integer or a dtype, which caches also hold": """
        TestCreationFuncs::test_for_reference_leak test___array___refcount TestRegression::test_refcount_vdot
        test_reduce_casterrors TestBincount::test_dtype_reference_leaks""",
    "it wants NumPy's last bit of a math function, or of a sum": """
        TestSpecialMethods::test_ufunc_override_with_super TestDot::test_dot_3args
        TestNonarrayArgs::test_(std|var)_with_mean_keyword_(keepdims_false|where_nontrivial)""",
    "kernels give no warnings": r"""
        TestUfunc::test_where_warns TestUfunc::test_ufunc_at_inner_loops\[floor_divide-[efd]]
        TestNanFunctions_MeanVarStd::test_(ddof_too_big|empty) TestPower::test_zero_power_nonzero""",
    "a result of broadcast_arrays lacks NumPy's warning against writes to it": """
        test_stride_tricks.py::test_writeable(_memoryview)? TestUfunc::test_broadcast""",
    "it is one of 12,000 on sorts, which have no lowering": """
        test_(arg)?sort_(int|float) test_partition_(int|fp)""",
    "it is about the memory of arrays of 2 GB": """
        TestUfunc::test_identityless_reduction_huge_array""",
}
"""For each reason, patterns for the ends of the tests' names."""
