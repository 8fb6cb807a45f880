#pragma once

// Scoring a classifier on a split. Validation and `eval` share it.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/classification/dataset.hpp"
#include "encoding/data/classification/loader.hpp"
#include "encoding/inference/classifier_card.hpp"
#include "encoding/train/classification/network.hpp"
#include "encoding/train/rank.hpp"
#include "encoding/train/top_scores.hpp"

namespace encoding::detail {

/// Checks and opens the splits, and says their notices.
inline std::vector<ClassificationData> open_class_splits(DataOptions options,
                                                         const std::vector<std::string>& names,
                                                         const Process& process) {
  if (!process.leads) options.progress = nullptr;
  std::vector<ClassificationData> splits = open_classification_data(options, names);
  for (const ClassificationData& split : splits) process.say_notices(split.notices());
  return splits;
}

/// Gives all ranks the scores of the whole split; none if it was interrupted.
inline std::optional<TopScores> score_split(ClassifierNetwork& network,
                                            const ClassificationData& split,
                                            const ClassifierCard& card, Index batch_size,
                                            const Rank& rank,
                                            const std::function<bool()>& interrupted = {}) {
  LoaderOptions loading = share_of(rank, card.normalization);
  loading.batch_size = batch_size;
  ClassLoader batches = evaluation_batches(split, card.framing, loading);
  Progress progress({.unit = "image", .total = split.size(), .out = rank.leads ? stderr : nullptr});
  TopScores scores(split.class_count());
  while (batches.remaining() > 0 && !(interrupted && interrupted())) {
    const ClassBatch batch = batches.next().value();
    try {
      scores.add(network.logits(batch.shape, batch.images), batch.labels);
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(text(error.what(), "; lower `val_batch_size`"));
    }
    progress.update(min_of<Index>(scores.images() * rank.ranks, split.size()));
  }
  if (any_rank(rank.host, batches.remaining() > 0)) return std::nullopt;
  scores.sum_over(rank.host);
  return scores;
}

inline nlohmann::ordered_json record_of(const TopScores& scores, const Framing& framing) {
  return {{"top1", scores.top1()},
          {"top5", scores.top5()},
          {"images", scores.images()},
          {"val_loss", scores.loss()},
          {"protocol", describe(framing)}};
}

inline std::string summary_of(const TopScores& scores, const Framing& framing) {
  return text("top-1 ", decimals(scores.top1(), 4), ", top-5 ", decimals(scores.top5(), 4),
              ", loss ", decimals(scores.loss(), 4), " (", counted(scores.images(), "image"), "; ",
              describe(framing), ')');
}

}  // namespace encoding::detail
