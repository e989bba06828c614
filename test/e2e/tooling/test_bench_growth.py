"""./dev bench --growth: its table, and the counts of the jobs that test an operator's algorithm."""

import pytest

import modelc
from bench.catalog import GROWTH_SIZES
from bench.growth.__main__ import MOST_BYTES, MOST_KERNELS, format_costs, report
from bench.growth.costs import Costs
from bench.growth.jobs import make_job
from bench.options import parse_options
from harness import describe_program, reference_session


@pytest.mark.parametrize("name", GROWTH_SIZES)
def test_each_job_is_a_valid_model(name):
    job = make_job(name, GROWTH_SIZES[name][0])
    assert all(result.any() for result in reference_session(job.model).run(None, job.inputs))


def count_costs(name, size):
    job = make_job(name, size)
    program = describe_program(modelc.compile(job.model, dims=job.dims, target="native"))
    operations = sum(each["operations"] for each in program["dispatches"])
    return len(program["kernels"]), program["activation_bytes"], operations


@pytest.mark.parametrize(
    "name",
    [
        "overlap_add",
        "scatter_nd_add",
        "unique",
        "sort",
        "label_encoder",
        "dft_symbolic",
        "roi_align",
    ],
)
def test_ten_times_the_size_costs_about_ten_times_as_much(name):
    size = GROWTH_SIZES[name][1]
    kernels, memory, operations = count_costs(name, size)
    assert kernels <= MOST_KERNELS
    assert memory <= MOST_BYTES
    _, more_memory, more_operations = count_costs(name, 10 * size)
    # A transform pads to a power of two, which is 16 times as long.
    assert more_memory <= 17 * memory
    assert more_operations <= 17 * operations


def test_a_stride_adds_no_work_to_a_transposed_convolution():
    (*_, fine), (kernels, _, coarse) = (count_costs("conv_transpose_stride", s) for s in (2, 16))
    assert kernels <= 2
    assert max(fine, coarse) < 3 * 21 * 21 * 4 * 256 * 256


def test_a_missed_goal_is_bold():
    costs = Costs(41, 50, 3_000_000, 0.5, 0.062, 0.002, 0)
    assert format_costs(costs) == ["**41**", "50", "3.0", "0.5", "62.0", "2.0", "**31.0**"]


def test_the_table_has_both_sizes_and_lists_failures(capsys):
    assert report(parse_options(["--growth=overlap_add", "--rounds=1"]))
    assert capsys.readouterr().out.count("| overlap_add") == 2
    assert not report(parse_options(["--growth=sort", "--target=none"]))
    assert "sort at 3200 failed: " in capsys.readouterr().out
