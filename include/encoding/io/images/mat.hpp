#pragma once

#include <zlib.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "encoding/io/image.hpp"
#include "encoding/io/images/exif.hpp"

// The label maps in MATLAB level 5 files: SBD's GTcls.Segmentation and PASCAL Context's LabelMap.
namespace encoding::detail {

inline bool is_mat(std::string_view bytes) { return bytes.starts_with("MATLAB"); }

inline void require_mat(bool condition) {
  require(condition, "the MAT file is damaged or cut off; copy it again");
}

struct MatElement {
  static constexpr std::size_t array = 14;
  static constexpr std::size_t compressed = 15;

  std::size_t type = 0;
  std::string_view data;

  [[nodiscard]] std::size_t word(std::size_t position) const {
    return integer_at(data, 4 * position, 4, false);
  }

  /// Takes the next element off the front of `bytes`.
  static MatElement take(std::string_view& bytes) {
    require_mat(bytes.size() >= 8);
    const std::size_t tag = integer_at(bytes, 0, 4, false);
    const bool small = tag >> 16 != 0;
    const std::size_t start = small ? 4 : 8;
    const std::size_t length = small ? tag >> 16 : integer_at(bytes, 4, 4, false);
    require_mat(length <= (small ? 4 : bytes.size() - 8));
    const MatElement element{tag & 0xFFFF, bytes.substr(start, length)};
    const std::size_t end =
        element.type == compressed ? start + length : (start + length + 7) / 8 * 8;
    bytes.remove_prefix(min_of(end, bytes.size()));
    return element;
  }
};

/// Grows with the output, so that a wrong length in the file allocates nothing.
inline std::string inflate_mat(std::string_view packed) {
  z_stream stream{};
  require_mat(inflateInit(&stream) == Z_OK);
  // zlib's input pointer lacks const unless every includer defines ZLIB_CONST.
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream.avail_in = static_cast<uInt>(packed.size());
  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= 4 * max_pixels) {
    bytes.resize(2 * stream.total_out + 65536);
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + stream.total_out);
    stream.avail_out = static_cast<uInt>(bytes.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bytes.resize(stream.total_out);
  inflateEnd(&stream);
  require_mat(status == Z_STREAM_END);
  return bytes;
}

template <class Number>
Mask mat_labels(std::string_view data, Size size) {
  require_sane_size(size);
  require_mat(data.size() == size.area() * sizeof(Number));
  Mask mask(size);
  for (Index i = 0; i < size.area(); ++i) {
    Number number{};
    std::memcpy(&number, &data[i * sizeof number], sizeof number);
    const auto value = static_cast<double>(number);
    require(value >= 0 && value <= 65535 && value == std::floor(value), "it holds ", value,
            ", but labels are integers from 0 to 65535");
    *mask.at(i % size.height, i / size.height) = static_cast<std::uint16_t>(value);
  }
  return mask;
}

/// The parts of an array element.
struct MatArray {
  bool is_struct = false;
  MatElement dimensions;
  std::string_view name;
  std::string_view body;

  explicit MatArray(const MatElement& element) : body(element.data) {
    require_mat(element.type == MatElement::array);
    is_struct = (MatElement::take(body).word(0) & 0xFF) == 2;
    dimensions = MatElement::take(body);
    name = MatElement::take(body).data;
  }

  [[nodiscard]] Mask labels() const {
    require_mat(dimensions.data.size() == 8);
    const Size size{static_cast<Index>(dimensions.word(0)), static_cast<Index>(dimensions.word(1))};
    std::string_view rest = body;
    const MatElement values = MatElement::take(rest);
    switch (values.type) {
      case 1:
        return mat_labels<std::int8_t>(values.data, size);
      case 2:
        return mat_labels<std::uint8_t>(values.data, size);
      case 3:
        return mat_labels<std::int16_t>(values.data, size);
      case 4:
        return mat_labels<std::uint16_t>(values.data, size);
      case 5:
        return mat_labels<std::int32_t>(values.data, size);
      case 6:
        return mat_labels<std::uint32_t>(values.data, size);
      case 7:
        return mat_labels<float>(values.data, size);
      case 9:
        return mat_labels<double>(values.data, size);
      case 12:
        return mat_labels<std::int64_t>(values.data, size);
      default:
        refuse("its labels have the MAT type ", values.type, ", which is not read");
    }
  }

  [[nodiscard]] std::optional<MatElement> field(std::string_view wanted) const {
    std::string_view rest = body;
    const std::size_t width = MatElement::take(rest).word(0);
    const std::string_view names = MatElement::take(rest).data;
    require_mat(width > 0);
    for (std::size_t at = 0; at < names.size(); at += width) {
      const MatElement element = MatElement::take(rest);
      const std::string_view padded = names.substr(at, width);
      if (padded.substr(0, padded.find('\0')) == wanted) return element;
    }
    return std::nullopt;
  }
};

inline Mask decode_mat_labels(std::string_view bytes) {
  require_mat(bytes.size() >= 128);
  require(bytes.substr(124, 4) == std::string_view("\0\1IM", 4),
          "it is no little-endian level 5 MAT file; save it with -v7, or as a PNG");
  for (bytes.remove_prefix(128); !bytes.empty();) {
    MatElement element = MatElement::take(bytes);
    std::string inflated;
    if (element.type == MatElement::compressed) {
      inflated = inflate_mat(element.data);
      std::string_view content = inflated;
      element = MatElement::take(content);
    }
    const MatArray array(element);
    if (array.name == "LabelMap") return array.labels();
    if (!array.is_struct) continue;
    if (const auto field = array.field("Segmentation")) return MatArray(*field).labels();
  }
  refuse("it holds neither GTcls.Segmentation nor LabelMap");
}

}  // namespace encoding::detail
