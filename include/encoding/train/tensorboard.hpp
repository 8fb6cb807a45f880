#pragma once

#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {
namespace detail {

/// Castagnoli's CRC, rotated and offset as TFRecord files store it.
inline std::uint32_t masked_crc32c(std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint32_t, 256> remainders{};
    for (std::uint32_t byte = 0; byte < remainders.size(); ++byte) {
      std::uint32_t rest = byte;
      for (int bit = 0; bit < 8; ++bit) rest = (rest >> 1) ^ ((rest & 1) * 0x82F63B78U);
      remainders[byte] = rest;
    }
    return remainders;
  }();
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) crc = (crc >> 8) ^ table[(crc ^ byte) & 255];
  return std::rotr(~crc, 15) + 0xA282EAD8U;
}

}  // namespace detail

/// Scalars in a file that TensorBoard reads, if its name contains "tfevents". It replaces an
/// earlier file of that name. Times are in seconds since 1970.
class EventFile {
 public:
  struct Scalar {
    std::string tag;
    double value = 0;
  };

  EventFile(std::filesystem::path path, double time)
      : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we"), std::fclose) {
    check(file_ != nullptr);
    std::string event;
    protozero::pbf_writer fields(event);
    fields.add_double(event_time, time);
    fields.add_string(event_version, "brain.Event:2");
    write(event);
  }

  /// Readers see them after the next `flush`.
  void add(Index step, double time, std::span<const Scalar> scalars) {
    if (scalars.empty()) return;
    std::string event;
    protozero::pbf_writer fields(event);
    fields.add_double(event_time, time);
    fields.add_int64(event_step, step);
    {
      protozero::pbf_writer summary(fields, event_summary);
      for (const Scalar& scalar : scalars) {
        protozero::pbf_writer value(summary, summary_value);
        value.add_string(value_tag, scalar.tag);
        value.add_float(value_number, static_cast<float>(scalar.value));
      }
    }
    write(event);
  }

  void flush() { check(std::fflush(file_.get()) == 0); }

 private:
  // The fields' numbers in TensorFlow's event.proto and summary.proto.
  static constexpr protozero::pbf_tag_type event_time = 1;
  static constexpr protozero::pbf_tag_type event_step = 2;
  static constexpr protozero::pbf_tag_type event_version = 3;
  static constexpr protozero::pbf_tag_type event_summary = 5;
  static constexpr protozero::pbf_tag_type summary_value = 1;
  static constexpr protozero::pbf_tag_type value_tag = 1;
  static constexpr protozero::pbf_tag_type value_number = 2;

  static std::string little_endian(std::uint64_t value, int bytes) {
    std::string all;
    for (int i = 0; i < bytes; ++i) all += static_cast<char>(value >> 8 * i);
    return all;
  }
  static std::string with_checksum(const std::string& bytes) {
    return bytes + little_endian(detail::masked_crc32c(bytes), 4);
  }
  void write(const std::string& event) {
    const std::string record = with_checksum(little_endian(event.size(), 8)) + with_checksum(event);
    check(std::fwrite(record.data(), 1, record.size(), file_.get()) == record.size());
  }
  void check(bool succeeded) const {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    throw Error(detail::text("cannot write ", path_.string(), ": ", cause));
  }

  std::filesystem::path path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace encoding
