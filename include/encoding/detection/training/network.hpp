#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/detection/anchor_loss.hpp"
#include "encoding/detection/decode.hpp"
#include "encoding/detection/norm_statistics.hpp"
#include "encoding/detection/scan_batch.hpp"
#include "encoding/detection/second.hpp"
#include "encoding/train/network_on.hpp"

namespace encoding::detail {

/// SECOND on one rank's device.
class DetectorNetwork : public Network {
 public:
  using Spec = SecondOptions;

  [[nodiscard]] virtual std::vector<Detection> detect(const PointCloud& scan,
                                                      const DecodeOptions& options) = 0;

  /// Each step then takes its momentum from the cycle.
  virtual void follow(const Schedule& cycle) = 0;
  /// Each step then ends with this call, which is told how many are done.
  virtual void after_each_step(std::function<void(Index)> call) = 0;
  /// As `measure_norm_statistics`.
  virtual void measure_norms(const ScanBatch& batch, Index earlier) = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const ScanBatch& batch) = 0;
};

template <Backend B>
class SecondOn final : public NetworkOn<B, DetectorNetwork, Second<SyncBatchNorm>> {
  using Base = NetworkOn<B, DetectorNetwork, Second<SyncBatchNorm>>;

 public:
  SecondOn(const SecondOptions& spec, Placement<B> placement)
      : Base(Second<SyncBatchNorm>(spec), {"SECOND", "sparse", "backbone."}, std::move(placement)) {
  }

  std::vector<Detection> detect(const PointCloud& scan, const DecodeOptions& options) override {
    return detect_objects(this->context(), this->model(), scan, options);
  }

  void follow(const Schedule& cycle) override { cycle_ = cycle; }
  void after_each_step(std::function<void(Index)> call) override { after_step_ = std::move(call); }
  void measure_norms(const ScanBatch& batch, Index earlier) override {
    measure_norm_statistics(this->context(), this->world(), this->model(), batch.scans, earlier);
  }
  void feed(const ScanBatch& batch) override {
    this->add_to_next_step([this, batch](Tape<B>& tape) {
      return anchor_loss(tape, this->model()(tape, batch.scans), batch.targets);
    });
  }
  std::function<FlaggedLoss()> step(Index number, double rate, std::optional<bool> flag) override {
    this->set_beta1(static_cast<float>(cycle_.momentum(number)));
    std::function<FlaggedLoss()> loss = Base::step(number, rate, flag);
    if (after_step_) after_step_(number + 1);
    return loss;
  }

 private:
  Schedule cycle_;
  std::function<void(Index)> after_step_;
};

}  // namespace encoding::detail
