#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/autograd/bucket_schedule.hpp"
#include "encoding/autograd/context.hpp"
#include "encoding/autograd/gradients.hpp"
#include "encoding/autograd/narrow_gradients.hpp"
#include "encoding/autograd/observer.hpp"
#include "encoding/autograd/variable.hpp"
#include "encoding/comm/communicator.hpp"
#include "encoding/core/random.hpp"

namespace encoding {

/// The mode of a pass. The default trains.
struct TapeOptions {
  bool training = true;             ///< batch statistics and dropout
  bool dropout = true;              ///< off to train with batch statistics alone
  bool gradients = true;            ///< whether operations are recorded
  bool parameter_gradients = true;  ///< off where only inputs are optimised
  bool recompute = true;            ///< recompute cheap activations instead of keeping them
  /// Also recompute all that is inside residual blocks: less memory for the same gradients.
  bool recompute_blocks = false;
  std::uint64_t seed = 1;  ///< with `step`, the key of dropout
  Index step = 0;
  /// The position of this rank's first image in the global batch. By default, ranks are taken to
  /// hold equal shares in order.
  std::optional<Index> first_sample{};
  /// Replaces every batch norm's own. 1 / n in the nth pass makes running statistics plain means.
  std::optional<float> norm_momentum{};
  bool sync_norms = true;  ///< off gives `SyncBatchNorm` the statistics of this rank alone
  /// Makes `gradients` do the work of `all_reduce`, for each bucket as soon as it is complete and
  /// while the backward pass goes on. Of passes that add up, set it only in the last.
  bool sum_over_ranks = false;
};

/// The options of a pass that only predicts.
inline constexpr TapeOptions inference{.training = false, .gradients = false};

/// One pass through a network: its mode, its ranks, and the record that gives gradients.
///
///     Tape tape(context, world, {.step = step});
///     Gradients gradients = tape.gradients(cross_entropy(tape, net(tape, images).main, labels));
template <Backend B>
class Tape {
 public:
  explicit Tape(Context<B>& context, const TapeOptions& options = {})
      : context_(&context), options_(options) {}
  Tape(Context<B>& context, CommunicatorRef world, const TapeOptions& options = {})
      : context_(&context), world_(world), options_(options) {}
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() { join_aside(); }

  [[nodiscard]] Context<B>& context() const { return *context_; }
  [[nodiscard]] B& backend() const { return context_->backend(); }
  [[nodiscard]] CommunicatorRef world() const { return world_; }
  [[nodiscard]] const TapeOptions& options() const { return options_; }
  [[nodiscard]] bool training() const { return options_.training; }

  /// Whether dropout and DropBlock are active in this pass.
  [[nodiscard]] bool drops() const { return options_.training && options_.dropout; }

  /// A variable whose gradient `gradient_of` gives after the backward pass.
  [[nodiscard]] Variable watch(const Tensor& value) const {
    const GradientSlot own = new_slot(value);
    own->is_watched = true;
    return {value, own};
  }
  /// The gradient of a watched variable, after the backward pass; an empty tensor if the loss did
  /// not depend on it.
  [[nodiscard]] Tensor gradient_of(const Variable& watched) const {
    require_own(watched.slot());
    return watched.slot() ? watched.slot()->gradient : Tensor();
  }

  /// Runs the backward pass, which frees the record as it goes. The result is added to `earlier`.
  /// It throws InputError if the loss depends on no trained parameter and no watched variable.
  Gradients gradients(const Variable& loss, Gradients earlier = {}) {
    detail::require(loss.shape().count() == 1, "gradients: the loss must be one value, not ",
                    loss.shape());
    detail::require(options_.gradients && !spent_,
                    "gradients: this tape holds no record; make a new Tape for each pass, "
                    "with .gradients left on");
    detail::require(!earlier.is_summed_,
                    "gradients: the earlier gradients are already summed over the ranks; use "
                    "`sum_over_ranks` or all_reduce only for the last pass of a step");
    const GradientSlot root = slot(loss);
    require_reach(root != nullptr);
    spent_ = true;
    gradients_ = std::move(earlier);
    gradients_.share_non_finite_ = [context = context_](CommunicatorRef ranks, const Tensor& sum) {
      detail::share_non_finite(*context, ranks, sum);
    };
    if (gradients_.loss_) {
      backend().map(loss.shape(), detail::Copy{loss.source(), detail::adding_to(gradients_.loss_)});
    } else {
      gradients_.loss_ = context_->clone(loss.value(), ElementType::float32);
    }
    if (sums_over_ranks()) prepare_sums();
    // Every rank has the whole of a loss that is of parameters alone.
    const int copies = loss.sharing() == detail::Sharing::parameters ? world_.size() : 1;
    backend().map(loss.shape(), detail::Fill{gradient(root), 1 / static_cast<float>(copies)});
    while (!steps_.empty()) {
      const Step step = std::move(steps_.back());
      steps_.pop_back();
      if (step.output->gradient) step.backward(*this, std::exchange(step.output->gradient, {}));
      if (sums_over_ranks()) start_complete_sums();
    }
    complete_gradients();
    context_->narrow_weights().end_pass();
    if (sums_over_ranks()) finish_sums();
    require_reach(has_reached_leaf_);
    return std::move(gradients_);
  }

  // The rest is for writing operations.

  /// Whether another tape recorded or watches the variable. Its `value()` may be used on any tape.
  [[nodiscard]] bool is_foreign(const Variable& input) const { return !is_own(input.slot()); }

  /// The input's slot if this pass wants its gradient, else none. A pass that records refuses a
  /// variable of another tape, since the gradient would stop there in silence. An operation calls
  /// this or `tracks` before `record`, which tells the tape when a parameter's gradient is
  /// complete.
  [[nodiscard]] ENCODING_OUT_OF_LINE GradientSlot slot(const Variable& input) const {
    const GradientSlot& own = input.slot();
    const bool wanted =
        options_.gradients && own && (options_.parameter_gradients || !own->parameter);
    if (!wanted) return nullptr;
    require_own(own);
    if (own->parameter && sums_over_ranks() && !spent_) {
      schedule_.note_use(own->parameter, steps_.size());
    }
    return own;
  }
  /// Whether this pass wants the gradient of any of them. If not, there is nothing to record.
  [[nodiscard]] bool tracks(const std::same_as<Variable> auto&... inputs) const {
    return (0 + ... + (slot(inputs) ? 1 : 0)) > 0;  // no short cut: `slot` checks each one
  }

  /// Makes `output` the result of an operation. `backward(tape, gradient)` runs at most once, and
  /// may overwrite the gradient or `give` it away. `recomputed` can rebuild the output, which then
  /// need not be kept for later operations' backward functions.
  ENCODING_OUT_OF_LINE Variable record(const Tensor& output,
                                       std::function<void(Tape&, Tensor)> backward,
                                       const Saved& recomputed = {}) {
    steps_.push_back({new_slot(output), std::move(backward)});
    Variable result(output, steps_.back().output, recomputed);
    if (!options_.recompute) result.keep();
    return result;
  }

  /// Runs `body()` as a block: with `recompute_blocks`, only its result is kept.
  template <std::invocable Body>
  Variable block(const Body& body) {
    const bool outer = std::exchange(in_recomputed_block_, options_.recompute_blocks);
    Variable result;
    try {
      result = body();
    } catch (...) {
      in_recomputed_block_ = outer;
      throw;
    }
    in_recomputed_block_ = outer;
    if (options_.recompute_blocks) result.keep();
    return result;
  }
  /// Whether the pass is inside a block that `recompute_blocks` runs again, so that even
  /// convolutions should drop their results.
  [[nodiscard]] bool in_recomputed_block() const { return in_recomputed_block_; }

  /// Where a backward kernel writes its part of an input's gradient: dense rows, which accumulate
  /// if another part came first. The kernel must store every element. Absent for no slot.
  [[nodiscard]] ENCODING_OUT_OF_LINE Sink gradient(const GradientSlot& input) {
    if (!input) return {};
    note_reached(input);
    if (input->parameter) {
      if (sums_over_ranks()) admit_addition(input->parameter);
      if (input->parameter.data() == aside_) join_aside();
      return detail::adding_to(
          gradients_.reach(input->parameter, [&](Shape shape) { return context_->zeros(shape); }));
    }
    if (input->gradient) {
      input->gradient = context_->dense(input->gradient, input->type);
      return detail::adding_to(input->gradient);
    }
    input->gradient = context_->empty(input->shape, input->type);
    return input->gradient.sink();
  }

  /// Hands over a finished part of an input's gradient, with no copy if it is the first.
  ENCODING_OUT_OF_LINE void give(const GradientSlot& input, const Tensor& part) {
    if (!input) return;
    note_reached(input);
    if (!input->parameter && !input->gradient && part.type() == input->type) {
      input->gradient = part;
    } else {
      backend().map(part.shape(), detail::Copy{part.source(), gradient(input)});
    }
  }

  /// Runs `add(sink)`, which adds to a parameter's gradient and reads only `operands`. Nothing in
  /// the pass waits for that, so a GPU runs it beside the steps that follow. The operands must not
  /// be overwritten or given away afterwards. With `in_bf16`, `add` may get a bf16 sink of zeros,
  /// which the tape adds to the gradient later.
  template <std::invocable<Sink> Add>  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  void add_aside(const GradientSlot& input, std::vector<Tensor> operands, const Add& add,
                 [[maybe_unused]] bool in_bf16 = false) {
    Sink sums = gradient(input);
    if constexpr (RunsWorkAside<B>) {
      if (input->parameter) {
        if (in_bf16) {
          const Tensor own = gradients_.of(input->parameter);
          if (!narrow_gradients_.has_place_for(own)) complete_gradients();
          sums = narrow_gradients_.place_for(*context_, own);
        }
        aside_ = input->parameter.data();
        return backend().aside(std::move(operands), [&] { add(sums); });
      }
    }
    add(sums);
  }

  /// The key of this step's random numbers, in the back end's memory.
  [[nodiscard]] const RandomKey* random_key() {
    if (!random_key_) {
      const RandomKey key = RandomKey(options_.seed).fork("step").fork(options_.step);
      random_key_ = context_->empty({.channels = sizeof(key) / 4}, ElementType::int32);
      backend().upload(random_key_.mutable_data<void>(), &key, sizeof(key));
    }
    return random_key_.data<RandomKey>();
  }
  /// A number that no other random operation of this pass has.
  [[nodiscard]] Index next_random_stream() { return random_streams_++; }
  /// The position of this rank's first image in the global batch, if it has `batch` images.
  [[nodiscard]] Index first_sample(Index batch) const {
    return options_.first_sample.value_or(world_.rank() * batch);
  }

  /// Tells `export_onnx` that an operation made `result` of the operands, which are tensors or
  /// variables and may be absent. Any other pass ignores it. The record holds the operation's
  /// options, and no tensor. Its `to_onnx` adds the nodes. It may have a `result_shape` with the
  /// same parameters; without one, each side is an operand's, or is found as `follow` finds it.
  /// `static constexpr bool is_skippable = true` lets callers leave the operation out for images at
  /// which it would return its first operand, and its followed fields would be 0.
  ///
  ///     tape.report(y, GateRecord{}, x, gate);
  template <class... Operands, OnnxRecord<Operands...> Record>
  void report(const Tensor& result, const Record& record, const Operands&... operands) const {
    if (observer_ == nullptr) return;
    observer_->see_record<sizeof...(Operands)>(record, result, {detail::Argument(operands)...});
  }
  /// As `report`, for a range of operands. The record takes a `std::span<const OnnxValue>`.
  template <detail::TakesOperandList Record, class Operands>
  void report_list(const Tensor& result, const Record& record, const Operands& operands) const {
    if (observer_ == nullptr) return;
    observer_->see_record<0>(record, result,
                             std::vector<detail::Argument>(operands.begin(), operands.end()));
  }

  // `observe` and `observer` serve `export_onnx`. They are internal, and may change.

  void observe(detail::Observer& observer) { observer_ = &observer; }
  [[nodiscard]] detail::Observer* observer() const { return observer_; }

 private:
  struct Step {
    GradientSlot output;
    std::function<void(Tape&, Tensor)> backward;
  };

  void join_aside() {
    if constexpr (RunsWorkAside<B>) {
      if (std::exchange(aside_, nullptr) != nullptr) backend().join_aside();
    }
  }

  /// Makes the parameters' gradients hold all that has been added to them so far.
  void complete_gradients() {
    join_aside();
    if constexpr (RunsWorkAside<B>) narrow_gradients_.widen(backend());
  }

  [[nodiscard]] bool sums_over_ranks() const {
    return options_.sum_over_ranks && world_.size() > 1;
  }
  void prepare_sums() {
    detail::share_non_finite(*context_, world_, gradients_.loss_);
    // A bucket that only earlier passes used must be summed too.
    for (const Gradients::Bucket& bucket : gradients_.buckets_)
      schedule_.note_use(bucket.values, 0);
  }
  void start_complete_sums() {
    while (const Tensor parameter = schedule_.take_complete(steps_.size())) {
      complete_gradients();  // The bucket's last weight gradient may still be in the making.
      gradients_.start_sum(world_, parameter);
    }
    world_.advance_all_reduces();
  }
  void finish_sums() {
    start_complete_sums();
    world_.finish_all_reduces();
    gradients_.is_summed_ = true;
  }
  /// Refuses an addition to a bucket whose sum has started. A bucket that no operation announced
  /// through `slot` is summed at the end of the pass.
  void admit_addition(const Tensor& parameter) {
    detail::require(!schedule_.is_taken(parameter),
                    "gradients: an operation added to the gradient of a parameter of shape ",
                    parameter.shape(),
                    " after the ranks began to sum it; pass the parameter to tape.tracks or "
                    "tape.slot before the operation calls tape.record");
    schedule_.note_use(parameter, 0);
  }

  [[nodiscard]] GradientSlot new_slot(const Tensor& value) const {
    return std::make_shared<detail::GradientNode>(
        detail::GradientNode{.shape = value.shape(), .type = value.type(), .tape = identity_});
  }

  [[nodiscard]] bool is_own(const GradientSlot& input) const {
    return !input || !input->tape || input->tape == identity_;
  }
  void require_own(const GradientSlot& input) const {
    detail::require(
        is_own(input),
        "a variable of another tape was used on this one; run the network, the loss and "
        "`gradients` on one Tape, or pass the variable's value() to use it as a constant");
  }
  void note_reached(const GradientSlot& input) {
    require_own(input);
    if (input->parameter || input->is_watched) has_reached_leaf_ = true;
  }
  static void require_reach(bool has_reached) {
    detail::require(has_reached,
                    "gradients: the loss reaches no parameter and no watched variable; compute it "
                    "on this tape, pass on each Variable and not its value(), and leave some "
                    "parameter unfrozen");
  }

  Context<B>* context_;
  CommunicatorRef world_;
  TapeOptions options_;
  // Variables share it. The tape's address would not do: the next step's tape often has the same.
  std::shared_ptr<const void> identity_ = std::make_shared<char>();
  detail::Observer* observer_ = nullptr;
  std::vector<Step> steps_;
  Gradients gradients_;
  mutable detail::BucketSchedule schedule_;  // `slot` fills it, with `sum_over_ranks`
  detail::NarrowGradients narrow_gradients_;
  Tensor random_key_;
  const float* aside_ = nullptr;  // the parameter whose gradient may still be in the making
  Index random_streams_ = 0;
  bool in_recomputed_block_ = false;
  bool has_reached_leaf_ = false;
  bool spent_ = false;
};

}  // namespace encoding
