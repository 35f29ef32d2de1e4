#pragma once

#include <cstdint>

/// What a suite may not exceed. docs/suites.md lists the same numbers.
namespace opcliff::suite {

/// The newest `version:` that is understood, and the one that is written.
inline constexpr int64_t kFormatVersion = 2;

inline constexpr int64_t kMaxFileBytes = int64_t{256} * 1024 * 1024;
/// The depth of lists and mappings, counted through aliases and presets too.
inline constexpr int kMaxNesting = 100;
inline constexpr int kMaxIncludeDepth = 64;
inline constexpr int kMaxIncludes = 10'000;
/// The number of values that the aliases of one file expand to, in total.
inline constexpr int64_t kMaxAliasedValues = 20'000'000;
/// The bytes of text in those values.
inline constexpr int64_t kMaxAliasedBytes = kMaxFileBytes;
/// The bytes of long texts and tensors, counted again each time that a preset, list, template or
/// include repeats one.
inline constexpr int64_t kMaxSuiteBytes = 2 * kMaxFileBytes;
/// Arguments and their parts, once presets and lists are expanded. Tensor elements do not count.
inline constexpr int64_t kMaxTestValues = 250'000;
inline constexpr int64_t kMaxSuiteValues = 30'000'000;
/// The number of tests once templates are expanded.
inline constexpr int64_t kMaxTests = 1'000'000;
inline constexpr int kMaxRank = 64;
inline constexpr int64_t kMaxElements = uint64_t{1} << 40U;

}  // namespace opcliff::suite
