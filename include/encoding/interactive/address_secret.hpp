#pragma once

// The secret in the annotation page's address, which keeps other users of the machine out.

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

#include "encoding/data/digest.hpp"
#include "encoding/interactive/file_changes.hpp"
#include "encoding/io/cache_folder.hpp"

namespace encoding::detail {

inline constexpr std::size_t secret_length = 32;
inline constexpr std::string_view secret_digits = "0123456789abcdef";

/// 128 bits from the system's generator, in hexadecimal.
inline std::string random_secret() {
  std::array<std::uint8_t, secret_length> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0)
    throw Error("the system gives no random bytes");
  std::string secret;
  for (const std::uint8_t byte : bytes) secret += secret_digits[byte % secret_digits.size()];
  return secret;
}

/// Compares in a time that does not tell how much of a guess is right.
inline bool is_same_secret(std::string_view guess, std::string_view secret) {
  if (guess.size() != secret.size()) return false;
  int differences = 0;
  for (std::size_t i = 0; i < secret.size(); ++i) differences |= guess[i] ^ secret[i];
  return differences == 0;
}

/// Each folder of pictures has its own secret, so an address opens no other.
inline std::filesystem::path secret_file_of(const std::filesystem::path& pictures) {
  const std::string folder = std::filesystem::weakly_canonical(std::filesystem::absolute(pictures));
  return in_cache_folder("annotate-" + Digest().add(folder).hex());
}

inline bool is_private_file(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
         status.st_uid == ::geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/// The secret in a file; none if the file is missing or damaged, or others could have read it.
inline std::optional<std::string> read_secret(const std::filesystem::path& file) {
  const int descriptor = ::open(file.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  std::string secret(secret_length, '\0');
  const bool whole = is_private_file(descriptor) &&
                     ::read(descriptor, secret.data(), secret.size()) == std::ssize(secret);
  ::close(descriptor);
  if (!whole || secret.find_first_not_of(secret_digits) != std::string::npos) return std::nullopt;
  return secret;
}

/// The secret in the file, which is made anew unless it is sound and only the user can read it.
/// Nothing, where no such file can be made.
inline std::optional<std::string> stored_secret(const std::filesystem::path& file) {
  if (file.empty()) return std::nullopt;
  std::error_code error;
  std::filesystem::create_directories(file.parent_path(), error);
  const FolderTurn turn(file.parent_path());
  if (auto known = read_secret(file)) return known;
  const std::string secret = random_secret();
  std::filesystem::remove(file, error);
  // `write_file` would let others read the file until its mode is changed.
  const int descriptor =
      ::open(file.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return std::nullopt;
  const bool stored = is_private_file(descriptor) &&
                      ::write(descriptor, secret.data(), secret.size()) == std::ssize(secret);
  ::close(descriptor);
  return stored ? std::optional(secret) : std::nullopt;
}

}  // namespace encoding::detail
