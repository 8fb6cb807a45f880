#pragma once

// Scans and selections over a whole array of integers: what a back end is asked for, and how the
// host does it. Counts are positive, and below 2^31.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <ranges>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Replaces each value by the sum of those before it.
struct ExclusiveScan {
  std::int32_t* values{};
  Index count{};
};

/// Lists, in rising order, the indices whose marks are not 0.
struct SelectMarked {
  const std::uint8_t* marks{};
  Index count{};
  std::int32_t* indices{};  // with room for `count`
  std::int32_t* found{};    // how many indices were written
};

inline void run_on_host(const ExclusiveScan& scan) {
  std::exclusive_scan(scan.values, scan.values + scan.count, scan.values, 0);
}

inline void run_on_host(const SelectMarked& selection) {
  const std::int32_t* const end =
      std::ranges::copy_if(std::views::iota(0, static_cast<std::int32_t>(selection.count)),
                           selection.indices,
                           [marks = selection.marks](std::int32_t i) { return marks[i] != 0; })
          .out;
  *selection.found = static_cast<std::int32_t>(end - selection.indices);
}

}  // namespace encoding::detail
