import pytest

from benchmarks import estimates


def test_the_usual_way_round_a_loop_leaves_out_its_rare_path():
    assembly = """
    .LBB0_1:
        vmulps %ymm0, %ymm1, %ymm1  # a comment
        jne .LBB0_3
    .LBB0_2:
        int3
        jl .LBB0_1
        retq
    .LBB0_3:
        callq rare
        jmp .LBB0_2
    """
    assert estimates.usual_cycle(assembly, 1) == ["jl .LBB0_1", "vmulps %ymm0, %ymm1, %ymm1", "jne .LBB0_3"]


def test_the_usual_way_passes_every_phase_and_no_rare_path_that_is_shorter():
    assembly = """
    .LBB0_1:
        int3
        jae .LBB0_3
        jne .LBB0_4
        vmulps
        vaddps
        vsubps
    .LBB0_2:
        int3
    .LBB0_3:
        jl .LBB0_1
        retq
    .LBB0_4:
        jmp .LBB0_2
    """
    wanted = ["jae .LBB0_3", "jne .LBB0_4", "vmulps", "vaddps", "vsubps", "jl .LBB0_1"]
    assert estimates.usual_cycle(assembly, 2) == wanted


def test_a_double_costs_more_than_a_float_on_every_core():
    program, _ = estimates.find_llvm_mca()
    if program is None:
        pytest.skip("llvm-mca is missing or too old")
    single, double = (estimates.estimate(program, name) for name in ("exp", "exp_f64"))
    assert all(0.2 < single[core] < double[core] / 2 for core in estimates.CORES)
