// Which of the emulated cuDNN's engines is taken when the first will not do.

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <functional>
#include <string>

#include "cuda/emulator/cudnn.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// Changes the emulated engines until the end of the scope.
struct OtherEngines {
  explicit OtherEngines(emulator::Engines engines) { emulator::engines = engines; }
  ~OtherEngines() { emulator::engines = {}; }
};

std::string standard_error_of(const std::function<void()>& work) {
  const detail::gpu::Owned<std::FILE*, std::fclose> file(std::tmpfile());
  {
    struct Restore {
      int saved = ::dup(STDERR_FILENO);
      ~Restore() {
        ::dup2(saved, STDERR_FILENO);
        ::close(saved);
      }
    } const restore;
    ::dup2(::fileno(file.get()), STDERR_FILENO);
    work();
  }
  std::string said(4096, '\0');
  said.resize(static_cast<std::size_t>(::pread(::fileno(file.get()), said.data(), said.size(), 0)));
  return said;
}

/// Squares a number whose last bit the first engine, on tensor cores, drops and the next keeps.
bool squares_on_tensor_cores(TestContext& context) {
  const Tensor x = upload(context, {{}, {1 + 0x1p-12}});
  const Tensor y = context.empty({});
  context.backend().convolve({{}, 1}, x.source(), x.data(), y.sink(), {}, nullptr);
  const float square = context.download(y)[0];
  CHECK(square == doctest::Approx(1).epsilon(1e-3));
  return square == 1;
}

TEST_CASE("with no room for an engine's workspace, the next engine is taken") {
  constexpr std::size_t workspace = 1 << 20;
  const OtherEngines engines({.tensor_core_workspace = workspace});
  const std::string said = standard_error_of([&] {
    TestContext small({.precision = Precision::tf32, .memory_limit = workspace / 2});
    CHECK_FALSE(squares_on_tensor_cores(small));
  });
  CHECK(said.find("no room for a workspace of 1048576 bytes") != std::string::npos);

  TestContext tuned(
      {.precision = Precision::tf32, .autotune = true, .memory_limit = workspace / 2});
  CHECK_NOTHROW(squares_on_tensor_cores(tuned));

  // The room may also run out after the engine was chosen.
  TestContext context({.precision = Precision::tf32, .memory_limit = 2 * workspace});
  CHECK(squares_on_tensor_cores(context));
  const detail::Storage ballast(context.backend().allocator(), workspace);
  CHECK_FALSE(squares_on_tensor_cores(context));
}

TEST_CASE("with no room for any engine's workspace, the error is about memory") {
  TestContext context({.memory_limit = 900});
  CHECK_THROWS_WITH_AS(squares_on_tensor_cores(context), doctest::Contains("1000 more bytes"),
                       OutOfMemory);
}

TEST_CASE("a fallback engine is used with one notice") {
  const auto convolve = [] {
    TestContext context;
    squares_on_tensor_cores(context);
  };
  CHECK(standard_error_of(convolve).empty());
  const OtherEngines engines({.only_fallbacks = true});
  CHECK(standard_error_of(convolve).find("slow fallback engine") != std::string::npos);
  CHECK(standard_error_of(convolve).empty());
}

}  // namespace
}  // namespace encoding::testing
