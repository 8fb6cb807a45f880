#pragma once

#include <utility>
#include <vector>

#include "encoding/cli/backend.hpp"
#include "encoding/models/catalog.hpp"
#include "encoding/train/segmentation/network.hpp"

#ifndef ENCODING_CLI_PRECOMPILED
#include "encoding/cli/segment/program.hpp"
#elif defined(ENCODING_CPU_PRECOMPILED)
#include "encoding/cpu.hpp"
#endif

namespace encoding {

namespace detail::program {

template <Backend B>
ProgramBackend segment_backend(const ModelRegistry<B>& models, const OwnLoss<B>& loss) {
  return ProgramBackend::of<B, SegmenterNetwork>(
      models.catalog(), [models, loss](const SegmenterSpec& spec, Placement<B> placement) {
        return std::make_unique<SegmenterOn<B>>(models.make(spec), spec, std::move(placement),
                                                loss);
      });
}

#ifdef ENCODING_CLI_PRECOMPILED
int run_segment_commands(int count, char** arguments, ProgramBackends backends);
#endif

}  // namespace detail::program

#if defined(ENCODING_CLI_PRECOMPILED) && defined(ENCODING_CPU_PRECOMPILED)
extern template ModelRegistry<Cpu> built_in_models<Cpu>();
extern template detail::program::ProgramBackend detail::program::segment_backend(
    const ModelRegistry<Cpu>&, const detail::OwnLoss<Cpu>&);
#endif

namespace cli {

/// A registry's models on its back end, for `run_segment`. A registry converts to one. The type is
/// the same for all back ends, so a file that nvcc compiles can hand one to a file that it does
/// not.
struct SegmentBackend : detail::program::ProgramBackend {
  template <Backend B>
  SegmentBackend(const ModelRegistry<B>& models)  // NOLINT(google-explicit-constructor)
      : ProgramBackend(detail::program::segment_backend(models, {})) {}
  /// `train` then minimises `loss(tape, output, labels)`, and the loss's flags have no effect. Each
  /// rank has its own copy of it.
  template <Backend B, SegmentationLossOn<B> Loss = detail::LossSignature<B>*>
  SegmentBackend(const ModelRegistry<B>& models, Loss loss)
      : ProgramBackend(detail::program::segment_backend<B>(models, std::move(loss))) {}
};

/// All of `encoding-segment` (train, eval, predict, export and check) with the given models. Give
/// it `main`'s arguments, and return its result. With a back end for the CPU and one for CUDA,
/// which must have the same models, `--device` chooses between them.
///
///     return cli::run_segment(argc, argv, {built_in_models<Cpu>()});
inline int run_segment(int count, char** arguments, const std::vector<SegmentBackend>& backends) {
  detail::program::ProgramBackends all(backends.begin(), backends.end());
#ifdef ENCODING_CLI_PRECOMPILED
  return detail::program::run_segment_commands(count, arguments, std::move(all));
#else
  return detail::program::segment::Program(std::move(all)).run(count, arguments);
#endif
}

}  // namespace cli

}  // namespace encoding
