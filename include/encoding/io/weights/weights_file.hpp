#pragma once

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/io/file_bytes.hpp"

namespace encoding::detail {

enum class WeightsFormat : std::uint8_t { safetensors, torch_zip, torch_legacy };

/// A weights file being read. It knows its format by its content, and words the refusals.
class WeightsFile {
 public:
  explicit WeightsFile(std::filesystem::path path) : path_(std::move(path)) {
    std::error_code error;
    require(!std::filesystem::is_directory(path_, error), path_.string(),
            " is a folder; give the weights file in it");
    size_ = std::filesystem::file_size(path_, error);
    require(!error, "cannot read ", path_.string(), ": ", error.message());
    stream_.reset(std::fopen(path_.c_str(), "rbe"));
    if (!stream_) refuse("cannot read ", path_.string(), ": ", last_cause());
    format_ = recognise(read_text(std::min<std::uint64_t>(size_, 512)));
    seek(0);
  }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] WeightsFormat format() const { return format_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// Refuses the file unless that many more bytes follow. Call it before allocating for them.
  void expect(std::uint64_t bytes) const {
    if (bytes > size_ - position_) cut_off();
  }

  /// Views and compression let a file describe more bytes than it has. This refuses a total that
  /// is out of all proportion.
  void expect_to_unfold(std::uint64_t bytes) const {
    const std::uint64_t limit = (std::uint64_t{64} << 20) + 64 * size_;
    if (bytes > limit) {
      over_limit("it unfolds to at least ", bytes, " bytes; the limit for its size is ", limit);
    }
  }

  void seek(std::uint64_t position) {
    if (position > size_) cut_off();
    if (::fseeko(stream_.get(), static_cast<off_t>(position), SEEK_SET) != 0) cut_off();
    position_ = position;
  }

  void read(std::span<std::byte> bytes) {
    expect(bytes.size());
    if (!bytes.empty() && std::fread(bytes.data(), bytes.size(), 1, stream_.get()) != 1) {
      if (std::ferror(stream_.get()) == 0) cut_off();
      throw Error(text("cannot read ", path_.string(), ": ", last_cause()));
    }
    position_ += bytes.size();
  }
  std::string read_text(std::uint64_t length) {
    expect(length);
    std::string bytes(length, '\0');
    read(std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }
  std::uint64_t read_uint64() {
    std::uint64_t value = 0;
    read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  [[noreturn]] void cut_off() const {
    refuse(path_.string(), " is cut off after ", size_,
           " bytes, as by an incomplete download or copy; fetch it again");
  }
  template <class... Parts>
  [[noreturn]] void damaged(const Parts&... parts) const {
    refuse(path_.string(), " is damaged: ", parts..., "; fetch it again, or use another copy");
  }
  template <class... Parts>
  [[noreturn]] void over_limit(const Parts&... parts) const {
    refuse("cannot read ", path_.string(), ": ", parts...);
  }

 private:
  static std::string last_cause() { return std::generic_category().message(errno); }

  [[nodiscard]] WeightsFormat recognise(std::string_view head) const {
    using namespace std::string_view_literals;
    constexpr auto zip = "PK\x03\x04"sv;
    constexpr auto torch_magic = "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"sv;
    // The high half of a safetensors header's length is zero, which no text is.
    if (head.size() > 8 && head.substr(4, 5) == "\0\0\0\0{"sv) return WeightsFormat::safetensors;
    if (head.starts_with(zip)) return WeightsFormat::torch_zip;
    // The number is pickled: in binary after the protocol and perhaps a frame, or as text.
    if (head.substr(0, 32).find(torch_magic) != std::string_view::npos ||
        head.starts_with("L119547037146038801333356")) {
      return WeightsFormat::torch_legacy;
    }
    refuse(path_.string(), ' ', what_else(head));
  }

  [[nodiscard]] std::string_view what_else(std::string_view head) const {
    if (head.empty()) return "is empty, as after a failed download or copy; fetch it again";
    if (head.starts_with("\xEF\xBB\xBF")) head.remove_prefix(3);
    const std::string_view words =
        head.substr(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
    if (words.starts_with("version https://git-lfs")) {
      return "is a Git LFS pointer, not the weights; run 'git lfs pull', or download the file "
             "itself";
    }
    if (words.starts_with('<') && head.find('\0') == std::string_view::npos) {
      return "is a web page, not the weights; download the file through its direct link";
    }
    if (head.starts_with("\x1F\x8B")) return "is compressed with gzip; unpack it first";
    if (head.size() > 262 && head.substr(257, 5) == "ustar") {
      return "is a tar archive; unpack it and give the weights file in it, or, if PyTorch 0.1 "
             "wrote it, load and save it again with a later one";
    }
    if (std::ranges::all_of(head,
                            [](unsigned char c) { return c >= ' ' || std::isspace(c) != 0; })) {
      return "holds text, such as a server's error message, not weights; look at it, and fetch the "
             "weights again";
    }
    if (head.size() < 32) cut_off();
    if (head.find_first_not_of('\0') == std::string_view::npos) {
      return "starts with only zeros, as after an incomplete download; fetch it again";
    }
    if (head.starts_with('\x80') && head[1] >= 2 && head[1] <= 5) {
      return "is a Python pickle that torch.save did not write; save it with torch.save";
    }
    return "is neither a safetensors nor a PyTorch file, or its first bytes are damaged";
  }

  std::filesystem::path path_;
  InputFile stream_;
  std::uint64_t size_ = 0;
  std::uint64_t position_ = 0;
  WeightsFormat format_ = WeightsFormat::safetensors;
};

}  // namespace encoding::detail
