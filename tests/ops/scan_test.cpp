#include "encoding/ops/scan.hpp"

#include <doctest/doctest.h>

#include <cstdint>
#include <vector>

#include "support/operation.hpp"

namespace encoding::testing {
namespace {

struct BackendWithoutScans : TestBackend {
  using TestBackend::TestBackend;
  void scan() = delete;
};
static_assert(ScansAndSelects<TestBackend> && !ScansAndSelects<BackendWithoutScans>);

struct IsNotZero {
  const std::int32_t* values{};

  ENCODING_KERNEL bool operator()(Index i) const { return values[i] != 0; }
};

template <Backend B>
Tensor upload_integers(Context<B>& context, const std::vector<std::int32_t>& values) {
  Tensor tensor = context.empty({.width = std::ssize(values)}, ElementType::int32);
  context.backend().upload(tensor.mutable_data<void>(), values.data(), tensor.bytes());
  return tensor;
}

TEST_CASE_TEMPLATE("scans and selections give what a loop does", B, TestBackend,
                   BackendWithoutScans) {
  Context<B> context;
  Random random{RandomKey(1)};
  for (const std::int32_t count : {0, 1, 33, 100'003}) {
    for (const Index least : {-2, 0, 1}) {  // some values are 0, all are, or none is
      INFO(count, " values from ", least);
      std::vector<std::int32_t> values;
      std::vector<std::int32_t> sums;
      std::vector<std::int32_t> marked;
      for (std::int32_t i = 0; i < count; ++i) {
        sums.push_back(i == 0 ? 0 : sums.back() + values.back());
        values.push_back(static_cast<std::int32_t>(random.integer(least, 3 * least * least)));
        if (values.back() != 0) marked.push_back(i);
      }
      const Tensor tensor = upload_integers(context, values);
      const IsNotZero predicate{tensor.data<std::int32_t>()};
      CHECK(context.download_integers(detail::select_indices(context, count, predicate)) == marked);
      detail::exclusive_scan(context, tensor);
      CHECK(context.download_integers(tensor) == sums);
    }
  }
}

// On CUDA, the later turns replay a graph.
TEST_CASE("repeated scans read each turn's values") {
  TestContext context;
  const Tensor tensor = context.empty({.width = 5}, ElementType::int32);
  for (std::int32_t turn = 1; turn <= 5; ++turn) {
    const std::vector<std::int32_t> values(5, turn);
    context.backend().upload(tensor.mutable_data<void>(), values.data(), tensor.bytes());
    for (int i = 0; i < 3; ++i) detail::exclusive_scan(context, tensor);
    CHECK(context.download_integers(tensor) == std::vector{0, 0, 0, turn, 4 * turn});
  }
}

}  // namespace
}  // namespace encoding::testing
