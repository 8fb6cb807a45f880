#pragma once

// Parts of networks whose types are chosen at run time. A program that offers many of each then
// compiles their sum, not their product. Nothing fuses across this boundary anyway.

#include <algorithm>
#include <concepts>
#include <functional>
#include <memory>
#include <utility>

#include "encoding/models/segmenter.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {
namespace detail {

/// Owns any visitable object that maps `In` to `Out` on the back end B.
template <Backend B, class In, class Out>
class Erased {
 public:
  template <Visitable M>
  Erased(std::in_place_t /*tag*/, M module)
      : Erased(new M(std::move(module)), [](void* self) { delete static_cast<M*>(self); }) {}

  /// Refers to an object that outlives this one.
  template <Visitable M>
  explicit Erased(std::reference_wrapper<M> module)
      : Erased(&module.get(), [](void* /*self*/) {}) {}

  template <Backend Other>
  Out operator()(Tape<Other>& tape, const In& in) {
    static_assert(std::same_as<Other, B>,
                  "an erased model runs only on the back end it was made for");
    return run_(module_.get(), tape, in);
  }
  void visit(const Visitor& visitor) { visit_(module_.get(), visitor); }

 protected:
  [[nodiscard]] void* object() const { return module_.get(); }

 private:
  template <Visitable M>
  Erased(M* module, void (*destroy)(void*))
      : module_(module, destroy),
        run_([](void* self, Tape<B>& tape, const In& in) -> Out {
          return (*static_cast<M*>(self))(tape, in);
        }),
        visit_(
            [](void* self, const Visitor& visitor) { visitor.pass_to(*static_cast<M*>(self)); }) {}

  std::unique_ptr<void, void (*)(void*)> module_;
  Out (*run_)(void*, Tape<B>&, const In&);
  void (*visit_)(void*, const Visitor&);
};

}  // namespace detail

/// Owns any backbone, for the back end B.
template <Backend B>
class AnyBackbone : public detail::Erased<B, Variable, Features> {
 public:
  template <class M>
    requires(!std::same_as<M, AnyBackbone> && Backbone<M>)
  explicit AnyBackbone(M backbone)
      : AnyBackbone(FeatureChannels(backbone.channels()), strides_of(backbone),
                    stem_channels_of(backbone), backbone) {}

  [[nodiscard]] const FeatureChannels& channels() const { return channels_; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }
  [[nodiscard]] Index stem_channels() const { return stem_channels_; }

 private:
  template <class M>
  AnyBackbone(FeatureChannels channels, FeatureStrides strides, Index stem_channels, M& backbone)
      : detail::Erased<B, Variable, Features>(std::in_place, std::move(backbone)),
        channels_(channels),
        strides_(strides),
        stem_channels_(stem_channels) {}

  FeatureChannels channels_;
  FeatureStrides strides_;
  Index stem_channels_;
};

/// Owns any head, for the back end B.
template <Backend B>
class AnyHead : public detail::Erased<B, Features, HeadOutput> {
 public:
  template <class H>
    requires(!std::same_as<H, AnyHead> && Head<H>)
  explicit AnyHead(H head)
      : detail::Erased<B, Features, HeadOutput>(std::in_place, std::move(head)) {}
};

/// A backbone and heads that were chosen at run time, as `make_segmenter` gives them.
template <Backend B>
using AnySegmenter = Segmenter<AnyBackbone<B>, AnyHead<B>>;

/// Owns any whole segmentation network, for the back end B. With `std::ref`, it refers to one.
template <Backend B>
class AnySegmentationModel : public detail::Erased<B, Variable, Segmentation> {
 public:
  template <class M>
    requires(!std::same_as<M, AnySegmentationModel> && SegmentationModel<M>)
  explicit AnySegmentationModel(M model)
      : detail::Erased<B, Variable, Segmentation>(std::in_place, std::move(model)) {
    find_halves(*static_cast<M*>(this->object()));
  }
  template <SegmentationModel M>
  explicit AnySegmentationModel(std::reference_wrapper<M> model)
      : detail::Erased<B, Variable, Segmentation>(model) {
    find_halves(model.get());
  }

  /// The largest stride of the backbone's maps; 0 unless the network is a `Segmenter`.
  [[nodiscard]] Index coarsest_stride() const { return coarsest_stride_; }
  /// The two halves of a `Segmenter`'s call. They need a `coarsest_stride` above 0.
  Features features(Tape<B>& tape, const Variable& images) {
    return features_(this->object(), tape, images);
  }
  Segmentation from_features(Tape<B>& tape, const Features& maps) {
    return from_features_(this->object(), tape, maps);
  }

 private:
  template <class M>
  void find_halves(M& /*model*/) {}
  template <class Body, class Main, class Aux>
  void find_halves(Segmenter<Body, Main, Aux>& model) {
    using M = Segmenter<Body, Main, Aux>;
    coarsest_stride_ = std::ranges::max(strides_of(model.backbone()));
    features_ = [](void* self, Tape<B>& tape, const Variable& images) {
      return static_cast<M*>(self)->features(tape, images);
    };
    from_features_ = [](void* self, Tape<B>& tape, const Features& maps) {
      return static_cast<M*>(self)->from_features(tape, maps);
    };
  }

  Index coarsest_stride_ = 0;
  std::function<Features(void*, Tape<B>&, const Variable&)> features_;
  std::function<Segmentation(void*, Tape<B>&, const Features&)> from_features_;
};

/// Owns any module that maps images to logits, for the back end B. With `std::ref`, it refers to
/// one.
template <Backend B>
class AnyClassifier : public detail::Erased<B, Variable, Variable> {
 public:
  template <class M>
    requires(!std::same_as<M, AnyClassifier> && Module<M>)
  explicit AnyClassifier(M classifier)
      : detail::Erased<B, Variable, Variable>(std::in_place, std::move(classifier)) {}
  template <Module M>
  explicit AnyClassifier(std::reference_wrapper<M> classifier)
      : detail::Erased<B, Variable, Variable>(classifier) {}
};

}  // namespace encoding
