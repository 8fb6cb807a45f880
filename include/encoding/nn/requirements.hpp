#pragma once

// Makes compilers name a broken requirement first.

#include <concepts>
#include <type_traits>

#include "encoding/nn/concepts.hpp"

namespace encoding::detail {

/// The first type that is no module, or else the last one.
template <class... Layers>
struct FirstNonModule {};
template <class First, class... Rest>
struct FirstNonModule<First, Rest...>
    : std::conditional_t<Module<First> && (sizeof...(Rest) > 0), FirstNonModule<Rest...>,
                         std::type_identity<First>> {};

/// One module or more. GCC would not say why a fold of `Module` over the types fails.
template <class... Layers>
concept Modules = Module<typename FirstNonModule<Layers...>::type>;

// The rest is for deduction guides. When `Sequential{...}` or `Segmenter(...)` fails by a concept
// alone, compilers list every constructor before the reason.

template <class M>
struct MustBePart {
  static_assert(std::move_constructible<M>, "a part of a model must be movable");
  static_assert(Visitable<M>, "a part of a model needs a public `void visit(const Visitor&)`");
  using Type = M;
};

template <class M>
struct MustBeModule : MustBePart<M> {
  static_assert(MapsVariableToVariableOnAnyTape<M>,
                "a Module needs a public "
                "`template <Backend B> Variable operator()(Tape<B>&, const Variable&)`");
};

template <class M>
struct MustBeBackbone : MustBePart<M> {
  static_assert(MapsImagesToFeaturesOnAnyTape<M>,
                "a Backbone needs a public "
                "`template <Backend B> Features operator()(Tape<B>&, const Variable&)`");
  static_assert(HasFeatureChannels<M>, "a Backbone needs a public `FeatureChannels channels()`");
};

template <class M>
struct MustBeHead : MustBePart<M> {
  static_assert(MapsFeaturesToHeadOutputOnAnyTape<M>,
                "a Head needs a public "
                "`template <Backend B> HeadOutput operator()(Tape<B>&, const Features&)`");
};

}  // namespace encoding::detail
