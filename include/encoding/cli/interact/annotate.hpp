#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "encoding/cli/interact/annotate/annotator.hpp"
#include "encoding/cli/interact/annotate/sam_cutter.hpp"
#include "encoding/io/cache_folder.hpp"
#include "encoding/models/backbones/dinov2.hpp"

namespace encoding::detail::program::interact {

inline std::string secret_for(const std::filesystem::path& folder, const Rank& rank) {
  if (const auto stored = stored_secret(secret_file_of(folder))) return *stored;
  rank.say(
      "notice: cannot keep the address's secret in the cache, so a restart will change the "
      "address; set XDG_CACHE_HOME to a folder of your own");
  return random_secret();
}

/// The models of one run of the page. Weights that the user did not name may fail to download: the
/// drawing tools need none.
class AnnotationModels {
 public:
  AnnotationModels(const AnnotateOptions& options, const ProgramProcess& process)
      : options_(&options) {
    if (options.no_model) return;
    if (const std::string why = options.weights.empty() ? why_unavailable(usual_sam, process) : "";
        why.empty()) {
      clicks_.emplace(options, process);
    } else {
      process.say(text("notice: clicks and boxes are off: ", why, "; ", sam_by_hand));
    }
    if (!options.proposals) return;
    const bool is_named = options.given.contains("--proposal-backbone");
    if (const std::string why = is_named ? "" : why_unavailable(options.proposal_backbone, process);
        why.empty()) {
      read_backbone(process);
    } else {
      process.say(
          text("notice: proposals are off: ", why, "; --proposal-backbone also takes a file"));
    }
  }

  /// Call each of these two once.
  [[nodiscard]] std::unique_ptr<ObjectCutter> cutter(const DeviceRank& rank) const {
    if (!clicks_) return nullptr;
    if (!clicks_->is_sam())
      return std::make_unique<FbrsCutter>(clicks_->load(rank), clicks_->clicking());
    rank.say(rank.device_note);
    const auto make = options_->makers_for(rank.device).sam;
    const std::shared_ptr<const StateDict> state = clicks_->take_state();
    std::unique_ptr<SamEngine> decoder = naming_file(
        clicks_->source().file, [&] { return make(*state, rank.device, SamParts::decoder); });
    auto encoder = std::make_unique<BackgroundEncoder>(
        [make, state, device = unprofiled(rank)] {
          return make(*state, device, SamParts::encoder);
        },
        cache_name(clicks_->source().file, rank), cache(), turns_);
    return std::make_unique<SamCutter>(std::move(decoder), std::move(encoder),
                                       clicks_->clicking().threshold);
  }
  [[nodiscard]] std::unique_ptr<Proposals> proposals(const DeviceRank& rank) const {
    if (!backbone_) return nullptr;
    const auto make = [make = options_->makers_for(rank.device).proposals,
                       sizes = Dinov2Family::options_of(backbone_->backbone.name),
                       state =
                           std::make_shared<const StateDict>(std::move(backbone_->weights.state)),
                       device = unprofiled(rank)] { return make(sizes, *state, device); };
    const PictureFeatures features{cache_name(backbone_->weights.file, rank),
                                   backbone_->backbone.normalization.value_or(Normalization()),
                                   cache()};
    return naming_file(backbone_->weights.file, [&] {
      return std::make_unique<Proposals>(make, backbone_->backbone.name, features, turns_);
    });
  }

 private:
  void read_backbone(const ProgramProcess& process) {
    // Fetched first, as `read_backbone` would answer a failure with advice on training.
    const std::filesystem::path file = fetch_with_progress(options_->proposal_backbone, process);
    backbone_ = std::make_shared<BackboneSource>(
        detail::read_backbone(options_->proposal_backbone, process.catalog, process));
    require(std::ranges::count(Dinov2Family::info().names, backbone_->backbone.name) > 0,
            file.string(), " holds no DINOv2; give --proposal-backbone one, such as ",
            "facebook/dinov2-small");
  }

  /// A profile belongs to one thread.
  static DeviceSettings unprofiled(const DeviceRank& rank) {
    DeviceSettings device = rank.device;
    device.profile = nullptr;
    return device;
  }
  static std::string cache_name(const std::filesystem::path& weights, const DeviceRank& rank) {
    return text("format 1 ", stamp_of(canonical(weights)), ' ',
                static_cast<int>(rank.device.precision));
  }
  [[nodiscard]] EmbeddingCache cache() const {
    return {in_cache_folder("embeddings"),
            static_cast<std::uintmax_t>(options_->cache_gigabytes * 1e9)};
  }

  const AnnotateOptions* options_;
  std::optional<TrainedModel> clicks_;
  std::shared_ptr<BackboneSource> backbone_;
  std::shared_ptr<BackgroundTurns> turns_ = std::make_shared<BackgroundTurns>();
};

inline Work annotate(const AnnotateOptions& options, const ProgramProcess& process) {
  require(process.ranks == 1, "annotate runs on one rank, not ", process.ranks);
  require(is_folder(options.data.root), options.data.root.string(),
          " is no folder; give the one that holds the pictures");
  return [&options, models = AnnotationModels(options, process)](const DeviceRank& rank) {
    LocalServer server(options.port, secret_for(options.data.root, rank));
    const std::unique_ptr<ObjectCutter> cutter = models.cutter(rank);
    const std::unique_ptr<Proposals> proposals = models.proposals(rank);
    // It comes last, so that a call that is refused for another cause adds no class.
    AnnotationFolder folder(options.data, options.added_classes);
    if (folder.outsiders() > 0) {
      rank.say(text("notice: left out ", counted(folder.outsiders(), "link"),
                    " to pictures outside the folder"));
    }
    Annotator annotator(folder, options.data.image.exif, cutter.get(), proposals.get());
    annotator.add_routes(server);
    const StopSignal stop;
    rank.say(text(counted(std::ssize(folder.pictures()), "picture"), "; open ", server.url(),
                  " and stop with Ctrl-C"));
    if (options.json) print_json({{"url", server.url()}, {"pictures", folder.pictures().size()}});
    server.serve(StopSignal::received);
  };
}

}  // namespace encoding::detail::program::interact
