import pytest

from gcl_sampler.profiles.names import demangle, family_key, function_key, instance_key, short_name


def test_a_mangled_name_reads_as_cpp_without_any_program_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert demangle("_ZN2ns5scaleIfLi4EEEvPT_i") == "void ns::scale<float, 4>(float*, int)"


def test_a_name_too_long_for_the_runtime_still_gives_its_function():
    assert function_key("_ZN2ns4hugeI" + "Li1E" * 2000 + "EEvv") == "huge"


def test_every_tools_spelling_of_one_instance_has_one_key():
    spellings = [
        "_ZN2ns12_GLOBAL__N_14scanIPKfLb1ELj8EEEvT_",
        "void ns::<unnamed>::scan<const float *, (bool)1, (unsigned int)8>(T1)",
        "void unnamed>::scan<const float *, 1, 8>(T1)",
        "void ns::(anonymous namespace)::scan<float const*, true, 8u>(float const*) [clone .kd]",
    ]
    assert {instance_key(name) for name in spellings} == {"scan<float*,1,8>"}


@pytest.mark.parametrize(
    "name",
    [
        "_Z12triad_kernelPdS_",
        "triad(double*, double*) [clone .kd]",
        "triad.kd",
        "__omp_offloading_2a_d4ce97d__Z5triadPdS__l13.kd",
        "__omp_offloading_802_1b2c_triad_l7",
        "nvkernel__Z5triadPdS__F1L13_2",
        "_ZTSZ4mainE11TriadKernel",
        "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperI5triadEE",
    ],
)
def test_cuda_hip_openmp_and_sycl_names_of_one_kernel_are_one_family(name):
    assert family_key(name) == "triad"


def test_a_short_name_keeps_what_tells_instances_apart():
    name = (
        "std::enable_if<!T7, void>::type at::native::reduce_kernel<512, 1, at::native::ReduceOp<float, "
        "at::native::MeanOps<float, float, float, float>, unsigned int, float, 4> >(T3)"
    )
    assert short_name(name, 50) == "reduce_kernel<512, 1, ReduceOp<MeanOps>>"
    assert short_name(name, 10) == "reduce_ke…"


def test_two_lambdas_of_one_function_stay_apart():
    assert [short_name(f"_ZTSZ4mainEUliE{number}_") for number in ("", "0")] == ["main", "main#2"]


@pytest.mark.parametrize("name", ["=SUM(A1)", "<img src=x>", "a<b>bold</b>", "my kernel", "_Znot", "行列"])
def test_a_name_that_is_not_cpp_is_left_whole(name):
    assert short_name(name) == name


def test_endless_nesting_is_shortened_like_any_other_name():
    assert short_name("k<" * 50_000) == "k<k<k<k>>>"
