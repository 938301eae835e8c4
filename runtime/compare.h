// How far a result lies from what was expected.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "onnx_opt/ops/datum.h"

namespace onnx_opt {

// An element passes if |actual - expected| <= absolute + relative * |expected|. By default
// `relative` follows the element type, and `absolute` is `relative` times the median magnitude of
// the expected tensor's nonzero elements. Integers, bools and strings must be equal.
struct Tolerance {
  std::optional<double> relative;
  std::optional<double> absolute;
};

double DefaultRelativeTolerance(DType dtype);

// The element with the largest error of some kind.
struct WorstElement {
  double error = 0;
  // In a sequence, the index of the tensor comes first.
  Ints index;
  double actual = 0;
  double expected = 0;
};

struct Comparison {
  bool ok() const { return mismatch.empty() && out_of_tolerance == 0; }
  // One line, for people.
  std::string ToString() const;

  // Set if kinds, element types, shapes or lengths differ; the figures then say nothing.
  std::string mismatch;
  int64_t elements = 0;
  int64_t out_of_tolerance = 0;
  // Elements that are NaN or infinite on one side and something else on the other. They count as
  // out of tolerance, and stay out of the figures below.
  int64_t non_finite_mismatches = 0;
  // Elements that are NaN on both sides: they pass, but show nothing.
  int64_t shared_nans = 0;
  // The first element that is out of tolerance.
  Ints first_failure;
  WorstElement absolute;
  // Among elements whose expected value is not zero.
  WorstElement relative;
  // 1 if both sides are all zero, and 0 if just one is.
  double cosine = 1;
};

// Tensors must be loaded.
Comparison Compare(const Datum& actual, const Datum& expected, const Tolerance& tolerance = {});

}  // namespace onnx_opt
