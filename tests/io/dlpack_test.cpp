#include "encoding/dlpack.hpp"

#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "support/idle_backend.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

struct PretendGpu : IdleBackend {
  std::shared_ptr<int> waits = std::make_shared<int>(0);

  [[nodiscard]] static int device() { return 1; }
  void synchronize() const { ++*waits; }
  [[nodiscard]] std::function<void()> waiter() const {
    return [count = waits] { ++*count; };
  }
};

/// Another library's tensor of the values 0, 1, 2 and so on. By default NCHW, channels last.
template <class Managed = DLManagedTensor>
struct Produced {
  std::vector<float> values = std::vector<float>(400);
  std::array<std::int64_t, 4> sides{2, 3, 4, 5};
  std::array<std::int64_t, 4> strides{60, 1, 15, 3};
  int deletions = 0;
  std::function<void()> on_deletion = [] {};
  Managed managed{};
  DLTensor& tensor = managed.dl_tensor;

  Produced() {
    std::iota(values.begin(), values.end(), 0.0F);
    tensor = {values.data(), {kDLCPU, 0}, 4, {kDLFloat, 32, 1}, sides.data(), strides.data(), 0};
    managed.manager_ctx = this;
    managed.deleter = [](Managed* self) {
      auto* const produced = static_cast<Produced*>(self->manager_ctx);
      ++produced->deletions;
      produced->on_deletion();
    };
  }
};

std::vector<std::int64_t> four_from(const std::int64_t* first) { return {first, first + 4}; }

}  // namespace

TEST_CASE("from_dlpack views memory in place, and deletes it after the last use") {
  Context<IdleBackend> context;
  Produced<> theirs;
  Tensor view = from_dlpack(context, &theirs.managed, DlpackAxes::nchw);
  CHECK(view.shape() == Shape{2, 4, 5, 3});
  CHECK(view.is_dense());
  CHECK(view.data() == theirs.values.data());
  CHECK(context.backend().allocator()->peak_bytes_in_use() == 0);
  Tensor slice = view.channels(1, 2);
  view = {};
  CHECK(theirs.deletions == 0);
  slice = {};
  CHECK(theirs.deletions == 1);

  CHECK(from_dlpack(context, theirs.tensor, DlpackAxes::nchw).data() == theirs.values.data());
  theirs.managed.deleter = nullptr;
  CHECK(from_dlpack(context, &theirs.managed, DlpackAxes::nchw));
  CHECK(theirs.deletions == 1);
}

TEST_CASE("from_dlpack takes every layout whose pixels are evenly spaced") {
  Context<IdleBackend> context;
  Produced<> theirs;
  const auto view = [&](DlpackAxes axes) { return from_dlpack(context, theirs.tensor, axes); };
  SUBCASE("NHWC with no strides") {
    theirs.tensor.strides = nullptr;
    CHECK(view(DlpackAxes::nhwc).shape() == Shape{2, 3, 4, 5});
    CHECK(view(DlpackAxes::nhwc).is_dense());
  }
  SUBCASE("a range of channels") {
    theirs.strides = {160, 1, 40, 8};
    theirs.tensor.byte_offset = 2 * sizeof(float);
    CHECK(view(DlpackAxes::nchw).source().load<1>(21, 1)[0] == 21 * 8 + 2 + 1);
  }
  SUBCASE("any stride for a dimension of 1") {
    theirs.sides = {1, 1, 4, 5};
    theirs.strides = {0, 20, 5, 1};
    CHECK(view(DlpackAxes::nchw).is_dense());
    theirs.sides = {2, 3, 1, 1};
    theirs.strides = {3, 1, 1, 1};
    CHECK(view(DlpackAxes::nchw).is_dense());
  }
  SUBCASE("bf16") {
    theirs.tensor.dtype = {kDLBfloat, 16, 1};
    const std::uint16_t one_and_a_half = 0x3FC0;
    std::memcpy(theirs.values.data() + 2, &one_and_a_half, 2);
    CHECK(view(DlpackAxes::nchw).source().load<1>(1, 1)[0] == 1.5F);
  }
  SUBCASE("no elements") {
    theirs.sides[0] = 0;
    theirs.tensor.data = nullptr;
    CHECK(view(DlpackAxes::nchw).shape() == Shape{0, 4, 5, 3});
  }
}

TEST_CASE("from_dlpack refuses what it cannot view, and still calls the deleter") {
  Context<IdleBackend> context;
  const auto refused = [&](const std::function<void(Produced<>&)>& spoil) {
    Produced<> theirs;
    spoil(theirs);
    std::string message = refusal([&] { from_dlpack(context, &theirs.managed, DlpackAxes::nchw); });
    CHECK(theirs.deletions == 1);
    return message;
  };
  check_mentions(refused([](Produced<>& p) { p.tensor.strides = nullptr; }),
                 {"[2, 3, 4, 5]", "[60, 20, 5, 1]", "channels_last"});
  check_mentions(refused([](Produced<>& p) { p.strides[2] = 18; }), {"evenly spaced"});  // a crop
  check_mentions(refused([](Produced<>& p) { p.strides[0] = 0; }), {"evenly spaced"});
  check_mentions(refused([](Produced<>& p) { p.strides = {-60, 1, -15, -3}; }), {"evenly spaced"});
  check_mentions(refused([](Produced<>& p) { p.sides[2] = -4; }), {"H -4"});
  check_mentions(refused([](Produced<>& p) { p.tensor.dtype.bits = 16; }), {"are float16"});
  check_mentions(refused([](Produced<>& p) { p.tensor.dtype.lanes = 4; }), {"4 lanes"});
  check_mentions(refused([](Produced<>& p) { p.tensor.ndim = 3; }), {"3 dimensions"});
  check_mentions(refused([](Produced<>& p) { p.tensor.byte_offset = 2; }), {"aligned"});
  check_mentions(refused([](Produced<>& p) { p.tensor.data = nullptr; }), {"no data"});
  check_mentions(refused([](Produced<>& p) { p.tensor.device = {kDLCUDA, 2}; }), {"GPU 2", "CPU"});
  DLManagedTensor* const none = nullptr;
  check_mentions(refusal([&] { from_dlpack(context, none, DlpackAxes::nchw); }), {"null"});
}

TEST_CASE("to_dlpack shares a tensor, which outlives its context") {
  auto context = std::make_unique<Context<IdleBackend>>();
  const auto allocator = context->backend().allocator();
  Tensor ours = context->empty({2, 4, 5, 8}, ElementType::bfloat16).channels(2, 3);
  DLManagedTensor* const shared = to_dlpack(*context, ours, DlpackAxes::nchw);
  CHECK(shared->dl_tensor.data == ours.data<void>());
  CHECK(shared->dl_tensor.dtype.code == kDLBfloat);
  CHECK(four_from(shared->dl_tensor.shape) == std::vector<std::int64_t>{2, 3, 4, 5});
  CHECK(four_from(shared->dl_tensor.strides) == std::vector<std::int64_t>{160, 1, 40, 8});

  Tensor back =
      from_dlpack(*context, to_dlpack(*context, ours, DlpackAxes::nhwc), DlpackAxes::nhwc);
  CHECK(back.shape() == ours.shape());
  CHECK(back.stride() == 8);
  back = ours = {};
  context.reset();
  CHECK(allocator->bytes_in_use() > 0);
  shared->deleter(shared);
  CHECK(allocator->bytes_in_use() == 0);
}

TEST_CASE("a GPU finishes its work before memory changes hands") {
  Context<PretendGpu> context;
  const int& waits = *context.backend().waits;
  Produced<> theirs;
  const auto borrow = [&] { from_dlpack(context, theirs.tensor, DlpackAxes::nchw); };
  check_mentions(refusal(borrow), {"the CPU", "GPU 1"});
  theirs.tensor.device = {kDLCUDA, 0};
  check_mentions(refusal(borrow), {"GPU 0", "GPU 1"});

  theirs.tensor.device = {kDLCUDA, 1};
  DLManagedTensor* const shared =
      to_dlpack(context, from_dlpack(context, &theirs.managed, DlpackAxes::nchw), DlpackAxes::nhwc);
  CHECK(waits == 1);
  CHECK(shared->dl_tensor.device.device_type == kDLCUDA);
  CHECK(shared->dl_tensor.device.device_id == 1);
  theirs.on_deletion = [&] { CHECK(waits == 2); };
  shared->deleter(shared);
  CHECK(theirs.deletions == 1);
}

#ifdef DLPACK_MAJOR_VERSION
TEST_CASE("DLPack 1.x: versions and flags are checked") {
  Context<IdleBackend> context;
  Produced<DLManagedTensorVersioned> theirs;
  const auto take = [&] { return from_dlpack(context, &theirs.managed, DlpackAxes::nchw); };
  theirs.managed.version = {DLPACK_MAJOR_VERSION, 0};
  DLManagedTensorVersioned* const shared = to_dlpack_versioned(context, take(), DlpackAxes::nhwc);
  CHECK(shared->version.major == DLPACK_MAJOR_VERSION);
  CHECK(from_dlpack(context, shared, DlpackAxes::nhwc).data() == theirs.values.data());
  theirs.managed.flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  check_mentions(refusal(take), {"read-only"});
  theirs.managed.version.major = 99;
  check_mentions(refusal(take), {"99.x"});
  CHECK(theirs.deletions == 3);
}
#endif

}  // namespace encoding::testing
