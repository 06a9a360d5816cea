"""Kernels written by hand, which test the runtime apart from the compiler."""

import functools

import numpy as np

from lanewise import targets
from lanewise.runtime import loader
from lanewise.runtime._native import BoundPlan

INT64 = np.dtype(np.int64)
SECOND = 10**12


class Host:
    name, triple, cpu, features = "host", targets.host().triple, "", ""


def module(factor=3):
    """Task i does `table[1][i] = factor * table[0][i] + 1` by way of scratch, after `numbers[0]` idle rounds."""
    return f"""
@factor = private constant i64 {factor}
define void @kernel(ptr %table, ptr %numbers, i64 %begin, i64 %end, ptr %scratch) nounwind {{
entry:
  %source = load ptr, ptr %table
  %second = getelementptr ptr, ptr %table, i64 1
  %result = load ptr, ptr %second
  %rounds = load i64, ptr %numbers
  %factor = load volatile i64, ptr @factor
  br label %task
task:
  %i = phi i64 [%begin, %entry], [%next, %finish]
  %from = getelementptr i64, ptr %source, i64 %i
  %x = load i64, ptr %from
  store volatile i64 %x, ptr %scratch
  br label %idle
idle:
  %round = phi i64 [0, %task], [%later, %idle]
  %kept = load volatile i64, ptr %scratch
  %later = add i64 %round, 1
  %again = icmp slt i64 %later, %rounds
  br i1 %again, label %idle, label %finish
finish:
  %scaled = mul i64 %kept, %factor
  %y = add i64 %scaled, 1
  %to = getelementptr i64, ptr %result, i64 %i
  store i64 %y, ptr %to
  %next = add i64 %i, 1
  %more = icmp slt i64 %next, %end
  br i1 %more, label %task, label %done
done:
  ret void
}}"""


@functools.cache
def code():
    return loader.load_module(module(), Host)


def vector(length, position=0, written=False, offset=0):
    return position, offset, INT64, (length,), (8,), written


def launch(length, work, rounds=0):
    return code(), code().address, (rounds,), length, 8, work


def plan(length, work=SECOND // 1000, rounds=0):
    """Gives `3 * x + 1`."""
    return BoundPlan((vector(length),), (vector(length),), 0, (launch(length, work, rounds),))


def check(bound, length):
    x = np.arange(length)
    assert np.array_equal(bound.run((x,), b"")[0], 3 * x + 1)
