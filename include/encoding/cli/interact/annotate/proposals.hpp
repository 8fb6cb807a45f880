#pragma once

// Learning while labelling, as the server's thread sees it.

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/interact/annotate/offered_order.hpp"
#include "encoding/cli/interact/annotate/picture_ids.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/interactive/learning/learner.hpp"
#include "encoding/interactive/learning/proposal_scores.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/models/heads/light.hpp"

namespace encoding::detail::program::interact {

class Proposals {
 public:
  /// Their features stay in memory, at 4.7 MB a picture.
  static constexpr std::size_t most_labelled = 100;
  static constexpr std::size_t most_candidates = 64;

  /// Proposals are made by a second network, so that they never wait for a refit.
  Proposals(const Learner::MakeNetwork& make, std::string backbone, const PictureFeatures& features,
            std::shared_ptr<BackgroundTurns> turns)
      : backbone_(std::move(backbone)),
        features_of_(features),
        network_(make()),
        learner_(make, features, std::move(turns)) {}

  /// Tells the learner what the folder holds now. It never sees the masks of val and test, so that
  /// scores on those stay honest.
  void teach(AnnotationFolder& folder) {
    Lesson lesson{folder.classes()};
    const std::vector<AnnotationPicture>& pictures = folder.pictures();
    const auto entry = [](const AnnotationPicture& picture, std::function<Sample()> load) {
      return Lesson::Picture{id_of(picture), stamp_of(picture.file) + stamp_of(picture.mask),
                             std::move(load)};
    };
    std::vector<std::pair<std::filesystem::file_time_type, const AnnotationPicture*>> labelled;
    for (const std::size_t place : spread_order(pictures.size())) {
      const AnnotationPicture& picture = pictures[place];
      std::error_code no_mask;
      const auto saved = last_write_time(picture.mask, no_mask);
      if (no_mask && lesson.candidates.size() < most_candidates)
        lesson.candidates.push_back(entry(
            picture, [load = folder.image_loader(picture)] { return Sample{.image = load()}; }));
      // Masks from before the start keep the spread order, and newer ones come before them.
      if (!no_mask && picture.split == "train")
        labelled.emplace_back(max_of(saved, start_), &picture);
    }
    std::ranges::stable_sort(labelled, std::greater(), [](const auto& one) { return one.first; });
    labelled.resize(min_of(labelled.size(), most_labelled));
    for (const auto& [saved, picture] : labelled)
      lesson.labelled.push_back(entry(*picture, folder.sample_loader(*picture)));
    learner_.teach(std::move(lesson));
  }

  /// None before the first fit, and while the class list is not the one that the head knows.
  std::optional<Mask> propose(const std::string& id, const Image& image, const Names& classes) {
    const std::shared_ptr<const FittedHead> head = learner_.progress().head;
    if (!head || std::ranges::mismatch(head->classes, classes).in1 != head->classes.end())
      return std::nullopt;
    if (head != loaded_) network_->load_head(std::ssize(head->classes), head->state);
    loaded_ = head;
    last_ = {id, network_->predict(features_of_(*network_, image), image.size)};
    return last_.second;
  }

  /// Scores the picture's proposal against what was saved, be it a correction or a fresh mask.
  void note_save(const std::string& id, const Mask& mask) {
    if (id != last_.first || mask.size != last_.second.size) return;
    const std::lock_guard lock(mutex_);
    scores_.set(id, last_.second, mask);
  }

  /// Writes the model into the folder under a new name, as weights for encoding-segment.
  std::filesystem::path save_model(const AnnotationFolder& folder, Exif exif) {
    const std::shared_ptr<const FittedHead> head = learner_.progress().head;
    require(head != nullptr, "there is no model yet; save a mask first");
    StateDict state = network_->backbone_state();
    state.insert(state.end(), head->state.begin(), head->state.end());
    const Metadata metadata =
        with_data_record(to_metadata(card_of(*head)), DataRecord{.exif = exif});
    const FolderTurn turn(folder.root());
    for (int number = 1;; ++number) {
      std::filesystem::path file = folder.root() / text("model-", number, ".safetensors");
      if (exists(symlink_status(file))) continue;
      export_weights(file, std::move(state), metadata);
      return file;
    }
  }

  // Any thread may ask these two.
  [[nodiscard]] LearningProgress progress() const { return learner_.progress(); }
  [[nodiscard]] ProposalScores scores() const {
    const std::lock_guard lock(mutex_);
    return scores_;
  }

 private:
  [[nodiscard]] SegmenterCard card_of(const FittedHead& head) const {
    SegmenterCard card{
        .spec = LightFamily::info().defaults,
        .normalization = features_of_.normalization,
        .dataset = "folder",
        .crop = {HeadFit::crop.height * dinov2_patch, HeadFit::crop.width * dinov2_patch},
        .scale = PictureFeatures::scale};
    card.spec.model = LightFamily::info().name;
    card.spec.backbone = backbone_;
    card.scale.median = head.median_size;
    card.set_classes(plain_classes(head.classes));
    return card;
  }

  std::filesystem::file_time_type start_ = std::filesystem::file_time_type::clock::now();
  std::string backbone_;
  PictureFeatures features_of_;
  std::unique_ptr<ProposalNetwork> network_;
  std::shared_ptr<const FittedHead> loaded_;  // into `network_`
  std::pair<std::string, Mask> last_;         // the latest proposal, with its picture's id
  mutable std::mutex mutex_;
  ProposalScores scores_;
  Learner learner_;
};

}  // namespace encoding::detail::program::interact
