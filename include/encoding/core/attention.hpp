#pragma once

// Attention as a back end is asked for it.

#include <cmath>

#include "encoding/core/matrix_product.hpp"
#include "encoding/core/random.hpp"

namespace encoding::detail {

/// Which weights of one query are dropped. Both directions draw them, so no mask is stored.
struct QueryDropout {
  RandomKey key;
  Index first_draw;
  float rate;

  /// What the query's weight for a key is multiplied by.
  [[nodiscard]] ENCODING_KERNEL float factor(Index key_index) const {
    return key.uniform(first_draw + key_index) < rate ? 0 : 1 / (1 - rate);
  }
};

struct AttentionDropout {
  float rate = 0;
  const RandomKey* step_key = nullptr;  // in the back end's memory
  Index stream = 0;
  Index first_sample = 0;
  Index stream_queries = 1;  // so many queries draw from one stream
};

/// One softmax over all keys for each image, head, part and query. Rows are tokens, image by image.
struct Attention {
  /// One image's matrix of queries x keys.
  struct Slice {
    Index image;
    Index head;
    Index part;
  };

  Index images = 0;
  Index heads = 1;
  Index parts = 1;
  Index query_count = 0;
  Index key_count = 0;
  Index key_width = 0;    // of one part of one head
  Index value_width = 0;  // of one head
  float scale = 1;        // of the products of queries and keys
  Source queries{};
  Source keys{};
  Source values{};
  Source bias{};  // optional; {bias_images, bias_heads, queries, keys}
  Index bias_images = 1;
  Index bias_heads = 1;
  AttentionDropout dropout{};

  /// The floating-point operations of the forward pass.
  [[nodiscard]] double flop() const {
    return 2.0 * static_cast<double>(images * heads * parts * query_count) *
           static_cast<double>(key_count * (key_width + value_width));
  }

  // The first channel of a slice in the queries and keys, in the values, and in the output.
  [[nodiscard]] ENCODING_KERNEL Index key_channel(Slice at) const {
    return (at.head * parts + at.part) * key_width;
  }
  [[nodiscard]] ENCODING_KERNEL Index value_channel(Slice at) const {
    return at.head * value_width;
  }
  [[nodiscard]] ENCODING_KERNEL Index output_channel(Slice at) const {
    return (at.part * heads + at.head) * value_width;
  }

  [[nodiscard]] ENCODING_KERNEL Index bias_row(Slice at, Index query) const {
    return (at.image % bias_images * bias_heads + at.head % bias_heads) * query_count + query;
  }
  /// Where the logarithm of a softmax's denominator is kept. Its base is the back end's choice.
  [[nodiscard]] ENCODING_KERNEL Index log_sum_index(Slice at, Index query) const {
    return ((at.image * heads + at.head) * parts + at.part) * query_count + query;
  }
  [[nodiscard]] ENCODING_KERNEL QueryDropout dropout_of(Slice at, Index query) const {
    const Index within = query % dropout.stream_queries;
    const Index number = (at.head * parts + at.part) * query_count + query - within;
    // These streams lie above those that the tape hands out.
    const RandomKey key = dropout.step_key->fork(dropout.stream + ((number + 1) << 24U));
    return {key.fork(dropout.first_sample + at.image), within * key_count, dropout.rate};
  }
};

/// What attention's backward pass reads besides the inputs, and where it writes.
struct AttentionGradients {
  Source y;
  Source dy;
  const float* log_sums;
  Sink d_queries;
  Sink d_keys;    // fp32
  Sink d_values;  // fp32
  float* d_bias;  // optional; dense, and added to
};

}  // namespace encoding::detail
