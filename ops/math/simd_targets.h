// Comes before Highway's headers. Every target compiles a file once more, so on x86 there are only
// the baseline, AVX2, and AVX-512 without and with the integer dot products.
#pragma once

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_RVV)
