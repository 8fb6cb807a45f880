#include "encoding/io/atomic_file.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <array>
#include <csignal>

#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

auto files_in(const Scratch& folder) {
  return std::distance(std::filesystem::directory_iterator(folder.path()), {});
}

/// Stands in for a full disk: while it lives, no file of this process grows past the limit.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &earlier_);
    const rlimit limit{bytes, earlier_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &earlier_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit earlier_{};
};

TEST_CASE("an atomic file joins small and large pieces, and appears only on commit") {
  const Scratch folder;
  const auto path = folder / "new folder/道路.bin";
  const std::string large(200'000, 'x');
  AtomicFile file(path);
  file.write("a");
  file.write(large);
  file.write("z");
  CHECK_FALSE(std::filesystem::exists(path));
  file.commit();
  CHECK(content_of(path) == "a" + large + "z");
}

TEST_CASE("an abandoned atomic file leaves the earlier one and nothing else") {
  const Scratch folder;
  write_file(folder / "a", "earlier");
  AtomicFile(folder / "a").write(std::string(200'000, 'x'));
  CHECK(content_of(folder / "a") == "earlier");
  CHECK(files_in(folder) == 1);
}

TEST_CASE("a failed write names the file and the cause, and cannot be committed") {
  const Scratch folder;
  write_file(folder / "a", "earlier");
  AtomicFile file(folder / "a");
  std::string message;
  try {
    const FileSizeLimit limit(1000);
    file.write(std::string(200'000, 'x'));
  } catch (const Error& error) {
    message = error.what();
  }
  CHECK(message == "cannot write " + (folder / "a").string() + ": File too large");
  CHECK_THROWS_AS(file.commit(), Error);
  CHECK(content_of(folder / "a") == "earlier");
}

TEST_CASE("replacing a file keeps its permissions and the links to it") {
  namespace fs = std::filesystem;
  const Scratch folder;
  write_file(folder / "a", "earlier");
  fs::permissions(folder / "a", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("a", folder / "link");
  write_file(folder / "link", "later");
  CHECK(content_of(folder / "a") == "later");
  CHECK(fs::is_symlink(folder / "link"));
  CHECK(fs::status(folder / "a").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a pipe is written to and a folder is refused") {
  const Scratch folder;
  CHECK_THROWS_AS(write_file(folder.path(), "text"), InputError);
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const int reader = ::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK);
  write_file(folder / "pipe", "text");
  std::array<char, 8> received{};
  CHECK(::read(reader, received.data(), received.size()) == 4);
  ::close(reader);
  CHECK(std::filesystem::is_fifo(folder / "pipe"));
}

}  // namespace
}  // namespace encoding::testing
