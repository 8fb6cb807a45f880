#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "common/network_on.hpp"
#include "detect3d/network.hpp"
#include "encoding/detection/anchor_loss.hpp"
#include "encoding/detection/norm_statistics.hpp"
#include "encoding/detection/second.hpp"

namespace detect3d {

template <Backend B>
class SecondOn final : public NetworkOn<B, Network, Second<SyncBatchNorm>> {
  using Base = NetworkOn<B, Network, Second<SyncBatchNorm>>;

 public:
  SecondOn(const SecondOptions& spec, const Placement& placement)
      : Base(Second<SyncBatchNorm>(spec), {"SECOND", "sparse", "backbone."}, placement) {}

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
  std::function<double()> step(Index number, double rate) override {
    this->set_beta1(static_cast<float>(cycle_.momentum(number)));
    std::function<double()> loss = Base::step(number, rate);
    if (after_step_) after_step_(number + 1);
    return loss;
  }

 private:
  Schedule cycle_;
  std::function<void(Index)> after_step_;
};

}  // namespace detect3d
