#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "encoding/backend/cuda/launch.hpp"

namespace encoding::detail::gpu {

/// Uploads of a few bytes, such as a step's rate, that do not cut its graph in two. The value is
/// posted ahead of the run, and a kernel in the run, the same for every value, delivers it.
class Mailbox {
 public:
  static constexpr std::size_t letter_bytes = 32;
  struct Letter {
    std::byte bytes[letter_bytes];  // NOLINT(modernize-avoid-c-arrays): kernels read it
  };
  struct Post {
    Letter letter;
    Letter* to;
    ENCODING_KERNEL void operator()(Index /*only*/) const { *to = letter; }
  };
  struct Deliver {
    const Letter* from;
    std::byte* to;
    ENCODING_KERNEL void operator()(Index i) const { to[i] = from->bytes[i]; }
  };

  explicit Mailbox(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  /// Uploads a small value without ending the current graph. Returns false, having done nothing, if
  /// the bytes need an ordinary copy.
  [[nodiscard]] bool try_to_upload(void* to, const void* from, std::size_t bytes) {
    if (run_ != stream_->runs_ended()) letters_ = 0;
    run_ = stream_->runs_ended();
    if (!stream_->gathers() || bytes > letter_bytes || letters_ == most_letters) return false;
    cudaStream_t queue = stream_->before_run();
    if (!memory_) memory_ = make_staging(most_letters * letter_bytes);
    Post post{{}, static_cast<Letter*>(memory_.get()) + letters_++};
    std::memcpy(&post.letter, from, bytes);
    launcher<Post>(*stream_, 1, for_each_index<Post>, 1, post)(queue);
    for_each(*stream_, static_cast<Index>(bytes), Deliver{post.to, static_cast<std::byte*>(to)});
    return true;
  }

 private:
  static constexpr std::size_t most_letters = 64;

  std::shared_ptr<Stream> stream_;
  Owned<void*, cudaFree> memory_;
  std::uint64_t run_ = 0;
  std::size_t letters_ = 0;  // of that run
};

}  // namespace encoding::detail::gpu
