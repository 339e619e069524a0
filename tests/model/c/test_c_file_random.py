from support.c_compare import compare, exported_kernel, flags_for, is_failure


def test_the_largest_size_t_stays_out_of_generated_code(tmp_path):
    kernel = exported_kernel(14951, tmp_path)
    assert not is_failure(compare({14951: kernel}, tmp_path)[14951])


def test_random_kernels_compute_the_same_after_legal_steps(tmp_path):
    kernels = {seed: exported_kernel(seed, tmp_path) for seed in range(40)}
    results = compare(kernels, tmp_path, flags_for(1))
    assert {seed: result for seed, result in results.items() if is_failure(result)} == {}
    ordinary = [outcome for result in results.values() for outcome in result[:3]]
    assert ordinary.count("rewritten") > 0.8 * len(ordinary)
    assert any("original" in result[7:10] for result in results.values())
