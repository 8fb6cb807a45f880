#pragma once

#include <zip.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/io/weights/weights_file.hpp"

namespace encoding::detail {

struct CloseZip {
  void operator()(zip_t* archive) const { zip_discard(archive); }
  void operator()(zip_file_t* entry) const { zip_fclose(entry); }
  void operator()(zip_source_t* source) const { zip_source_free(source); }
};

/// The entries of a weights file that is a zip archive.
struct ZipArchive {
  explicit ZipArchive(const WeightsFile& weights) : file(weights) {
    int code = 0;
    handle.reset(zip_open(file.path().c_str(), ZIP_RDONLY, &code));
    if (code == ZIP_ER_NOZIP && !handle) file.cut_off();  // The list of entries comes last.
    if (!handle) file.damaged("its list of zip entries cannot be read");
    for (zip_int64_t index = 0; index < zip_get_num_entries(handle.get(), 0); ++index) {
      zip_stat_t entry;
      if (zip_stat_index(handle.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) {
        file.damaged(zip_strerror(handle.get()));
      }
      entries.emplace(entry.name, entry);
    }
  }

  const WeightsFile& file;
  std::unique_ptr<zip_t, CloseZip> handle;
  std::map<std::string, zip_stat_t> entries;
};

/// Reads one entry from start to end.
class ZipEntry {
 public:
  ZipEntry(const ZipArchive& archive, const std::string& name)
      : file_(archive.file), name_(printable(name)) {
    const auto found = archive.entries.find(name);
    if (found == archive.entries.end()) file_.damaged("it lacks the entry ", name_);
    left_ = found->second.size;
    has_crc_ = found->second.crc != 0;  // PyTorch can be told not to compute it.
    file_.expect_to_unfold(left_);
    handle_.reset(zip_fopen_index(archive.handle.get(), found->second.index, 0));
    if (!handle_) damaged(zip_strerror(archive.handle.get()));
  }

  [[nodiscard]] std::uint64_t left() const { return left_; }

  void read(std::span<std::byte> bytes) {
    expect(bytes.size());
    left_ -= bytes.size();
    while (!bytes.empty()) {
      const zip_int64_t count = zip_fread(handle_.get(), bytes.data(), bytes.size());
      if (count <= 0) damaged(count == 0 ? "it ends early" : zip_file_strerror(handle_.get()));
      bytes = bytes.subspan(static_cast<std::size_t>(count));
    }
  }
  std::string read_text(std::uint64_t length) {
    expect(length);
    std::string bytes(length, '\0');
    read(std::as_writable_bytes(std::span(bytes)));
    return bytes;
  }

  /// Reads past the end, which is when libzip compares the checksum.
  void verify() {
    read_text(left_);
    std::byte more{};
    if (has_crc_ && zip_fread(handle_.get(), &more, 1) != 0) {
      damaged("its content does not match its checksum");
    }
  }

  template <class... Parts>
  [[noreturn]] void damaged(const Parts&... parts) const {
    file_.damaged("in ", name_, ", ", parts...);
  }
  template <class... Parts>
  [[noreturn]] void over_limit(const Parts&... parts) const {
    file_.over_limit(parts...);
  }

 private:
  void expect(std::uint64_t bytes) const {
    if (bytes > left_) damaged("it ends early");
  }

  const WeightsFile& file_;
  std::string name_;
  std::unique_ptr<zip_file_t, CloseZip> handle_;
  std::uint64_t left_ = 0;
  bool has_crc_ = false;
};

using ZipContents = std::vector<std::pair<std::string, std::span<const std::byte>>>;

/// Writes an uncompressed archive, whole or not at all. Equal contents give equal bytes.
inline void write_zip(const std::filesystem::path& path, const ZipContents& contents) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) throw Error(text("cannot write ", path.string(), ": no memory to zip it in"));
  };
  // libzip must seek in what it writes, so the archive is made in memory.
  const std::unique_ptr<zip_source_t, CloseZip> memory(
      zip_source_buffer_create(nullptr, 0, 0, nullptr));
  check(memory != nullptr);
  std::unique_ptr<zip_t, CloseZip> archive(
      zip_open_from_source(memory.get(), ZIP_TRUNCATE, nullptr));
  check(archive != nullptr);
  zip_source_keep(memory.get());
  for (const auto& [name, bytes] : contents) {
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    constexpr zip_uint16_t first_of_1980 = (1 << 5) | 1;
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0 &&
          zip_file_set_dostime(archive.get(), index, 0, first_of_1980, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  [[maybe_unused]] const zip_t* closed = archive.release();

  check(zip_source_open(memory.get()) == 0);
  AtomicFile file(path);
  std::array<std::byte, 1 << 17> block;
  while (const zip_int64_t count = zip_source_read(memory.get(), block.data(), block.size())) {
    check(count > 0);
    file.write(std::span(block).first(static_cast<std::size_t>(count)));
  }
  file.commit();
}

}  // namespace encoding::detail
