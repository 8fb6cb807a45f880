#pragma once

// What validation, `eval` and `predict` share.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "encoding/train/confusion.hpp"
#include "encoding/train/protocol.hpp"
#include "segment/data.hpp"
#include "segment/network.hpp"

namespace segment {

struct ScoringProtocol : Protocol {
  std::optional<Size> center_crop;  ///< in place of whole pictures

  static ScoringProtocol on_crops(const SegmenterCard& card, Size crop);
  [[nodiscard]] std::string describe() const;
};

/// The protocol that the weights were trained for, as the flags change it.
ScoringProtocol protocol_of(const ProtocolOptions& options, const SegmenterCard& card);
void notice_idle_protocol_flags(const CommandOptions& options, const ScoringProtocol& protocol,
                                const Process& process);

/// A picture with all that a loader's thread can do for it before the network is free.
struct PreparedPicture {
  Image image;
  Protocol protocol;                  ///< for a GeoTIFF, that of a scene
  std::optional<NetworkInput> input;  ///< none if it takes several tiles

  PreparedPicture() = default;
  PreparedPicture(Image picture, const std::filesystem::path& file, const Protocol& wanted);

  [[nodiscard]] Prediction predict(Network& network) const;
};

/// Finds the pictures that are probably larger scenes, which fitting them to the frame would spoil.
class ShrunkPictures {
 public:
  void add(const PreparedPicture& picture, const std::string& name);
  /// Every rank calls it.
  void notice(const Rank& rank) const;

 private:
  Index count_ = 0;
  std::string first_;
};

struct Scores {
  Confusion confusion;
  std::optional<double> loss;  ///< the main cross-entropy of the pictures that took one plain pass

  [[nodiscard]] std::string summary() const;
};

/// One picture of a split. The batch has its size, labels and name, and no values.
struct PictureBatch : Batch {
  PreparedPicture picture;
};

struct ScoringHooks {
  std::function<bool()> interrupted;
  std::function<void(const PictureBatch&, const Prediction&)> predicted;
};

/// Gives all ranks the scores of the whole split; none if it was interrupted.
std::optional<Scores> score(Network& network, const Split& split, const ScoringProtocol& protocol,
                            const Rank& rank, const ScoringHooks& hooks = {});

/// Writes the classes as a palette PNG; for a `submission`, as the benchmark's own ids.
void write_mask(const std::filesystem::path& path, const Prediction& prediction,
                const SegmenterCard& card, bool submission);

}  // namespace segment
