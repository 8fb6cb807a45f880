#pragma once

// Stops a program that was built for a newer processor with a message, before it dies of an
// illegal instruction.

#ifdef __x86_64__

#include <cpuid.h>
#include <unistd.h>

#include <cstdio>

// The check itself must run on any processor, and so may call nothing that was built for ours.
#define ENCODING_ON_ANY_X86 __attribute__((target("arch=x86-64"), noinline))

namespace encoding::detail {

/// An extension of the instruction set, and the bit by which CPUID reports it.
struct CpuFeature {
  enum Register : unsigned char { eax, ebx, ecx, edx };

  const char* name = nullptr;
  unsigned leaf = 0;
  unsigned subleaf = 0;
  Register holder = eax;
  unsigned bit = 0;
};

/// The name of the first feature that this processor lacks, or null. A nameless one ends the list.
ENCODING_ON_ANY_X86 inline const char* first_missing_feature(const CpuFeature* features) {
  for (; features->name != nullptr; ++features) {
    unsigned values[4];
    __cpuid(features->leaf & 0x80000000U, values[0], values[1], values[2], values[3]);
    if (values[0] < features->leaf) return features->name;
    __cpuid_count(features->leaf, features->subleaf, values[0], values[1], values[2], values[3]);
    if (((values[features->holder] >> features->bit) & 1U) == 0) return features->name;
  }
  return nullptr;
}

/// The extensions that the compiler may use in this file, of those that it uses unasked.
static constexpr CpuFeature features_of_build[] = {
#ifdef __SSE4_2__
    {"SSE4.2", 1, 0, CpuFeature::ecx, 20},
#endif
#ifdef __SSE4A__
    {"SSE4a", 0x80000001, 0, CpuFeature::ecx, 6},
#endif
#ifdef __AVX__
    {"AVX", 1, 0, CpuFeature::ecx, 28},
#endif
#ifdef __FMA__
    {"FMA", 1, 0, CpuFeature::ecx, 12},
#endif
#ifdef __AVX2__
    {"AVX2", 7, 0, CpuFeature::ebx, 5},
#endif
#ifdef __BMI2__
    {"BMI2", 7, 0, CpuFeature::ebx, 8},
#endif
#ifdef __GFNI__
    {"GFNI", 7, 0, CpuFeature::ecx, 8},
#endif
#ifdef __AVXVNNI__
    {"AVX-VNNI", 7, 1, CpuFeature::eax, 4},
#endif
#ifdef __AVX512F__
    {"AVX-512", 7, 0, CpuFeature::ebx, 16},
#endif
#ifdef __AVX512VL__
    {"AVX512-VL", 7, 0, CpuFeature::ebx, 31},
#endif
#ifdef __AVX512VBMI__
    {"AVX512-VBMI", 7, 0, CpuFeature::ecx, 1},
#endif
#ifdef __AVX512VBMI2__
    {"AVX512-VBMI2", 7, 0, CpuFeature::ecx, 6},
#endif
#ifdef __AVX512VNNI__
    {"AVX512-VNNI", 7, 0, CpuFeature::ecx, 11},
#endif
#ifdef __AVX512VPOPCNTDQ__
    {"AVX512-VPOPCNTDQ", 7, 0, CpuFeature::ecx, 14},
#endif
#ifdef __AVX512BF16__
    {"AVX512-BF16", 7, 1, CpuFeature::eax, 5},
#endif
#ifdef __AVX512FP16__
    {"AVX512-FP16", 7, 0, CpuFeature::edx, 23},
#endif
    {}};

/// It runs before the program's static initialisers, which may already use those extensions.
/// Nothing could catch an exception there, so it ends the process.
ENCODING_ON_ANY_X86 __attribute__((constructor(101))) static void check_processor() {
  const char* const missing = first_missing_feature(features_of_build);
  if (missing == nullptr) return;
  std::fputs("error: this program was built for a processor with ", stderr);
  std::fputs(missing, stderr);
  std::fputs(
      ", which this one lacks; build it on this machine, or with -DENCODING_ARCH=x86-64-v3 for any "
      "processor with AVX2 (-DENCODING_ARCH=x86-64 for older ones)\n",
      stderr);
  ::_exit(1);
}

}  // namespace encoding::detail

#undef ENCODING_ON_ANY_X86

#endif
