#pragma once

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <system_error>

#include "encoding/core/error.hpp"

namespace encoding::detail {

struct CloseInput {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using InputFile = std::unique_ptr<std::FILE, CloseInput>;

[[noreturn]] inline void refuse_unreadable(const std::filesystem::path& path, int code) {
  refuse(path.string(), ": cannot be read: ", std::generic_category().message(code));
}

inline InputFile open_input(const std::filesystem::path& path) {
  InputFile file(std::fopen(path.c_str(), "rb"));
  if (!file) refuse_unreadable(path, errno);
  return file;
}

/// Runs `work` on a file's content, and names the file if the host's memory runs out.
template <class Work>
auto naming_if_too_large(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const std::bad_alloc&) {
    throw OutOfMemory(text("out of memory while reading ", path.string(),
                           "; make it smaller, leave it out, or give the program more memory"));
  }
}

/// All of a file, or of a pipe.
inline std::string file_bytes(const std::filesystem::path& path) {
  const InputFile file = open_input(path);
  std::error_code no_size;
  const auto expected = std::filesystem::file_size(path, no_size);
  std::string bytes;
  const auto resize = [&](std::size_t size) {
    naming_if_too_large(path, [&] { bytes.resize(size); });
  };
  resize(no_size ? 4096 : expected + 1);
  std::size_t filled = 0;
  while (true) {
    filled += std::fread(bytes.data() + filled, 1, bytes.size() - filled, file.get());
    if (std::ferror(file.get()) != 0) refuse_unreadable(path, errno);
    if (std::feof(file.get()) != 0) break;
    resize(2 * bytes.size());
  }
  bytes.resize(filled);
  return bytes;
}

/// Runs `parse`, and puts the file's name before whatever it refuses or has no memory for.
template <class Parse>
auto naming_file(const std::filesystem::path& path, const Parse& parse) {
  try {
    return naming_if_too_large(path, parse);
  } catch (const InputError& error) {
    refuse(path.string(), ": ", error.what());
  }
}

}  // namespace encoding::detail
