#pragma once

#include <bit>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "encoding/core/portable.hpp"
#include "encoding/io/atomic_file.hpp"

namespace encoding {

/// Writes float32 values in C order as a file for `numpy.load`.
inline void write_npy(const std::filesystem::path& path, const std::vector<Index>& shape,
                      std::span<const float> values) {
  static_assert(std::endian::native == std::endian::little);
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (";
  Index count = 1;
  for (const Index side : shape) {
    header += detail::text(side, ", ");
    count *= side;
  }
  detail::require(count == std::ssize(values), "cannot save ", path.string(), ": its shape holds ",
                  count, " values, not ", values.size());
  header += ")}";
  constexpr Index preamble = 10;
  header.resize(round_up(preamble + std::ssize(header) + 1, Index{64}) - preamble - 1, ' ');
  header += '\n';

  AtomicFile file(path);
  file.write(detail::text("\x93NUMPY\1", '\0', static_cast<char>(header.size() % 256),
                          static_cast<char>(header.size() / 256), header));
  file.write(std::as_bytes(values));
  file.commit();
}

}  // namespace encoding
