#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/core/scan.hpp"
#include "encoding/kernels/scan.hpp"

namespace encoding::detail {

inline void check_scanned_count(Index count) {
  require(count < Index{1} << 31U, "cannot scan ", count, " values; lower `batch_size`");
}

/// Replaces each value of a dense int32 tensor by the sum of those before it.
template <Backend B>
void exclusive_scan(Context<B>& context, const Tensor& values) {
  const Index count = values.shape().count();
  check_scanned_count(count);
  if (count == 0) return;
  if constexpr (ScansAndSelects<B>) {
    context.backend().scan(ExclusiveScan{values.mutable_data<std::int32_t>(), count});
  } else {
    std::vector<std::int32_t> host = context.download_integers(values);
    run_on_host(ExclusiveScan{host.data(), count});
    context.backend().upload(values.mutable_data<void>(), host.data(), values.bytes());
  }
}

/// The rising indices below `count` for which the kernel `holds` is true, as int32 with a row for
/// each. It waits for the back end, to learn their number.
template <Backend B, std::predicate<Index> Predicate>
Tensor select_indices(Context<B>& context, Index count, const Predicate& holds) {
  check_scanned_count(count);
  B& backend = context.backend();
  Tensor indices = context.empty({.width = count}, ElementType::int32);
  if (count == 0) return indices;
  const Tensor bytes = context.empty({.width = ceil_div(count, 4)}, ElementType::int32);
  auto* const marks = bytes.mutable_data<std::uint8_t>();
  backend.for_each(count, MarkIndices<Predicate>{holds, marks});
  std::int32_t found = 0;
  if constexpr (ScansAndSelects<B>) {
    const Tensor total = context.empty({}, ElementType::int32);
    backend.select(SelectMarked{marks, count, indices.mutable_data<std::int32_t>(),
                                total.mutable_data<std::int32_t>()});
    found = context.download_integers(total).front();
  } else {
    std::vector<std::uint8_t> host(static_cast<std::size_t>(count));
    std::vector<std::int32_t> chosen(host.size());
    backend.download(host.data(), marks, host.size());
    run_on_host(SelectMarked{host.data(), count, chosen.data(), &found});
    backend.upload(indices.mutable_data<void>(), chosen.data(), indices.bytes());
  }
  return indices.part(0, {.width = found});
}

}  // namespace encoding::detail
